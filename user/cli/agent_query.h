/* A request for one of an agent's pages, and its reply. */
#pragma once

#include "base/buffer.h"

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

/* The 404 of an agent that is too old to have the page. A page's own 404 is JSON. */
static inline bool agent_lacks_page(unsigned status, const struct buffer *body)
{
	return status == 404 && *buffer_text(body) != '{';
}
