#include "policy/leaks.h"

#include <math.h>

#include "growth/series.h"
#include "policy/groups.h"
#include "policy/hidden_rival.h"
#include "policy/pressure.h"
#include "policy/unused_images.h"
#include "policy/volume_blame.h"

/* How long the runtime is given to remove images before a fast leak reaches the kubelet's line. */
#define RUNTIME_MS 10000

/* In a rush a replica may take this part of the room, which leaves some for its successors. */
#define RUSH_PARTS 8

/* After lost events a count may be too high, so the error bound is taken off first. */
static bool reaches(const struct gauge_verdict *verdict, uint64_t gain, uint64_t need)
{
	return excess(gain, verdict->gauge->error_bound) >= need;
}

bool leak_is_enough(const struct gauge_verdict *verdict, uint64_t gain)
{
	return reaches(verdict, gain, verdict->need);
}

uint64_t leak_least_part(const struct gauge_verdict *verdict, const struct member *member,
			 bool stopped)
{
	if (!stopped)
		return member->blame.gain / 4;
	return MIN(member->blame.gain / 4,
		   pressure_is_last_moment(verdict) ? pressure_small_gain(verdict) : verdict->need);
}

/* A sudden climb that is too small for a cause. A victim's counts too, so a rush outlasts it. */
static bool may_rush(const struct gauge_verdict *verdict, const struct member *member)
{
	return member->blame.span_ms <= RETURN_MS && member->blame.gain < verdict->need &&
	       !member->contained;
}

void leak_mark_rush(const struct gauge_verdict *verdict, const struct group *group)
{
	uint64_t room = excess(verdict->free, verdict->last_line), gain = 0;

	if (!group->evicted || !room || !pressure_is_last_moment(verdict))
		return;
	FOR_EACH_MEMBER(member, group)
		gain += may_rush(verdict, member) ? member->blame.gain : 0;
	if (!reaches(verdict, gain, MAX(room, verdict->need / 2)))
		return;
	FOR_EACH_MEMBER(member, group)
		member->rushes =
			may_rush(verdict, member) && member->blame.gain > room / RUSH_PARTS &&
			series_gain(&member->track->series, verdict->now_ms, 4 * NT_TICK_MS) > 0;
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
	if (group_is_volume(rival) || group_is_volume(group))
		return rival->blame.gain > group->blame.gain;
	return rival < group;
}

static double rival_gain(const struct group *rival, uint64_t now_ms, uint64_t span_ms)
{
	return group_gain(rival, now_ms, span_ms) - (double)rival->overdraft;
}

bool leak_is_second(const struct gauge_verdict *verdict, const struct group *group,
		    bool volumes_too)
{
	double gain;

	if (!leak_is_enough(verdict, group->climb.gain) ||
	    images_excuse(verdict, group->blame.gain))
		return false;
	gain = group_gain(group, verdict->now_ms, group->climb.span_ms);
	for (const struct group *other = verdict->groups;
	     other < rivals_end(verdict, group, volumes_too); other++)
		if (ranks_above(other, group) &&
		    rival_gain(other, verdict->now_ms, group->climb.span_ms) >= gain)
			return false;
	return true;
}

/* A last moment that only speed has brought is not one for a slow group: a step ends at once. */
static bool is_late(const struct gauge_verdict *verdict, const struct group *group)
{
	return pressure_is_last_moment(verdict) &&
	       (!group || pressure_room_is_gone(verdict) ||
		group_time_left_ms(verdict, group, true) <= RETURN_MS);
}

/* Under the kubelet's threshold there is no room left to save. */
uint64_t leak_last_need(const struct gauge_verdict *verdict)
{
	if (!verdict->contained_ms || verdict->free < verdict->last_line)
		return verdict->need;
	return MIN(MAX(MAX(verdict->free - verdict->last_line, verdict->need / 16), 1),
		   verdict->need);
}

/* A climb that is too small for a cause counts only as far as it is newer than the containment. */
static bool is_enough_at_last(const struct gauge_verdict *verdict, const struct group *group,
			      uint64_t need)
{
	if (leak_is_enough(verdict, group->climb.gain + group->evicted))
		return true;
	return reaches(verdict, group->climb.gain, need) &&
	       group_gain(group, verdict->now_ms, excess(verdict->now_ms, verdict->contained_ms)) >=
		       (double)need;
}

bool leak_takes_last_room(const struct gauge_verdict *verdict, const struct group *group,
			  uint64_t need, bool volumes_too)
{
	uint64_t now_ms = verdict->now_ms, span_ms;
	double gain;

	if (!is_enough_at_last(verdict, group, need) || !is_late(verdict, group) ||
	    (verdict->kubelet_removes_images && images_excuse(verdict, group->blame.gain)))
		return false;
	span_ms = MAX(pressure_time_ms(MAX(pressure_small_gain(verdict), 1), group->climb.rate),
		      NT_TICK_MS);
	gain = group_gain(group, now_ms, span_ms);
	/* One that is slower than any room that we wait for can wait too. */
	if (gain <= 0 || (verdict->returning >= verdict->shortfall && span_ms > RETURN_PATIENCE_MS))
		return false;
	gain = fmin(gain, group->climb.rate * (double)span_ms / 1000);
	for (const struct group *other = verdict->groups;
	     other < rivals_end(verdict, group, volumes_too); other++)
		if (other != group && reaches(verdict, other->blame.gain, need) &&
		    rival_gain(other, now_ms,
			       MIN(span_ms, group_time_contained_ms(other, now_ms))) > 2 * gain)
			return false;
	return !hidden_rival(verdict, group);
}

bool leak_room_is_returning(const struct gauge_verdict *verdict)
{
	double rate =
		series_rate(growth_series(&verdict->gauge->used_growth), verdict->now_ms, 1000);

	return MAX((double)verdict->returning, -rate * RETURN_MS / 1000) >=
	       (double)verdict->shortfall;
}

bool leak_past_is_unread(const struct policy_context *context, const struct gauge_verdict *verdict)
{
	FOR_EACH_POD(pod, verdict)
		if (pod->holding->undated_ms)
			return true;
	return !context->snapshot->seeded;
}

bool leak_may_be_another(const struct policy_context *context, const struct gauge_verdict *verdict,
			 const struct group *cause, const struct holder_row *chosen)
{
	uint64_t blame = cause ? cause->blame.gain : verdict->need;

	FOR_EACH_GROUP(group, verdict)
		if (group != cause && group->pending && group->blame.gain + group->pending > blame)
			return true;
	FOR_EACH_POD(pod, verdict)
		if (context->waits_for_walks && pod != chosen && pod->holder->walking)
			return true;
	return false;
}

bool leak_waits_for_images(const struct policy_context *context,
			   const struct gauge_verdict *verdict, const struct group *cause,
			   bool stoppable)
{
	bool late = is_late(verdict, cause);

	if (cause && cause->lead->evicted)
		return false;
	if (images_excuse(verdict, cause ? images_rival_gain(cause) : 0))
		return cause || verdict->kubelet_removes_images || !late;
	return context->snapshot->reclaim == RECLAIM_READY && verdict->images_unused &&
	       verdict->reclaim && !late &&
	       !(cause && stoppable && group_time_left_ms(verdict, cause, false) <= RUNTIME_MS);
}
