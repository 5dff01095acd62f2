/* Asks the agents of a cluster through its API server, many at once. */
#pragma once

#include "cli/agent_pods.h"
#include "cli/agent_query.h"
#include "config/options.h"

#define FLEET_CONNECTIONS 64

/* Start from { 0 }, and set `idler` if wanted. */
struct fleet {
	struct kube_client *client;
	const struct kube_idler *idler;
	struct agent_pods pods;
	size_t total, done; /* nodes of the current round; both 0 while they are being listed */
};

int fleet_open(struct fleet *fleet, const struct options *options, struct error *error);
void fleet_close(struct fleet *fleet); /* for AUTO */

/* Lists the agents: of `node`, or of all if that is NULL. */
int fleet_find(struct fleet *fleet, const struct options *options, const char *node,
	       struct error *error);

/*
 * Calls `on_reply` once for each node that was found. It fails only if the idler does, or if the
 * user may not reach the agents at all.
 */
int fleet_ask(struct fleet *fleet, const struct agent_query *query, agent_reply_handler *on_reply,
	      void *context, struct error *error);

/* The same after a search for one node, but that its problem is an error. */
int fleet_ask_one(struct fleet *fleet, const struct agent_query *query,
		  agent_reply_handler *on_reply, void *context, struct error *error);

/* "Asking the agents: 120 of 300 nodes". The caller frees it. */
char *fleet_describe_progress(const struct fleet *fleet);

/* What is in doubt about the agents that were found, on standard error. */
void fleet_print_notes(const struct fleet *fleet);
