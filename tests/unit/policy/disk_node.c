#include "disk_node.h"

int disk_up(void **state)
{
	struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 8);

	sim->stop_ms = 1000;
	*state = sim;
	return 0;
}

struct gauge *disk(struct sim *sim)
{
	return &sim->snapshot.gauges[NODE_BYTES];
}

void leave_free(struct sim *sim, double percent)
{
	disk(sim)->unattributed = 0;
	disk(sim)->unattributed = sim_room(sim, NODE_BYTES) - GIB(percent);
	sim->next_look_ms = 0;
}

struct actor *add_leaker(struct sim *sim, const char *name, double percent)
{
	struct actor *actor = add_suspect(sim, name, GIB(percent));

	actor->rate = (int64_t)GIB(percent) / 86400;
	return actor;
}
