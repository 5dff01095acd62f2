#include "policy/limit.h"

#include "policy/protection.h"

bool limit_is_exceeded(const struct inquiry *inquiry)
{
	const struct snapshot *snapshot = inquiry->snapshot;

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		if (holder->pod &&
		    rank_exceeds(snapshot, holder, pod_inode_limit(inquiry->config, holder->pod)))
			return true;
	}
	return false;
}

/* A limit is on the sum, and is dealt with on the filesystem where the pod holds the most. */
static bool holds_most_here(const struct fs_verdict *verdict, const struct standing *standing)
{
	const struct holding *fs = standing->holder->fs;
	bool image = holding_reclaimable(&fs[FS_IMAGE]) > holding_reclaimable(&fs[FS_NODE]);

	return verdict->role == (image ? FS_IMAGE : FS_NODE);
}

static bool limit_can_evict(const struct standing *standing)
{
	return standing->askable && !standing->backing_off;
}

/* A pod over its limit goes in any case, so it goes first: then no other may have to. */
void limit_judge(struct fs_verdict *verdict)
{
	const struct standing *chosen = NULL;

	FOR_EACH_POD(pod, verdict) {
		if (!pod->over_limit || obstacle_is_departure(pod->obstacle) ||
		    obstacle_is_protection(pod->obstacle) || !holds_most_here(verdict, pod))
			continue;
		if (pod == verdict->victim)
			return;
		if (!chosen || (limit_can_evict(pod) && !limit_can_evict(chosen)))
			chosen = pod;
	}
	if (!chosen || (!limit_can_evict(chosen) && verdict->trigger != TRIGGER_NONE))
		return;

	verdict->trigger = TRIGGER_LIMIT;
	verdict->cause = rank_cause(verdict, chosen, PART_OWN);
	verdict->victim = limit_can_evict(chosen) ? chosen : NULL;
	verdict->held = verdict->victim ? HELD_NONE : rank_held_by(verdict);
}
