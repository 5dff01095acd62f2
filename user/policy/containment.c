#include "policy/containment.h"

#include "base/alloc.h"
#include "growth/workload.h"
#include "policy/containment_choice.h"
#include "policy/kept_files.h"
#include "policy/pressure.h"
#include "policy/quota.h"

static enum containment_state state_of(const struct snapshot *snapshot,
				       const struct nt_bound *bound)
{
	if (!bound_is_contained(bound))
		return CONTAINMENT_NONE;
	if (!bound->enforced || snapshot->contain == CONTAIN_OFF)
		return CONTAINMENT_OBSERVED;
	return snapshot->contain == CONTAIN_READY ? CONTAINMENT_ACTIVE : CONTAINMENT_UNABLE;
}

/* Returns whether the settings still allow it. A cgroup that is gone may be back at any moment. */
static bool bound_follow_holder(const struct containment_case *of, struct nt_bound *bound)
{
	const struct holder *holder = snapshot_holder(of->context->snapshot, bound->owner);
	const struct holder_row *row = rank_row(of->verdict, bound->owner);
	enum permission permission;

	if (!holder)
		return bound->kind != NT_BOUND_POD;
	permission = containment_permission(of->context, holder);
	if (permission == PERMISSION_UNKNOWN || permission == PERMISSION_NEVER)
		return permission == PERMISSION_UNKNOWN;
	bound->enforced = permission == PERMISSION_ENFORCED;
	if (!holder->asked)
		bound->asked_ms = 0;
	/* It was contained in place of an eviction, and now would be evicted. */
	return state_of(of->context->snapshot, bound) != CONTAINMENT_OBSERVED ||
	       bound->part != PART_OWN || !row || !eviction_can_end(of, row, PART_OWN);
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

	if (bound_is_contained(bound)) {
		bound_enter(bound, NT_BOUND_RELEASED, verdict->now_ms);
		bound->free = verdict->free;
	}
	return bound->active && verdict->free < verdict->hard_threshold + reclaim;
}

static void bounds_review(const struct containment_case *of)
{
	BOUND_SET_EACH(bound, of->bounds)
		if (bound->gauge == of->verdict->id && bound->kind != NT_BOUND_QUOTA &&
		    (!bound_follow_holder(of, bound) ||
		     (!of->verdict->hard && !bound_release(of, bound))))
			bound_set_drop(of->bounds, bound);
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

		bound->asked_ms = bound->asked_ms ?: of->verdict->now_ms;
	}
}

/* What it made while the kernel refused nothing is not owed. */
static void bound_activate(const struct snapshot *snapshot, struct nt_bound *bound)
{
	bool active = state_of(snapshot, bound) == CONTAINMENT_ACTIVE;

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
		const struct containment_case of = { &context, &judgement->verdict.gauges[id],
						     bounds };

		bounds_review(&of);
		if (!of.verdict->hard ||
		    (gauge_resource(id) == FS_BYTES && !of.verdict->gauge->inode_bytes))
			continue;
		FOR_EACH_POD(pod, of.verdict)
			for (enum part part = 0; part < PARTS && pod->holder->pod; part++)
				pod_follow(&of, pod, part);
		containment_choose(&of);
	}
	BOUND_SET_EACH(bound, bounds)
		if (bound->kind != NT_BOUND_QUOTA && bound_is_contained(bound))
			bound_activate(snapshot, bound);
}

static void cap_add(const struct nt_bound *bound, struct verdict *verdict)
{
	enum fs_role role = gauge_role(bound->gauge);
	struct cap *cap = NULL;

	for (size_t i = 0; i < verdict->cap_count && !cap; i++)
		cap = verdict->caps[i].holder == bound->owner ? &verdict->caps[i] : NULL;
	if (!cap) {
		cap = APPEND(verdict->caps, verdict->cap_count);
		*cap = (struct cap){ .holder = bound->owner };
	}
	if (!cap->bound[role][bound->part] || bound->room < cap->room[role][bound->part])
		cap->room[role][bound->part] = bound->room;
	cap->bound[role][bound->part] = true;
}

