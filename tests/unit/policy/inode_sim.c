#include "inode_sim.h"

#include <stdlib.h>

#include "base/util.h"

#define MOST_ACTORS 40

struct sim *sim_node(uint64_t inodes, uint64_t images)
{
	struct sim *sim = sim_new(FS_INODES, inodes, images, MOST_ACTORS);

	sim->stop_ms = 1000;
	sim->free_per_s = 20000;
	return sim;
}

void sim_run(struct sim *sim, uint64_t ms)
{
	for (uint64_t end_ms = sim->elapsed_ms + ms; sim->elapsed_ms < end_ms;) {
		if (sim->elapsed_ms + SIM_TICK_MS > sim->next_look_ms || !sim_alarm_headroom(sim))
			sim_look(sim);
		sim_advance(sim, SIM_TICK_MS);
	}
}

const struct gauge_verdict *sim_verdict(struct sim *sim)
{
	sim_measure(sim);
	verdict_free(&sim->verdict);
	eviction_judge(&sim->policy, &sim->snapshot, &sim->verdict);
	return &sim->verdict.gauges[sim_gauge(sim, FS_NODE)];
}

const struct holder_row *sim_row(struct sim *sim, const char *name)
{
	const struct gauge_verdict *verdict = sim_verdict(sim);

	for (size_t i = 0; i < verdict->row_count; i++)
		if (streq(verdict->rows[i].holder->id, name))
			return &verdict->rows[i];
	abort();
}
