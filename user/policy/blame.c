/*
 * The eviction rule. The cause of pressure is the workload with the greatest climb, at whatever
 * speed it climbed, and not the largest one. Its largest pod is evicted. If none can be, the cause
 * is named and no other pod goes in its place. A volume can keep a pod from going, but is never
 * the reason why one does.
 *
 * Read blame_judge() and victim_choose() at the end first. Amounts are in the gauge's own unit.
 */
#include "policy/blame.h"

#include <math.h>
#include <stdlib.h>

#include "growth/series.h"
#include "policy/climb.h"
#include "policy/groups.h"
#include "policy/hidden_rival.h"
#include "policy/lag.h"
#include "policy/pressure.h"
#include "policy/protection.h"
#include "policy/summary.h"
#include "policy/unused_images.h"
#include "policy/volume_blame.h"

/* How long it takes for an evicted pod's room to come back: 1.2 to 4.4 s were measured. */
#define RETURN_MS 5000

/* How long the runtime is given to remove images before a fast leak reaches the kubelet's line. */
#define RUNTIME_MS 10000

/* The climb that a cause needs. Without a trigger, holders are judged as under the hard one. */
static uint64_t need_of(const struct policy_context *context, const struct gauge_verdict *verdict)
{
	uint64_t reclaim =
		pressure_minimum_reclaim(context->config, context->snapshot, verdict->id);

	if (verdict->trigger == TRIGGER_SOFT)
		return MAX(amount_of(context->config->min_victim_share, verdict->total), 1);
	return MAX(MAX(reclaim, verdict->total / 100), 1);
}

/* After lost events a count may be too high, so the error bound is taken off first. */
static bool is_enough(const struct gauge_verdict *verdict, uint64_t gain)
{
	return excess(gain, verdict->gauge->error_bound) >= verdict->need;
}

/* A DaemonSet's pod is back at once, so evicting it does not even stop what it writes elsewhere. */
static bool can_stop_writer(const struct eviction_config *config, const struct holder *holder)
{
	return config->evict_writers && holder->running && !holder->pod->finished &&
	       !pod_is_of_daemonset(holder->pod);
}

/*
 * Finds the pod that a group would lose: the largest of those with a real part in the climb, and so
 * never an idle replica. The replacement of an evicted pod must have a climb of its own, and a
 * small one, such as a burst at its start, will do only at the last moment. While enough is on its
 * way back, only speed is a reason to lose another pod, so then a slow replica has no part.
 */
