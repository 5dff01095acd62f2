/* Where `rank` and `top` get rankings: from a running agent, or from one inside this process. */
#pragma once

#include "agent/agent.h"
#include "cli/fleet.h"
#include "cli/rank_decode.h"

struct rank_source {
	struct address address;
	struct agent own;
	bool counts_itself;
	struct fleet fleet; /* open with --node; the caller may set its idler */
	const struct options *options;
};

/*
 * Fetches the first ranking. It counts by itself only if --agent was not given and nothing listens
 * at the default address; it then pins nothing. Call source_close whatever the result.
 */
int source_open(struct rank_source *source, struct options *options, struct rank_reply *first,
		struct error *error);
void source_close(struct rank_source *source); /* for AUTO; takes a zeroed source */

int source_fetch(struct rank_source *source, struct rank_reply *out, struct error *error);

/* Returns when one of `fds` is ready, at `until_ms`, or sooner. */
void source_wait(struct rank_source *source, struct pollfd *fds, size_t count, uint64_t until_ms);

/*
 * Blocks for a few seconds at most. Returns 0, -ECONNREFUSED if nothing listens there, or another
 * -errno. An address that stands for all of this machine's is asked on loopback.
 */
int source_ask_agent(const struct address *agent, struct rank_reply *out, struct error *error);
