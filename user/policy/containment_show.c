#include "policy/containment_show.h"

#include "base/alloc.h"
#include "policy/containable.h"
#include "policy/groups.h"
#include "policy/kept_files.h"
#include "policy/pressure.h"
#include "policy/quota.h"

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
			bound_state(snapshot, bound),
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
	return verdict->held == HELD_EVICTING || verdict->held == HELD_WALKING ||
	       (verdict->held == HELD_RECLAIMING && verdict->returning);
}

/*
 * Others that cannot be contained may go on filling a volume or a cgroup. Then the verdict must not
 * say that the cause is contained. Only the later half of the time counts, since the record blurs
 * the instant at which a climb ended.
 */
static bool cause_grows_on(const struct gauge_verdict *verdict, const struct nt_bound *bound)
{
	uint64_t age_ms = verdict->now_ms - bound->since_ms;

	return verdict->cause.group && age_ms / 4 >= BOUND_SETTLE_MS &&
	       excess(bound->free, verdict->free) >= verdict->need / 2 &&
	       group_gain(verdict->cause.group, verdict->now_ms, age_ms / 2) >=
		       (double)verdict->need / 4;
}

static void cause_show(const struct bound_set *bounds, struct gauge_verdict *verdict)
{
	if (verdict->trigger != TRIGGER_HARD || !verdict->cause.row || hold_stands(verdict))
		return;
	BOUND_SET_EACH_ON(bound, bounds, verdict->id) {
		const struct holder_row *row;

		if (!bound_is_active(bound) || !is_behind_cause(verdict, bound) ||
		    cause_grows_on(verdict, bound))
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

void containment_show(const struct eviction_policy *policy, const struct snapshot *snapshot,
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
