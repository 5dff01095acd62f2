/*
 * The eviction rule. The cause of pressure is the workload with the greatest climb, at whatever
 * speed it climbed, and not the largest one. Its largest pod is evicted. If none can be, the cause
 * is named and no other pod goes in its place. A volume can keep a pod from going, but is never
 * the reason why one does.
 *
 * Read blame_judge() and victim_choose() at the end first. Amounts are in the gauge's own unit.
 */
#include "policy/blame.h"

#include <stdlib.h>

#include "policy/climb.h"
#include "policy/groups.h"
#include "policy/hidden_rival.h"
#include "policy/lag.h"
#include "policy/leaks.h"
#include "policy/pressure.h"
#include "policy/protection.h"
#include "policy/summary.h"
#include "policy/volume_blame.h"

/* The climb that a cause needs. Without a trigger, holders are judged as under the hard one. */
static uint64_t need_of(const struct policy_context *context, const struct gauge_verdict *verdict)
{
	uint64_t reclaim =
		pressure_minimum_reclaim(context->config, context->snapshot, verdict->id);

	if (verdict->trigger == TRIGGER_SOFT)
		return MAX(amount_of(context->config->min_victim_share, verdict->total), 1);
	return MAX(MAX(reclaim, verdict->total / 100), 1);
}

/*
 * Finds the pod that a group would lose: the largest of those with a real part in the climb, and so
 * never an idle replica. While enough is on its way back, only speed is a reason to lose another
 * pod, so then a slow replica has no part.
 */
static void group_find_lead(const struct policy_context *context,
			    const struct gauge_verdict *verdict, struct group *group)
{
	bool covered = group->evicted && verdict->returning >= verdict->shortfall;
	double least_rate = 0;
	uint64_t least = 1;
	bool any_budgeted = false;

	FOR_EACH_MEMBER(member, group) {
		least = MAX(least,
			    leak_least_part(verdict, member, member->evicted || member->contained));
		if (covered && !member->evicted)
			least_rate = MAX(least_rate, member->climb.rate / 4);
	}
	group->least_blame = least;
	FOR_EACH_MEMBER(member, group) {
		const struct holder_row *pod = member->row;
		bool budgeted = pod && pod->obstacle == OBSTACLE_BUDGET;

		if (!member_has_part(group, member) || group->evictable ||
		    (!member->evicted && member->climb.rate < least_rate))
			continue;
		/* Replicas share their budget, so only one of those that it kept is asked again. */
		group->evictable = pod && pod->askable && !group->spared &&
				   !(budgeted && any_budgeted) &&
				   (member->part == PART_OWN ||
				    eviction_stops_writer(context->config, pod->holder));
		any_budgeted |= budgeted;
		if (!group->lead || group->evictable)
			group->lead = member;
	}
	group->lead = group->lead ?: group->members;
}

static int blame_order(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return ORDER(b->blame.gain, a->blame.gain) ?: ORDER(b->held, a->held) ?:
	       ORDER((uintptr_t)a->lead->row, (uintptr_t)b->lead->row);
}

static const struct group *second_leak_find(const struct gauge_verdict *verdict, bool volumes_too)
{
	FOR_EACH_GROUP(group, verdict)
		if (group->evictable && leak_is_second(verdict, group, volumes_too))
			return group;
	return NULL;
}

/* The greatest climb is the cause. If it cannot be evicted, under `hard` a second leak is. */
static const struct group *cause_find(const struct gauge_verdict *verdict)
{
	const struct group *greatest = verdict->groups;

	/* A pod that we evicted under the soft threshold is asked for again, with less grace. */
	FOR_EACH_GROUP(group, verdict)
		if (group->evictable && group->lead->evicted)
			return group;
	if (!leak_is_enough(verdict, greatest->blame.gain))
		return NULL;
	if (greatest->evictable || verdict->trigger == TRIGGER_SOFT)
		return greatest;
	return second_leak_find(verdict, false) ?: greatest;
}

/*
 * Size counts in one case only: no agent saw the crossing, nothing is known to have grown, and the
 * kubelet's threshold is crossed too. Then it is a pod that holds more than all else in use.
 */
static struct holder_row *dominant_find(const struct gauge_verdict *verdict)
{
	struct holder_row *largest = verdict->rows;
	const struct group *taker;

	if (!verdict->unseen_ms || verdict->free >= verdict->size_line || !largest->rank ||
	    largest->reclaimable <= gauge_used(verdict->gauge) / 2)
		return NULL;
	taker = group_last_to_gain(verdict, pressure_small_gain(verdict), true);
	return !taker || (taker->members->row == largest && taker->members->part == PART_OWN)
		       ? largest
		       : NULL;
}

/* The largest finished pod, if all of them together cover what is not coming back already. */
static struct holder_row *finished_find(const struct gauge_verdict *verdict)
{
	struct holder_row *largest = NULL;
	uint64_t covered = verdict->returning;

	FOR_EACH_POD(pod, verdict) {
		if (!pod->askable || obstacle_is_departure(pod->obstacle) ||
		    !pod->holder->pod->finished || pod->reclaimable == 0)
			continue;
		largest = largest ?: pod;
		covered += pod->reclaimable;
	}
	return verdict->returning < verdict->shortfall && covered >= verdict->shortfall ? largest
											: NULL;
}

static const struct group *last_resort_find(const struct gauge_verdict *verdict, bool volumes_too)
{
	if (!pressure_is_last_moment(verdict))
		return NULL;
	FOR_EACH_GROUP(group, verdict)
		if (group->evictable &&
		    leak_takes_last_room(verdict, group, verdict->need, volumes_too))
			return group;
	return NULL;
}

