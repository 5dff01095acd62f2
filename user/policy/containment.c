#include "policy/containment.h"

#include "growth/workload.h"
#include "policy/containment_choice.h"
#include "policy/containment_tally.h"
#include "policy/overdraft.h"
#include "policy/pressure.h"
#include "policy/protection.h"

/* A service that is back is checked within a second. Unchecked for longer, it may be the kubelet.
 */
#define UNCHECKED_MS 5000

/* Returns whether the settings still allow it. A cgroup that is gone may be back at any moment. */
static bool bound_follow_holder(const struct containment_case *of, struct nt_bound *bound)
{
	const struct holder *holder = snapshot_holder(of->context->snapshot, bound->owner);
	uint64_t list = of->context->config->contain_cgroups_key, now_ms = of->verdict->now_ms;
	const struct holder_row *row;
	enum permission permission;

	if (!holder)
		return bound->kind == NT_BOUND_WORKLOAD ||
		       (bound->kind == NT_BOUND_CGROUP && bound->list == list);
	bound->list = list;
	permission = containment_permission(of->context, holder);
	if (permission == PERMISSION_UNKNOWN && bound->kind == NT_BOUND_CGROUP) {
		bound->waiting_ms = bound->waiting_ms ?: now_ms;
		bound->enforced &= now_ms < bound->waiting_ms + UNCHECKED_MS;
	}
	if (permission == PERMISSION_UNKNOWN || permission == PERMISSION_NEVER)
		return permission == PERMISSION_UNKNOWN;
	bound->enforced = permission == PERMISSION_ENFORCED;
	if (!holder->asked)
		bound->waiting_ms = 0;
	if (bound_state(of->context->snapshot, bound) != CONTAINMENT_OBSERVED ||
	    bound->part != PART_OWN)
		return true;
	/* It was to be contained in place of an eviction, and now would be evicted. */
	row = rank_row(of->verdict, bound->owner);
	return !row || !eviction_can_end(of, row, PART_OWN);
}

/*
 * `hard` also ends after minutes just above its threshold. Then the leak resumes with no climb, so
 * it is remembered until the minimum reclaim is back. Returns whether it is.
 */
static bool bound_release(const struct containment_case *of, struct nt_bound *bound)
{
	const struct gauge_verdict *verdict = of->verdict;
	uint64_t reclaim =
		pressure_minimum_reclaim(of->context->config, of->context->snapshot, verdict->id);

	if (bound_is_contained(bound))
		bound_enter(of, bound, NT_BOUND_RELEASED);
	return bound->active && verdict->free < verdict->hard_threshold + reclaim;
}

static void bounds_review(struct containment_case *of)
{
	BOUND_SET_EACH_ON(bound, of->bounds, of->verdict->id) {
		if (bound_follow_holder(of, bound) &&
		    (of->verdict->hard || bound_release(of, bound)))
			of->has_contained |= bound_is_contained(bound);
		else
			bound_set_drop(of->bounds, bound);
	}
}

/* A pod that its contained workload did not have is a replacement, and starts contained. */
static void pod_follow(const struct containment_case *of, const struct holder_row *pod,
		       enum part part)
{
	const struct holder *holder = pod->holder;
	enum permission permission = containment_permission(of->context, holder);
	uint64_t key = workload_key(holder->pod);
	struct nt_bound *workload = bound_set_find(of->bounds, key, of->verdict->id, part);

	if (workload && pod_grows_on_purpose(of->context->config, holder->pod))
		bound_set_drop(of->bounds, workload);
	if (permission < PERMISSION_OBSERVED)
		return;
	if (key && part == PART_ELSEWHERE && pod->holding->growth[part].track)
		workload = workload_watch(of, key, part);
	if (workload)
		workload->enforced = permission == PERMISSION_ENFORCED;
	if (bound_is_contained(workload) &&
	    !bound_set_find(of->bounds, holder->key, of->verdict->id, part) &&
	    (part == PART_ELSEWHERE || !eviction_can_end(of, pod, part)))
		holder_contain(of, holder, part,
			       (struct climb){ workload->gain, .span_ms = workload->span_ms });
	if (pod->asked) {
		struct nt_bound *bound = holder_watch(of, holder, part);

		bound->waiting_ms = bound->waiting_ms ?: of->verdict->now_ms;
	}
}

static void holders_follow(const struct containment_case *of)
{
	for (size_t i = 0; i < of->verdict->row_count; i++) {
		const struct holder_row *row = &of->verdict->rows[i];

		for (enum part part = 0; part < PARTS && row->holder->pod; part++)
			pod_follow(of, row, part);
		if (row->holder->kind == HOLDER_CGROUP &&
		    containment_permission(of->context, row->holder) == PERMISSION_ENFORCED)
			holder_watch(of, row->holder, PART_ELSEWHERE);
	}
}

/* XFS that is short of inodes for want of blocks is judged by its bytes. */
static void gauge_decide(const struct policy_context *context, const struct gauge_verdict *judged,
			 struct bound_set *bounds)
{
	struct gauge_verdict verdict = *judged;
	struct containment_case of = { context, &verdict, .bounds = bounds };

	bounds_review(&of);
	if (!verdict.hard || !verdict.gauge->counted || !inodes_amount(&verdict, 1))
		return;
	verdict.free += overdrafts_measure(&of);
	holders_follow(&of);
	if (verdict.gauge->blocks_full)
		return;
	tallies_judge(&of);
	containment_choose(&of);
}

/* What it made while the kernel refused nothing is not owed. */
static void bound_activate(const struct snapshot *snapshot, struct nt_bound *bound)
{
	bool active = bound_state(snapshot, bound) == CONTAINMENT_ACTIVE;

	if (active != bound->active) {
		bound->room = active ? MAX(bound->room, 0) : bound->room;
		bound->settle_ms = active ? snapshot->now_ms + BOUND_SETTLE_MS : 0;
	}
	bound->active = active;
}

void containment_decide(const struct eviction_policy *policy, const struct snapshot *snapshot,
			const struct judgement *judgement, struct bound_set *bounds)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct policy_context context =
			judgement_context(policy, snapshot, &judgement->timers[id]);

		gauge_decide(&context, &judgement->verdict.gauges[id], bounds);
	}
	BOUND_SET_EACH(bound, bounds)
		if (bound->kind != NT_BOUND_QUOTA && bound_is_contained(bound))
			bound_activate(snapshot, bound);
}
