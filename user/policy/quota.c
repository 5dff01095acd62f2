#include "policy/quota.h"

#include "base/alloc.h"
#include "policy/protection.h"

/* So that a pod which rests at its limit does not cost a write of the record at every step. */
#define RENEWAL_MS 1000

/* Returns the pod's bound, or NULL if it needs none. */
static struct nt_bound *quota_follow(const struct snapshot *snapshot, const struct holder *holder,
				     const struct cap *cap, struct bound_set *bounds)
{
	const struct refusals *refusals = &holder->refusals;
	bool reached = holder_reclaimable(holder, FS_INODES) >= cap->limit + cap->doubt;
	struct nt_bound *bound =
		bound_set_find(bounds, holder->key, NODE_INODES, NT_BOUND_QUOTA_PART);
	uint64_t now_ms = snapshot->now_ms, until_ms = 0;

	if (!bound && !reached && !refusals->for_limit)
		return NULL;
	if (!bound)
		bound = bound_set_get(bounds, &(struct nt_bound){ holder->key, .limit = cap->limit,
								  .kind = NT_BOUND_QUOTA,
								  .part = NT_BOUND_QUOTA_PART });
	if (cap->limit > bound->limit && !reached)
		bound->until_ms = 0;
	else if (reached)
		until_ms = roundup(now_ms, RENEWAL_MS) + QUOTA_MEMORY_MS;
	else if (refusals->for_limit > bound->refused)
		until_ms = refusals->last_ms + QUOTA_MEMORY_MS;
	bound->until_ms = MAX(bound->until_ms, until_ms);
	bound->limit = cap->limit;
	bound->refused = refusals->for_limit;

	if (now_ms < bound->until_ms && !bound_is_contained(bound))
		bound->since_ms = now_ms;
	bound->stage = now_ms < bound->until_ms ? NT_BOUND_CONTAINED : NT_BOUND_WATCHED;
	return bound;
}

static uint64_t quota_due(const struct policy_context *context, const struct holder *holder)
{
	if (!holder || !holder->running || (holder->pod && holder->pod->finished) ||
	    !limit_is_quota(context->snapshot, FS_INODES))
		return 0;
	return limit_in_force(context->config, context->snapshot, holder, FS_INODES).amount;
}

void quotas_apply(const struct policy_context *context, struct bound_set *bounds,
		  struct verdict *verdict)
{
	const struct snapshot *snapshot = context->snapshot;

	BOUND_SET_EACH(bound, bounds)
		if (bound->kind == NT_BOUND_QUOTA &&
		    !quota_due(context, snapshot_holder(snapshot, bound->owner)))
			bound_set_drop(bounds, bound);
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];
		struct cap cap = { holder->key, .limit = quota_due(context, holder) };
		struct nt_bound *bound;
		bool enforced;

		if (!cap.limit)
			continue;
		enforced = namespace_is_enforced(context->config, holder->pod) ||
			   (!holder->pod && snapshot->clustered);
		cap.doubt = holder_reclaimable(holder, FS_INODES) -
			    rank_certain_amount(snapshot, holder, FS_INODES);
		bound = quota_follow(snapshot, holder, &cap, bounds);
		if (bound)
			bound->enforced = enforced;
		if (enforced)
			*APPEND(verdict->caps, verdict->cap_count) = cap;
	}
}
