#include "million_node.h"

int node_up(void **state)
{
	struct sim *sim = sim_node(1000000, 0);

	/* The defaults as counts, without the rounding of percentages. */
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		sim->config.hard.follows[role] = sim->config.soft.follows[role] = false;
		sim->config.hard.of[role] = (struct amount){ .count = 80000 };
		sim->config.soft.of[role] = (struct amount){ .count = 120000 };
		sim->config.reclaim.of[role] = (struct amount){ .count = 20000 };
	}
	*state = sim;
	return 0;
}

int node_down(void **state)
{
	sim_free(*state);
	return 0;
}

void set_free(struct sim *sim, uint64_t free)
{
	struct gauge *fs = &sim->snapshot.gauges[NODE_INODES];

	fs->unattributed = fs->total - free;
	for (size_t i = 0; i < sim->actor_count; i++)
		fs->unattributed -= sim->actors[i].amount;
	sim->next_look_ms = 0;
}

struct actor *add_suspect(struct sim *sim, const char *name, uint64_t inodes)
{
	return sim_add(sim, &(struct actor){ name, inodes, .past_gain = (int64_t)inodes,
					     .past_s = 86400 });
}
