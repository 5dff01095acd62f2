#include "contain_node.h"

int containing_node_up(void **state)
{
	node_up(state);
	((struct sim *)*state)->snapshot.contain = CONTAIN_READY;
	return 0;
}

struct cap cap_of(struct sim *sim, const struct actor *actor)
{
	sim_verdict(sim);
	for (size_t i = 0; i < sim->verdict.cap_count; i++)
		if (sim->verdict.caps[i].holder == actor->key)
			return sim->verdict.caps[i];
	return (struct cap){ 0 };
}
