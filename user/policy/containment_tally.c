#include "policy/containment_tally.h"

#include "growth/series.h"
#include "policy/containment_choice.h"
#include "policy/groups.h"
#include "policy/leaks.h"
#include "policy/pressure.h"
#include "policy/volume_blame.h"

/* A leak that was released has resumed once it has made so many inodes. */
#define RESUMED_INODES 16

/* A node can stay under `hard` for days, while Jobs and scopes of ever new names come and go. */
#define MOST_TALLIES 512

static const struct group *group_of(const struct gauge_verdict *verdict, uint64_t key)
{
	FOR_EACH_GROUP_AND_VOLUME(group, verdict)
		if (group->members->row && group->members->row->holder->key == key)
			return group;
	return NULL;
}

static uint64_t made_by(const struct containment_case *of, const struct nt_bound *bound)
{
	return inodes_amount(of->verdict, (double)-bound->room);
}

/* It has a real part in what has been taken since its release, or its workload has. */
static bool has_resumed(const struct containment_case *of, const struct nt_bound *bound)
{
	const struct gauge_verdict *verdict = of->verdict;

	if (bound->stage != NT_BOUND_RELEASED)
		return false;
	if (bound_is_contained(
		    bound_set_find(of->bounds, bound->workload, verdict->id, bound->part)))
		return true;
	return -bound->room >= RESUMED_INODES && made_by(of, bound) >= bound->trial &&
	       made_by(of, bound) >= MIN(excess(bound->free, verdict->free), verdict->need) / 16;
}

/* A small gain will do where the place is the cause. Else it must be a further leak by itself. */
static uint64_t need_in(const struct containment_case *of, const struct group *place)
{
	const struct group *first = containment_first_leak(of->verdict);

	if (first && !of->has_contained &&
	    (first == place ||
	     (group_is_left_behind(first) && place->blame.gain >= first->blame.gain / 4)))
		return MAX(pressure_small_gain(of->verdict), 1);
	return of->has_contained && pressure_is_last_moment(of->verdict)
		       ? MAX(of->verdict->need / 4, 1)
		       : of->verdict->need;
}

/*
 * The climb of those that end is their volume's, or their parent cgroup's. Returns that place, if
 * the bound's owner has a quarter of what it has gained under `hard`.
 */
static const struct group *place_filled_by(const struct containment_case *of,
					   const struct nt_bound *bound)
{
	const struct gauge_verdict *verdict = of->verdict;
	uint64_t made = made_by(of, bound), need;
	const struct group *place;
	double gain;

	if (bound->stage != NT_BOUND_WATCHED || !bound->has_ended || !made)
		return NULL;
	place = group_of(verdict, bound->volume ?: bound->heir);
	if (!place || place->spared)
		return NULL;
	if (!bound->volume)
		made = MIN(made, inodes_amount(verdict, (double)bound->left));
	need = need_in(of, place);
	gain = group_gain(place, verdict->now_ms, verdict->now_ms - bound->since_ms);
	if (excess(made, verdict->gauge->error_bound) < need || gain < (double)need ||
	    (double)made < (gain - (double)place->overdraft) / 4)
		return NULL;
	return leak_room_is_returning(verdict) || containment_is_in_doubt(of, place) ? NULL : place;
}

/* Of its living pods, only those that have had a part in its gain. */
static void workload_catch(const struct containment_case *of, struct nt_bound *workload,
			   struct climb climb)
{
	const struct gauge_verdict *verdict = of->verdict;
	double span_ms = (double)(verdict->now_ms - workload->since_ms);
	double least = (double)MAX(made_by(of, workload) / 16, 1);

	workload_contain(of, workload, climb);
	FOR_EACH_GROUP(group, verdict)
		FOR_EACH_MEMBER(member, group)
			if (member->track->workload == workload->owner &&
			    member->part == workload->part && containment_may_begin(of, member) &&
			    series_gain(&member->track->series, verdict->now_ms, span_ms) >= least)
				holder_contain(of, member->row->holder, member->part, climb);
}

static void tally_judge(const struct containment_case *of, struct nt_bound *bound)
{
	const struct group *place = place_filled_by(of, bound);
	struct climb climb = place ? place->blame : (struct climb){ 0 };
	const struct holder *holder;

	if (!place && !has_resumed(of, bound))
		return;
	holder = snapshot_holder(of->context->snapshot, bound->owner);
	if (bound->kind == NT_BOUND_WORKLOAD)
		workload_catch(of, bound, climb);
	else if (!holder)
		bound_contain(of, bound, climb);
	else if (containment_permission(of->context, holder) >= PERMISSION_OBSERVED)
		holder_contain(of, holder, bound->part, climb);
}

void tallies_judge(const struct containment_case *of)
{
	const struct nt_bound *least = NULL;
	size_t count = 0;

	BOUND_SET_EACH_ON(bound, of->bounds, of->verdict->id) {
		if (of->verdict->free < of->verdict->threshold)
			tally_judge(of, bound);
		if (bound->stage == NT_BOUND_WATCHED && bound->kind != NT_BOUND_POD) {
			count++;
			least = least && least->room >= bound->room ? least : bound;
		}
	}
	if (count > MOST_TALLIES)
		bound_set_drop(of->bounds, least);
}