static void group_find_lead(const struct policy_context *context,
			    const struct gauge_verdict *verdict, struct group *group)
{
	bool urgent = pressure_is_last_moment(verdict);
	bool covered = group->evicted && verdict->returning >= verdict->shortfall;
	double least_rate = 0;
	uint64_t least = 1, own = urgent ? pressure_small_gain(verdict) : verdict->need;
	bool any_budgeted = false;

	FOR_EACH_MEMBER(member, group) {
		least = MAX(least, MIN(member->blame.gain / 4, member->evicted ? own : UINT64_MAX));
		if (covered && !member->evicted)
			least_rate = MAX(least_rate, member->climb.rate / 4);
	}
	group->least_blame = least;
	FOR_EACH_MEMBER(member, group) {
		const struct holder_row *pod = member->row;
		bool budgeted = pod && pod->obstacle == OBSTACLE_BUDGET;

		if (member->blame.gain < least || group->evictable ||
		    (!member->evicted && member->climb.rate < least_rate))
			continue;
		/* Replicas share their budget, so only one of those that it kept is asked again. */
		group->evictable =
			pod && pod->askable && !group->spared && !(budgeted && any_budgeted) &&
			(member->part == PART_OWN || can_stop_writer(context->config, pod->holder));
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

/* The end of the groups that `group` is compared with. */
static const struct group *rivals_end(const struct gauge_verdict *verdict,
				      const struct group *group, bool volumes_too)
{
	return verdict->volumes +
	       (volumes_too && group_has_volumes_for_rivals(group) ? verdict->volume_count : 0);
}

static bool ranks_above(const struct group *rival, const struct group *group)
{
	return group_is_volume(rival) ? rival->blame.gain > group->blame.gain : rival < group;
}

/* A group that has the climb of a cause, and during it gained more than each with greater blame. */
static const struct group *second_leak_find(const struct gauge_verdict *verdict, bool volumes_too)
{
	FOR_EACH_GROUP(group, verdict) {
		const struct group *other = verdict->groups,
				   *end = rivals_end(verdict, group, volumes_too);
		double gain;

		if (!group->evictable || !is_enough(verdict, group->climb.gain) ||
		    images_excuse(verdict, group->blame.gain))
			continue;
		gain = group_gain(group, verdict->now_ms, group->climb.span_ms);
		while (other < end &&
		       (!ranks_above(other, group) ||
			group_gain(other, verdict->now_ms, group->climb.span_ms) < gain))
			other++;
		if (other == end)
			return group;
	}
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
	if (!is_enough(verdict, greatest->blame.gain))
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

/* A last moment that only speed has brought is not one for a slow group: a step ends at once. */
static bool is_late(const struct gauge_verdict *verdict, const struct group *group)
{
	return pressure_is_last_moment(verdict) &&
	       (!group || pressure_room_is_gone(verdict) ||
		group_time_left_ms(verdict, group, true) <= RETURN_MS);
}

/*
 * Waiting, or naming a cause that has stopped, must not hand the node to the kubelet. So when the
 * room above the kubelet's threshold is nearly gone, a group that is taking it loses a pod, if it
 * has the climb of a cause. It is taking the room if it still gains, and no other cause twice as
 * much.
 */
static const struct group *last_resort_find(const struct gauge_verdict *verdict, bool volumes_too)
{
	uint64_t now_ms = verdict->now_ms;

	if (!pressure_is_last_moment(verdict))
		return NULL;
	FOR_EACH_GROUP(group, verdict) {
		uint64_t span_ms;
		double gain;
		bool taking;

		if (!group->evictable || !is_enough(verdict, group->climb.gain + group->evicted) ||
		    !is_late(verdict, group) ||
		    (verdict->kubelet_removes_images && images_excuse(verdict, group->blame.gain)))
			continue;
		span_ms = MAX(
			pressure_time_ms(MAX(pressure_small_gain(verdict), 1), group->climb.rate),
			NT_TICK_MS);
		gain = group_gain(group, now_ms, span_ms);
		/* One that is slower than any room that we wait for can wait too. */
		taking = gain > 0 &&
			 (verdict->returning < verdict->shortfall || span_ms <= RETURN_PATIENCE_MS);
		gain = fmin(gain, group->climb.rate * (double)span_ms / 1000);
		for (const struct group *other = verdict->groups;
		     other < rivals_end(verdict, group, volumes_too); other++)
			if (taking && other != group && is_enough(verdict, other->blame.gain))
				taking = group_gain(other, now_ms, span_ms) <= 2 * gain;
		if (taking && !hidden_rival(verdict, group))
			return group;
	}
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
	if (!is_enough(verdict, volume->blame.gain) ||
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
	double rate =
		series_rate(growth_series(&verdict->gauge->used_growth), verdict->now_ms, 1000);

	if (MAX((double)verdict->returning, -rate * RETURN_MS / 1000) < (double)verdict->shortfall)
		return false;
	if (!cause || !cause->evictable || !cause->evicted || verdict->free >= verdict->threshold)
		return true;
	return group_time_left_ms(verdict, cause, false) > RETURN_MS;
}

/*
 * Whether unused images go before this cause, or for NULL before a pod that has no climb. The
 * runtime is waited for while there is time. The kubelet is waited for to the end, unless it is
 * known to leave them.
 */
static bool images_go_first(const struct policy_context *context,
			    const struct gauge_verdict *verdict, const struct group *cause)
{
	bool late = is_late(verdict, cause);

	if (cause && cause->lead->evicted)
		return false;
	if (images_excuse(verdict, cause ? images_rival_gain(cause) : 0))
		return cause || verdict->kubelet_removes_images || !late;
	return context->snapshot->reclaim == RECLAIM_READY && verdict->images_unused &&
	       verdict->reclaim && !late &&
	       !(cause && cause->evictable &&
		 group_time_left_ms(verdict, cause, false) <= RUNTIME_MS);
}

/* Returns why nobody goes, or HELD_NONE with the verdict's victim set. */
static enum held_reason victim_choose(const struct policy_context *context,
				      struct gauge_verdict *verdict, const struct group *cause,
				      const struct holder_row *dominant, bool has_rival)
{
	const struct holder_row *finished = finished_find(verdict);
	const struct holder_row *chosen = cause ? cause->lead->row : dominant;
	uint64_t blame = cause ? cause->blame.gain : verdict->need;

	if (is_recovering(verdict, cause))
		return HELD_RECLAIMING;

	/* Counts and birth times must have been read. */
	if (!context->snapshot->seeded)
		return HELD_WALKING;
	FOR_EACH_POD(pod, verdict)
		if (pod->holding->undated_ms)
			return HELD_WALKING;

	if (finished && !images_go_first(context, verdict, NULL)) {
		verdict->victim = finished;
		verdict->cause = rank_cause(verdict, finished, PART_OWN);
		return HELD_NONE;
	}
	if (has_rival)
		return HELD_MAP_FULL;
	if (images_go_first(context, verdict, cause))
		return HELD_IMAGES;
	if (cause ? !cause->evictable : !dominant || !dominant->askable)
		return rank_held_by(verdict);

	/* A guess or a walk may yet show that another holder is the cause. */
	FOR_EACH_GROUP(group, verdict)
		if (group != cause && group->pending && group->blame.gain + group->pending > blame)
			return HELD_WALKING;
	FOR_EACH_POD(pod, verdict)
		if (context->waits_for_walks && pod != chosen && pod->holder->walking)
			return HELD_WALKING;
	/* So may watching who grows, before size counts. With nothing free, nobody can grow. */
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
		if ((verdict->held || verdict->returning) && last_resort_find(verdict, true))
			taker = last_resort_find(verdict, false);
	}
	if (taker) {
		verdict->held = HELD_NONE;
		verdict->victim = taker->lead->row;
		verdict->cause = summary_cause(verdict, taker);
	}
	summary_complete(context, verdict, taker ?: cause, dominant);
}
