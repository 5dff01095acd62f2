#include "policy/summary.h"

#include "policy/groups.h"
#include "policy/pressure.h"
#include "policy/volume_blame.h"

/* The record cannot put gains of about the same age in order, so of those the largest is named. */
static const struct group *last_to_grow(const struct gauge_verdict *verdict)
{
	uint64_t amount = MIN(verdict->need, verdict->total / 50 + 1);
	const struct group *last = group_last_to_gain(verdict, amount, false);
	double ms = last ? 1.5 * group_time_for(last, verdict->now_ms, amount, false) : 0;

	FOR_EACH_GROUP_AND_VOLUME(group, verdict)
		if (last && !group_is_left_behind(group) &&
		    (group->held > last->held || group_is_left_behind(last)) &&
		    group_time_for(group, verdict->now_ms, amount, false) < ms)
			last = group;
	return last ? volume_standing_for(verdict, last) : NULL;
}

/* A volume goes before a writer that has just as much. */
static struct cause largest_find(const struct gauge_verdict *verdict)
{
	struct cause cause = rank_cause(verdict, NULL, PART_ELSEWHERE);

	for (size_t i = 0; i < verdict->row_count; i++) {
		for (enum part part = 0; part < PARTS; part++) {
			struct cause other = rank_cause(verdict, &verdict->rows[i], part);

			if (other.amount > cause.amount ||
			    (other.amount == cause.amount && other.elsewhere && cause.elsewhere &&
			     other.row->holder->volume && !cause.row->holder->volume))
				cause = other;
		}
	}
	return cause;
}

struct cause summary_cause(const struct gauge_verdict *verdict, const struct group *group)
{
	const struct group *named = group ?: last_to_grow(verdict);
	struct cause cause = named ? rank_cause(verdict, named->lead->row, named->lead->part)
				   : largest_find(verdict);

	cause.group = group;
	cause_link_volume(verdict, &cause);
	return cause;
}

/* Whether it is the cause, or is blamed with it. */
static bool is_blamed(const struct gauge_verdict *verdict, const struct group *group,
		      const struct group *cause)
{
	if (group == cause)
		return true;
	if (group->evictable)
		return false;
	if (group_is_volume(cause))
		return volume_is_filled_by(verdict, cause, group) ||
		       (group == verdict->groups && group->blame.gain >= cause->blame.gain);
	if (group_is_volume(group))
		return volume_is_filled_by(verdict, group, cause) ||
		       (group == verdict->volumes &&
			group->blame.gain >= verdict->groups->blame.gain);
	return group == verdict->groups;
}

static enum blame member_blame(const struct gauge_verdict *verdict, const struct group *group,
			       const struct member *member, const struct group *cause)
{
	if (!member->blame.gain)
		return BLAME_QUIET;
	if (!member_has_part(group, member) || !cause)
		return BLAME_SMALL;
	if (!is_blamed(verdict, group, cause))
		return group->blame.gain < verdict->need ? BLAME_SMALL : BLAME_OUTGROWN;
	/* Beside a volume that is the cause, it is the volume's climb that is large enough. */
	if (group->blame.gain < verdict->need && !group_is_volume(cause))
		return BLAME_SMALL;
	if (group->spared && member->row->rank)
		return BLAME_SPARED;
	return member->part == PART_ELSEWHERE && member->row->rank ? BLAME_WRITER : BLAME_GROWING;
}

/* A pod has two members, and is shown by the one with more blame. */
static void member_show(const struct gauge_verdict *verdict, const struct group *group,
			const struct member *member, const struct group *cause)
{
	struct holder_row *row = member->row;
	enum blame blame = member_blame(verdict, group, member, cause);

	if (row->group && (row->group == cause || blame <= row->blame) && group != cause)
		return;
	row->blame = blame;
	row->group = group;
	row->climb = member->blame;
}

static void pod_show(const struct policy_context *context, struct holder_row *pod)
{
	bool writes = pod->blame != BLAME_QUIET && pod->group->members->part == PART_ELSEWHERE;

	if (pod->over_limit && (pod->blame != BLAME_GROWING || pod->obstacle != OBSTACLE_LEAVING))
		pod->blame = BLAME_OVER_LIMIT;
	else if (pod->blame < BLAME_GROWING && pod->holder->pod && pod->holder->pod->finished &&
		 pod->reclaimable)
		pod->blame = BLAME_FINISHED;
	else if (writes && !pod->obstacle && !context->config->evict_writers)
		pod->obstacle = OBSTACLE_ELSEWHERE;
}

static double rate_that_matters(const struct gauge_verdict *verdict, const struct group *group,
				uint64_t greatest)
{
	bool matters = climb_is_significant(verdict, &group->climb) &&
		       group->climb.gain >= MIN(greatest / 4, verdict->need);

	return matters ? group_pace(group, verdict->now_ms) : 0;
}

/*
 * The last second's rate says little of a slow leak, so this adds up the climbs that matter. A
 * writer adds only what its volumes do not have already.
 */
static double pace_of(const struct gauge_verdict *verdict)
{
	uint64_t greatest = 0;
	double pace = 0;

	FOR_EACH_GROUP_AND_VOLUME(group, verdict)
		if (climb_is_significant(verdict, &group->climb))
			greatest = MAX(greatest, group->climb.gain);
	FOR_EACH_GROUP_AND_VOLUME(group, verdict) {
		double rate = rate_that_matters(verdict, group, greatest);

		FOR_EACH_VOLUME(volume, verdict)
			if (rate > 0 && volume_held_by(verdict, volume, group))
				rate -= rate_that_matters(verdict, volume, greatest);
		pace += MAX(rate, 0);
	}
	return pace;
}

void summary_complete(const struct policy_context *context, struct gauge_verdict *verdict,
		      const struct group *cause, struct holder_row *dominant)
{
	FOR_EACH_GROUP_AND_VOLUME(group, verdict)
		FOR_EACH_MEMBER(member, group)
			if (member->row)
				member_show(verdict, group, member, cause);
	FOR_EACH_POD(pod, verdict)
		pod_show(context, pod);
	if (dominant)
		dominant->blame = BLAME_DOMINANT;
	verdict->pace = pace_of(verdict);
}

uint64_t summary_time_to_ms(const struct gauge_verdict *verdict, uint64_t threshold)
{
	if (threshold == 0)
		return NEVER_MS;
	return verdict->free < threshold
		       ? 0
		       : pressure_time_ms(verdict->free - threshold, verdict->pace);
}
