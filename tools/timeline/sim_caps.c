#include "timeline/sim_caps.h"

#include "base/hash.h"

#define SLICE "/system.slice"

void sim_caps_set(struct sim *sim, const struct verdict *verdict)
{
	for (struct actor *actor = sim->actors; actor->name; actor++) {
		actor->cap = (struct cap){ 0 };
		for (size_t i = 0; i < verdict->cap_count; i++)
			if (verdict->caps[i].holder == actor->key)
				actor->cap = verdict->caps[i];
	}
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		FOR_EACH_CONTAINED(row, &verdict->gauges[id])
		{
			struct actor *actor = sim_actor(sim, row->holder->id);

			if (!actor->containment)
				actor->contained_ms = sim->elapsed_ms;
			actor->containment = MAX(actor->containment, row->containment.state);
		}
	}
}

/* It deletes its newest files first. Older ones are not its own, and give it no room by themselves.
 */
int64_t sim_caps_allow(const struct sim *sim, struct actor *actor, int64_t change)
{
	enum part part = actor->host_path ? PART_ELSEWHERE : PART_OWN;
	struct cap *cap = &actor->cap;
	int64_t *room = &cap->room[actor->fs][part], allowed = change;
	uint64_t *refused = &actor->refusals.for_limit;

	if (actor->exited || sim->elapsed_ms < actor->back_ms)
		return MIN(change, 0);
	if (cap->limit && part == PART_OWN)
		allowed = MIN(change, (int64_t)excess(cap->limit + cap->doubt, actor->amount));
	if (cap->bound[actor->fs][part] && allowed > MAX(*room, 0)) {
		allowed = MAX(*room, 0);
		refused = &actor->refusals.for_pressure[actor->fs];
	}
	*room -= MAX(allowed, -(int64_t)excess(actor->amount, actor->left));
	if (allowed < change) {
		*refused += (uint64_t)(change - allowed);
		actor->refusals.last_ms = SIM_EPOCH_MS + sim->elapsed_ms;
		actor->exited = actor->restart_ms;
		actor->back_ms = actor->exited ? sim->elapsed_ms + actor->restart_ms : 0;
	}
	return allowed;
}

static void transfer_add(struct sim *sim, const struct actor *actor)
{
	struct transfer *transfers = (struct transfer *)sim->snapshot.transfers;

	if (!sim->snapshot.transfer_count)
		transfers = NULL;
	*ARENA_APPEND(&sim->arena, transfers, sim->snapshot.transfer_count) =
		(struct transfer){ actor->key, .to = hash_text(SLICE) };
	sim->snapshot.transfers = transfers;
}

void sim_exits_measure(struct sim *sim)
{
	struct holder slice = { SLICE, hash_text(SLICE), .kind = HOLDER_CGROUP };
	bool any = false;

	for (struct actor *actor = sim->actors; actor->name; actor++) {
		enum gauge_id id = sim_gauge(sim, actor->fs);
		struct holder *own = (struct holder *)snapshot_holder(&sim->snapshot, actor->key);
		struct holding *holding = &slice.holdings[id];
		uint64_t deleted = excess(actor->left, actor->amount);

		if (!actor->exited && !actor->left)
			continue;
		any = true;
		if (own)
			own->holdings[id].growth[PART_ELSEWHERE].gained += (int64_t)deleted;
		holding->growth[PART_ELSEWHERE].gained += own ? -(int64_t)deleted : actor->gained;
		if (actor->exited)
			transfer_add(sim, actor);
		actor->left = own ? actor->left - deleted : actor->amount;
		actor->exited = false;
		holding->amount[LOCATION_ELSEWHERE] += actor->left;
	}
	if (any)
		sim->snapshot.holders[sim->snapshot.holder_count++] = slice;
}
