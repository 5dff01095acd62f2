#include "policy/containment.h"

#include "growth/workload.h"
#include "policy/containment_choice.h"
#include "policy/containment_tally.h"
#include "policy/groups.h"
#include "policy/overdraft.h"
#include "policy/pressure.h"
#include "policy/protection.h"

/* A service that is back is checked within a second. Unchecked for longer, it may be the kubelet.
 */
#define UNCHECKED_MS 5000

/* A new version may take this part of the room above the kubelet's threshold. */
#define TRIAL_PARTS 16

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
 * it is remembered until the minimum reclaim is back and no threshold is met. Returns whether it
 * is.
 */
static bool bound_release(const struct containment_case *of, struct nt_bound *bound)
{
	const struct gauge_verdict *verdict = of->verdict;
	uint64_t reclaim =
		pressure_minimum_reclaim(of->context->config, of->context->snapshot, verdict->id);

	if (bound_is_contained(bound))
		bound_enter(of, bound, NT_BOUND_RELEASED);
	return bound->active &&
	       (verdict->free < verdict->hard_threshold + reclaim ||
		verdict->pressure == PRESSURE_GRACE || verdict->pressure == PRESSURE_ACTIVE);
}

/* What the workload's pods have in their own directories, but for those that had no part. */
static uint64_t leakers_held(const struct containment_case *of, uint64_t workload)
{
	const struct snapshot *snapshot = of->context->snapshot;
	enum gauge_id id = of->verdict->id;
	uint64_t held = 0;

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];
		const struct nt_track *track = holder->holdings[id].growth[PART_OWN].track;
		const struct nt_bound *bound;

		if (!track || track->workload != workload)
			continue;
		bound = bound_set_find(of->bounds, holder->key, id, PART_OWN);
		if (!bound || (bound->stage != NT_BOUND_WATCHED && !bound->trial))
			held += track->held;
	}
	return held;
}

/* A pod's own files go with it. Once most are gone, nothing is held against its replacement. */
static bool leak_is_gone(const struct containment_case *of, const struct nt_bound *bound)
{
	uint64_t key = bound->kind == NT_BOUND_WORKLOAD ? bound->owner : bound->workload, held;
	struct nt_bound *workload = bound_set_find(of->bounds, key, of->verdict->id, PART_OWN);

	if (bound->part != PART_OWN || !workload)
		return false;
	held = leakers_held(of, key);
	workload->held = MAX(workload->held, held);
	return held <= workload->held / 4;
}

static void bounds_review(struct containment_case *of)
{
	BOUND_SET_EACH_ON(bound, of->bounds, of->verdict->id)
		if (!bound_follow_holder(of, bound) ||
		    (!of->verdict->hard && !bound_release(of, bound)))
			bound_set_drop(of->bounds, bound);
	BOUND_SET_EACH_ON(bound, of->bounds, of->verdict->id)
		if (bound->kind == NT_BOUND_POD && leak_is_gone(of, bound))
			bound_set_drop(of->bounds, bound);
	BOUND_SET_EACH_ON(bound, of->bounds, of->verdict->id) {
		if (bound->kind == NT_BOUND_WORKLOAD && leak_is_gone(of, bound))
			bound_set_drop(of->bounds, bound);
		else
			of->has_contained |= bound_is_contained(bound);
	}
}

/*
 * A new version may have mended the leak, so it is released until it has gained a part of the room.
 * Versions that all leak get ever less, and one that comes during a trial shares it.
 */
static void trial_join(const struct containment_case *of, struct nt_bound *workload,
		       const struct holder *holder)
{
	struct nt_bound *bound = holder_watch(of, holder, workload->part);

	if (!workload->trial) {
		bound_enter(of, workload, NT_BOUND_RELEASED);
		workload->trial = MAX(pressure_room(of->verdict) / TRIAL_PARTS, 1);
	}
	workload->version = workload_version(holder->pod);
	bound_enter(of, bound, NT_BOUND_RELEASED);
	bound->trial = workload->trial;
	bound->workload = workload->owner;
}

/* A pod that its workload did not have when that was contained. */
static void newcomer_follow(const struct containment_case *of, struct nt_bound *workload,
			    const struct holder_row *pod)
{
	if (workload->part == PART_OWN && eviction_can_end(of, pod, PART_OWN))
		return;
	if (workload->trial || workload->version != workload_version(pod->holder->pod))
		trial_join(of, workload, pod->holder);
	else if (bound_is_contained(workload))
		holder_contain(of, pod->holder, workload->part,
			       (struct climb){ workload->gain, .span_ms = workload->span_ms });
}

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
	if (workload && workload->stage != NT_BOUND_WATCHED &&
	    !bound_set_find(of->bounds, holder->key, of->verdict->id, part))
		newcomer_follow(of, workload, pod);
	if (workload && workload->stage == NT_BOUND_WATCHED)
		workload->version = workload_version(holder->pod);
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
	BOUND_SET_EACH_ON(bound, bounds, verdict.id)
		if (bound_is_contained(bound))
			groups_note_contained(&verdict, bound);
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
