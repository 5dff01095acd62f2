/* Asks for one page: of the local agent, or with --node or --cluster through the API server. */
#pragma once

#include "cli/agent_query.h"
#include "config/options.h"

/*
 * Blocks, and calls `on_reply` once for each node, in no order. Print nothing there: a line of
 * progress may be on the terminal. Only --cluster has replies with a problem, such as an agent too
 * old to have the page. If the one agent that is asked does not answer, that is the error.
 */
int agents_ask(const struct options *options, const struct agent_query *query,
	       agent_reply_handler *on_reply, void *context, struct error *error);