/* `hard` goes before a limit, and the earlier of two parts before the later. */
static void row_show(const struct snapshot *snapshot, const struct nt_bound *bound,
		     struct holder_row *row)
{
	struct containment *shown = &row->containment;
	bool is_quota = bound->kind == NT_BOUND_QUOTA, both = shown->trigger == TRIGGER_HARD;

	if (both && is_quota)
		return;
	if (!both || bound->since_ms < shown->since_ms)
		*shown = (struct containment){
			state_of(snapshot, bound),
			is_quota ? TRIGGER_LIMIT : TRIGGER_HARD,
			is_quota ? PART_OWN : bound->part,
			bound->since_ms,
			{ bound->gain, .span_ms = bound->span_ms },
		};
	if (both)
		shown->part = PARTS;
}

static void bound_show(const struct eviction_policy *policy, const struct snapshot *snapshot,
		       const struct nt_bound *bound, struct judgement *real)
{
	enum gauge_id id = bound->gauge;
	struct holder_row *row;

	if (bound->kind == NT_BOUND_QUOTA &&
	    !rank_is_limit_gauge(snapshot_holder(snapshot, bound->owner), id))
		id = IMAGE_INODES;
	judgement_rank(policy, snapshot, id, real);
	row = rank_row(&real->verdict.gauges[id], bound->owner);
	if (row)
		row_show(snapshot, bound, row);
	if (!bound_is_active(bound))
		return;
	cap_add(bound, &real->verdict);
	FOR_EACH_GROUP(group, &real->verdict.gauges[id])
		FOR_EACH_MEMBER(member, group)
			member->contained |=
				row && member->row == row && member->part == bound->part;
}

/* Whether the cause is this holder, or the place where it or its workload has left its files. */
static bool is_behind_cause(const struct gauge_verdict *verdict, const struct nt_bound *bound)
{
	const struct cause *cause = &verdict->cause;
	const struct holder *holder = cause->row->holder;

	if (holder->key == bound->owner)
		return bound->part == (cause->elsewhere ? PART_ELSEWHERE : PART_OWN);
	return holder->key == bound->volume || (holder->key == bound->heir && bound->left);
}

/* These say more than that the cause is contained, and pass. */
static bool hold_stands(const struct gauge_verdict *verdict)
{
	if (verdict->victim)
		return !verdict->victim->observed;
	return verdict->held == HELD_EVICTING ||
	       (verdict->held == HELD_RECLAIMING && verdict->returning);
}

static void cause_show(const struct bound_set *bounds, struct gauge_verdict *verdict)
{
	if (verdict->trigger != TRIGGER_HARD || !verdict->cause.row || hold_stands(verdict))
		return;
	BOUND_SET_EACH(bound, bounds) {
		const struct holder_row *row;

		if (bound->gauge != verdict->id || !bound_is_active(bound) ||
		    !is_behind_cause(verdict, bound))
			continue;
		verdict_hold(verdict, HELD_CONTAINED);
		row = rank_row(verdict, bound->owner);
		/* A service that was restarted, and not the slice that has its old files. */
		if (row && verdict->cause.row->holder->key == bound->heir) {
			verdict->cause = rank_cause(verdict, row, PART_ELSEWHERE);
			verdict->cause.amount += bound->left;
		}
	}
}

void containment_conclude(const struct eviction_policy *policy, const struct snapshot *snapshot,
			  struct judgement *real, struct bound_set *bounds)
{
	const struct policy_context context = judgement_context(policy, snapshot, real->timers);
	struct verdict *verdict = &real->verdict;

	quotas_apply(&context, bounds, verdict);
	BOUND_SET_EACH(bound, bounds)
		if (bound_is_contained(bound) && bound->kind != NT_BOUND_WORKLOAD)
			bound_show(policy, snapshot, bound, real);
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		cause_show(bounds, &verdict->gauges[id]);
		verdict->gauges[id].wants_exact |= bounds->awaits_exact[id];
		if (bounds->awaits_search[id]) {
			verdict->gauges[id].wants_search = SEARCH_NOW;
			verdict->next_look_ms = MIN(verdict->next_look_ms, SEARCH_LOOK_MS);
		}
	}
}
