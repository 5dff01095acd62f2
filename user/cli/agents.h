/* Asks for one page: of the local agent, or with --node or --cluster through the API server. */
#pragma once

#include "base/buffer.h"
#include "config/options.h"

#define AGENT_TIMEOUT_MS     10000
#define AGENT_PAGE_MAX_BYTES (64 << 20)

struct agent_query {
	const char *page; /* "/v1/history"; kube_path encodes the arguments of a query */
	/* If set, --cluster asks only that pod's node while the pod exists. */
	const char *namespace, *pod;
	unsigned timeout_ms; /* for each agent; 0: AGENT_TIMEOUT_MS */
};

/* Valid until the callback returns. */
struct agent_reply {
	const char *node;	   /* printable; NULL for the local agent */
	unsigned status;	   /* HTTP; 0 with a problem */
	const struct buffer *body; /* empty with a problem */
	const char *problem;	   /* why there is no answer, on one printable line; else NULL */
};

typedef void agent_reply_handler(const struct agent_reply *reply, void *context);

/*
 * Blocks, and calls `on_reply` once for each node, in no order. Only --cluster has replies with a
 * problem: if the one agent that is asked does not answer, that is the error. A 404 that is not
 * JSON is such a problem, since it comes from an agent that is too old to have the page.
 */
int agents_ask(const struct options *options, const struct agent_query *query,
	       agent_reply_handler *on_reply, void *context, struct error *error);