/* A pod that we have asked for stays the cause, and so does a writer that we would ask for. */
static bool stays_cause(const struct group *cause)
{
	const struct holder_row *pod = cause->lead->row;

	if (group_has_volumes_for_rivals(cause))
		return cause->evictable && cause->lead->evicted;
	return cause->evictable || cause->lead->evicted ||
	       (pod && obstacle_is_refusal(pod->obstacle));
}

/*
 * The cause once volumes count, given the one without them, or NULL. A volume with a greater climb
 * takes its place, unless some pod has to go even so. Then the choice stays as it was: to spare one
 * pod must never cost another.
 */
static const struct group *cause_with_volumes(const struct gauge_verdict *verdict,
					      const struct group *cause)
{
	const struct group *volume = verdict->volumes;

	if (!verdict->volume_count || (cause && stays_cause(cause)))
		return cause;
	if (!leak_is_enough(verdict, volume->blame.gain) ||
	    (cause && volume->blame.gain <= cause->blame.gain))
		return cause ? volume_standing_for(verdict, cause) : NULL;
	if (cause && cause->evictable &&
	    ((verdict->trigger != TRIGGER_SOFT && second_leak_find(verdict, true)) ||
	     last_resort_find(verdict, true)))
		return cause;
	return volume;
}

/* Room on its way back is waited for, unless the rest of the cause would not leave the time. */
static bool is_recovering(const struct gauge_verdict *verdict, const struct group *cause)
{
	if (!leak_room_is_returning(verdict))
		return false;
	if (!cause || !cause->evictable || !cause->evicted || verdict->free >= verdict->threshold)
		return true;
	return group_time_left_ms(verdict, cause, false) > RETURN_MS;
}

/* Returns why nobody goes, or HELD_NONE with the verdict's victim set. */
static enum held_reason victim_choose(const struct policy_context *context,
				      struct gauge_verdict *verdict, const struct group *cause,
				      const struct holder_row *dominant, bool has_rival)
{
	const struct holder_row *finished = finished_find(verdict);
	const struct holder_row *chosen = cause ? cause->lead->row : dominant;

	if (is_recovering(verdict, cause))
		return HELD_RECLAIMING;
	if (leak_past_is_unread(context, verdict))
		return HELD_WALKING;

	if (finished && !leak_waits_for_images(context, verdict, NULL, false)) {
		verdict->victim = finished;
		verdict->cause = rank_cause(verdict, finished, PART_OWN);
		return HELD_NONE;
	}
	if (has_rival)
		return HELD_MAP_FULL;
	if (leak_waits_for_images(context, verdict, cause, cause && cause->evictable))
		return HELD_IMAGES;
	if (cause ? !cause->evictable : !dominant || !dominant->askable)
		return rank_held_by(verdict);

	if (leak_may_be_another(context, verdict, cause, chosen))
		return HELD_WALKING;
	/* Who grows is watched before size counts. With nothing free, nobody can grow. */
	if (!cause && verdict->free && verdict->now_ms < verdict->unseen_ms + SETTLE_MS)
		return HELD_WALKING;

	/* For the minimum reclaim alone, only a workload that is losing a pod loses another. */
	if (cause && !cause->evicted && verdict->free + verdict->returning >= verdict->threshold)
		return HELD_RECLAIMING;
	/* Its replacement starts on this node, and may do the same again. */
	if (chosen->backing_off && !obstacle_is_departure(chosen->obstacle) &&
	    pod_is_of_daemonset(chosen->holder->pod))
		return HELD_BACKOFF;
	verdict->lag_holds = lag_may_mislead(verdict, cause, chosen);
	if (verdict->lag_holds)
		return HELD_WALKING;
	verdict->victim = chosen;
	return HELD_NONE;
}

void blame_judge(const struct policy_context *context, struct gauge_verdict *verdict)
{
	const struct group *cause, *rival, *taker = NULL;
	struct holder_row *dominant;

	verdict->need = need_of(context, verdict);
	groups_list(context, verdict);
	FOR_EACH_GROUP_AND_VOLUME(group, verdict) {
		climb_measure(verdict, group);
		leak_mark_rush(verdict, group);
		group_find_lead(context, verdict, group);
	}
	qsort(verdict->groups, verdict->group_count, sizeof(*verdict->groups), blame_order);
	qsort(verdict->volumes, verdict->volume_count, sizeof(*verdict->volumes), blame_order);

	cause = cause_find(verdict);
	rival = hidden_rival(verdict, cause);
	cause = rival ? NULL : cause_with_volumes(verdict, cause);
	dominant = cause || rival ? NULL : dominant_find(verdict);
	if (rival)
		verdict->cause = rank_cause(verdict, rival->lead->row, rival->lead->part);
	else if (dominant)
		verdict->cause = rank_cause(verdict, dominant, PART_OWN);
	else
		verdict->cause = summary_cause(verdict, cause);
	if (verdict->trigger) {
		verdict->held = victim_choose(context, verdict, cause, dominant, rival);
		if ((verdict->held || verdict->returning) && !verdict->leap_ms &&
		    last_resort_find(verdict, true))
			taker = last_resort_find(verdict, false);
		if (verdict->victim && verdict->leap_ms) {
			verdict->victim = NULL;
			verdict->held = HELD_WALKING;
			verdict->lag_holds = true;
		}
	}
	if (taker) {
		verdict->held = HELD_NONE;
		verdict->victim = taker->lead->row;
		verdict->cause = summary_cause(verdict, taker);
	}
	summary_complete(context, verdict, taker ?: cause, dominant);
}
