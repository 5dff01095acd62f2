/*
 * A holder is contained where it would be evicted if that could help: as the cause, as a second
 * leak, or for taking the last of the room. What holds an eviction holds this too.
 *
 * Read leak_is_due() and containment_choose() at the end first.
 */
#include "policy/containment_choice.h"

#include <math.h>

#include "growth/series.h"
#include "growth/workload.h"
#include "policy/groups.h"
#include "policy/hidden_rival.h"
#include "policy/kept_files.h"
#include "policy/lag.h"
#include "policy/leaks.h"
#include "policy/pressure.h"
#include "policy/volume_blame.h"

/* A second climb may be a build or a load until it has lasted this long, or leaves this little. */
#define LASTING_MS 600000
#define HASTE_MS   500

/* A leak that was released has resumed once it has made so many inodes. */
#define RESUMED_INODES 16

static struct nt_bound *member_bound(const struct containment_case *of, const struct member *member)
{
	return member->row ? bound_set_find(of->bounds, member->row->holder->key, of->verdict->id,
					    member->part)
			   : NULL;
}

static bool any_is_contained(const struct containment_case *of)
{
	BOUND_SET_EACH(bound, of->bounds)
		if (bound->gauge == of->verdict->id && bound->kind != NT_BOUND_QUOTA &&
		    bound_is_contained(bound))
			return true;
	return false;
}

/*
 * Two contained leaks leave less above the kubelet's threshold than the climb of a cause. So beside
 * one, a quarter of that will do for whoever takes the last of the room.
 */
static uint64_t last_need(const struct containment_case *of)
{
	return any_is_contained(of) ? MAX(of->verdict->need / 4, 1) : of->verdict->need;
}

/* A number of inodes in the gauge's unit. Of bytes, they are known to take any only on XFS. */
static uint64_t inodes_amount(const struct gauge_verdict *verdict, double inodes)
{
	return (uint64_t)fmax(inodes, 0) *
	       (gauge_resource(verdict->id) == FS_INODES ? 1 : verdict->gauge->inode_bytes);
}

/* Refusing it inodes would not stop a keeper of deleted files, or one that writes data. */
static bool climbs_by_new_inodes(const struct gauge_verdict *verdict, const struct member *member)
{
	const struct holding *inodes =
		&member->row->holder->holdings[gauge_of(FS_INODES, gauge_role(verdict->id))];
	double made = series_gain(growth_series(&inodes->growth[member->part]), verdict->now_ms,
				  (double)member->blame.span_ms);

	if (member->part == PART_ELSEWHERE &&
	    member->row->holding->kept.amount > member->blame.gain / 2)
		return false;
	return gauge_resource(verdict->id) == FS_INODES ||
	       inodes_amount(verdict, made) > member->blame.gain / 2;
}

static bool may_begin(const struct containment_case *of, const struct member *member)
{
	return member->row && !bound_is_contained(member_bound(of, member)) &&
	       containment_permission(of->context, member->row->holder) >= PERMISSION_OBSERVED &&
	       !eviction_can_end(of, member->row, member->part) &&
	       climbs_by_new_inodes(of->verdict, member);
}

/* The blame that it has from a contained cgroup which has ended is not its own. */
static bool is_heir(const struct containment_case *of, const struct member *member)
{
	BOUND_SET_EACH(bound, of->bounds)
		if (bound->heir == member->row->holder->key && bound->stage != NT_BOUND_WATCHED)
			return true;
	return false;
}

/* One that was released still has its old blame, and is judged by what it has made since. */
static bool has_part(const struct containment_case *of, const struct group *group,
		     const struct member *member)
{
	const struct nt_bound *bound = member_bound(of, member);
	bool released = bound && bound->stage == NT_BOUND_RELEASED;
	uint64_t least = 1;

	if (!may_begin(of, member) || is_heir(of, member))
		return false;
	FOR_EACH_MEMBER(other, group)
		least = MAX(least,
			    leak_least_part(of->verdict, other,
					    other->evicted ||
						    bound_is_contained(member_bound(of, other))));
	return released ? member->climb.gain >= MAX(least, pressure_small_gain(of->verdict))
			: member->blame.gain >= least;
}

static const struct member *group_first_part(const struct containment_case *of,
					     const struct group *group)
{
	FOR_EACH_MEMBER(member, group)
		if (!group->spared && has_part(of, group, member))
			return member;
	return NULL;
}

static uint64_t share_of(const struct gauge_verdict *verdict, const struct group *volume,
			 const struct group *writer)
{
	return volume_is_filled_by(verdict, volume, writer)
		       ? MIN(writer->blame.gain, volume_held_by(verdict, volume, writer))
		       : 0;
}

/*
 * A group answers for its own climb. For a volume's, the writers answer that have a quarter of the
 * greatest share in it, be that the share of those that have ended.
 */
static bool answers_for(const struct gauge_verdict *verdict, const struct group *leak,
			const struct group *group)
{
	uint64_t share;

	if (!group_is_volume(leak))
		return group == leak;
	share = share_of(verdict, leak, group);
	if (share < MAX(pressure_small_gain(verdict), 1))
		return false;
	FOR_EACH_GROUP(other, verdict)
		if (excess(share_of(verdict, leak, other), other->overdraft) / 4 > share)
			return false;
	return true;
}

/* The greatest climb, if it is enough for a cause. */
static const struct group *first_find(const struct gauge_verdict *verdict)
{
	const struct group *first = verdict->groups;

	if (verdict->volume_count && verdict->volumes->blame.gain > first->blame.gain)
		first = verdict->volumes;
	return leak_is_enough(verdict, first->blame.gain) ? first : NULL;
}

static bool evicts(const struct containment_case *of)
{
	return of->context->snapshot->clustered &&
	       !contains_without_evicting(of->context->config, of->context->snapshot);
}

/* Whether an eviction, or room that is on its way, may end the pressure in time. */
static bool relief_is_coming(const struct containment_case *of, const struct group *leak,
			     const struct member *member)
{
	const struct holder_row *victim = evicts(of) ? of->verdict->victim : NULL;

	if (member->row->asked || group_time_left_ms(of->verdict, leak, false) <= RETURN_MS)
		return false;
	return leak_room_is_returning(of->verdict) || (victim && !victim->refused);
}

/* What holds an eviction of this leak, if anything does. */
static bool is_held(const struct containment_case *of, const struct group *leak,
		    const struct member *member)
{
	const struct gauge_verdict *verdict = of->verdict;
	struct bound_set *bounds = of->bounds;

	if (verdict->free >= verdict->threshold || relief_is_coming(of, leak, member) ||
	    leak_past_is_unread(of->context, verdict) ||
	    hidden_rival(verdict, group_is_volume(leak) ? member->row->group : leak) ||
	    leak_waits_for_images(of->context, verdict, leak, true))
		return true;
	if (leak_may_be_another(of->context, verdict, leak, member->row))
		return bounds->awaits_walk[verdict->id] = true;
	if (!group_is_volume(leak) && lag_may_mislead(verdict, leak, member->row))
		return bounds->awaits_exact[verdict->id] = true;
	if (kept_search_is_awaited(verdict, member->row, leak))
		return bounds->awaits_search[verdict->id] = true;
	return false;
}

/* Whether a replica of it is contained already. */
static bool is_known(const struct containment_case *of, const struct group *group)
{
	FOR_EACH_MEMBER(member, group)
		if (bound_is_contained(member_bound(of, member)))
			return true;
	return false;
}

/* Whether an earlier step has contained those that filled the volume. */
static bool is_explained(const struct containment_case *of, const struct group *volume)
{
	FOR_EACH_BOUND(bound, of->context->record)
		if (bound->gauge == of->verdict->id && bound->stage != NT_BOUND_WATCHED &&
		    bound->volume == volume->members->row->holder->key)
			return true;
	return false;
}

/*
 * A cap takes effect at once and frees nothing. So a second leak can be given the benefit of the
 * doubt that an evicted one cannot: a build or a load that fits is left to end.
 */
static bool is_second_leak(const struct containment_case *of, const struct group *first,
			   const struct group *leak)
{
	return first && !(first->evictable && evicts(of) && !is_known(of, first)) &&
	       (leak->climb.span_ms >= LASTING_MS ||
		group_time_left_ms(of->verdict, leak, false) <= HASTE_MS) &&
	       leak_is_second(of->verdict, leak, true);
}

/* `member` is one that would be contained for it. */
static bool leak_is_due(const struct containment_case *of, const struct group *leak,
			const struct member *member)
{
	const struct group *first = first_find(of->verdict);

	if (leak_takes_last_room(of->verdict, leak, last_need(of), true))
		return true;
	/* Its blame is kept, and a quiet writer would in time get its share of that. */
	if (group_is_volume(leak) && is_explained(of, leak))
		return false;
	if (leak == first || is_known(of, leak) || member->row->asked)
		return leak_is_enough(of->verdict, leak->blame.gain) && !is_held(of, leak, member);
	return is_second_leak(of, first, leak) && !is_held(of, leak, member);
}

/* Who has a part is settled first, since each that is contained lowers the bar for the rest. */
static void group_contain(const struct containment_case *of, const struct group *group)
{
	bool *parts = arena_alloc(&of->bounds->arena, group->count * sizeof(*parts));

	FOR_EACH_MEMBER(member, group)
		parts[member - group->members] = has_part(of, group, member);
	FOR_EACH_MEMBER(member, group)
		if (parts[member - group->members])
			holder_contain(of, member->row->holder, member->part, group->blame);
}

static void leak_judge(const struct containment_case *of, const struct group *leak)
{
	if (leak->spared || leak->blame.gain < last_need(of))
		return;
	FOR_EACH_GROUP(group, of->verdict) {
		const struct member *member =
			answers_for(of->verdict, leak, group) ? group_first_part(of, group) : NULL;

		if (member && leak_is_due(of, leak, member))
			group_contain(of, group);
	}
}

static const struct group *group_of(const struct gauge_verdict *verdict, uint64_t key)
{
	FOR_EACH_GROUP_AND_VOLUME(group, verdict)
		if (group->members->row && group->members->row->holder->key == key)
			return group;
	return NULL;
}

/* It has a real part in the fall since its release, and needs no new climb. */
static bool has_resumed(const struct containment_case *of, const struct nt_bound *bound)
{
	const struct gauge_verdict *verdict = of->verdict;
	uint64_t made = inodes_amount(verdict, (double)-bound->room);

	return -bound->room >= RESUMED_INODES && verdict->free < verdict->threshold &&
	       made >= MIN(excess(bound->free, verdict->free) / 4, verdict->need / 4);
}

/*
 * Pods that each leave a few files and end have no climb: that is their volume's, or their parent
 * cgroup's. So their workload is judged by its own part in what that place has gained under `hard`.
 */
static const struct group *place_filled_by(const struct containment_case *of,
					   const struct nt_bound *workload)
{
	const struct gauge_verdict *verdict = of->verdict;
	const struct group *place = group_of(verdict, workload->volume ?: workload->heir);
	const struct group *first = first_find(verdict);
	uint64_t made = inodes_amount(verdict, (double)-workload->room), need = verdict->need;
	double gain;

	if (!place || place->spared || !workload->has_ended ||
	    verdict->free >= verdict->threshold || leak_past_is_unread(of->context, verdict) ||
	    leak_room_is_returning(verdict) ||
	    leak_waits_for_images(of->context, verdict, place, true) ||
	    hidden_rival(verdict, place))
		return NULL;
	if (first && !any_is_contained(of) &&
	    (first == place ||
	     (group_is_left_behind(first) && place->blame.gain >= first->blame.gain / 4)))
		need = MAX(pressure_small_gain(verdict), 1);
	else if (pressure_is_last_moment(verdict))
		need = last_need(of);
	gain = group_gain(place, verdict->now_ms, verdict->now_ms - workload->since_ms);
	return made >= need + verdict->gauge->error_bound && gain >= (double)need &&
			       (double)made >= (gain - (double)place->overdraft) / 4
		       ? place
		       : NULL;
}

/* Of its living pods, only those that have had a part in its gain. */
static void workload_catch(const struct containment_case *of, struct nt_bound *workload,
			   struct climb climb)
{
	const struct gauge_verdict *verdict = of->verdict;
	double span_ms = (double)(verdict->now_ms - workload->since_ms);
	double least = fmax((double)inodes_amount(verdict, (double)-workload->room) / 16, 1);

	workload_contain(of, workload, climb);
	FOR_EACH_GROUP(group, verdict)
		FOR_EACH_MEMBER(member, group)
			if (member->track->workload == workload->owner &&
			    member->part == workload->part && may_begin(of, member) &&
			    series_gain(&member->track->series, verdict->now_ms, span_ms) >= least)
				holder_contain(of, member->row->holder, member->part, climb);
}

static void bound_judge(const struct containment_case *of, struct nt_bound *bound)
{
	const struct holder *holder = snapshot_holder(of->context->snapshot, bound->owner);
	bool resumed = bound->stage == NT_BOUND_RELEASED && has_resumed(of, bound);
	const struct group *place = NULL;

	if (bound->kind == NT_BOUND_WORKLOAD && !resumed && !bound_is_contained(bound))
		place = place_filled_by(of, bound);
	if (bound->kind == NT_BOUND_WORKLOAD && (place || resumed))
		workload_catch(of, bound, place ? place->blame : (struct climb){ 0 });
	else if (resumed && holder &&
		 containment_permission(of->context, holder) >= PERMISSION_OBSERVED)
		holder_contain(of, holder, bound->part, (struct climb){ 0 });
}

static uint64_t bound_overdraft(const struct gauge_verdict *verdict, const struct nt_bound *bound)
{
	return bound_is_contained(bound) && !bound->active && bound->gauge == verdict->id
		       ? inodes_amount(verdict, (double)-bound->room)
		       : 0;
}

static bool is_left_in(const struct group *group, const struct nt_bound *bound)
{
	const struct holder_row *row = group->members->row;

	if (group_is_left_behind(group))
		return bound->volume && bound->has_ended;
	return row && row->holder->key == (bound->volume ?: bound->heir);
}

/*
 * What would have been contained grows on. That is taken for free, and for no gain, so that the
 * same holders are named as if it had been. Returns the sum.
 */
static uint64_t overdrafts_set(const struct containment_case *of)
{
	const struct gauge_verdict *verdict = of->verdict;
	uint64_t sum = 0;

	BOUND_SET_EACH(bound, of->bounds) {
		const struct holder *holder = snapshot_holder(of->context->snapshot, bound->owner);
		uint64_t overdraft = bound_overdraft(verdict, bound);
		/* A workload's has that of its pods, also of those that have ended. */
		bool counts = !holder || !holder->pod || !workload_key(holder->pod);

		if (!overdraft)
			continue;
		sum += counts ? overdraft : 0;
		FOR_EACH_GROUP_AND_VOLUME(group, verdict) {
			group->overdraft += counts && is_left_in(group, bound) ? overdraft : 0;
			FOR_EACH_MEMBER(member, group)
				group->overdraft +=
					member_bound(of, member) == bound ? overdraft : 0;
		}
	}
	return sum;
}

void containment_choose(const struct containment_case *real)
{
	struct gauge_verdict verdict = *real->verdict;
	const struct containment_case of = { real->context, &verdict, real->bounds };

	if (!verdict.gauge->counted || verdict.gauge->blocks_full || !inodes_amount(&verdict, 1))
		return;
	verdict.free += overdrafts_set(&of);
	BOUND_SET_EACH(bound, of.bounds)
		if (bound->gauge == verdict.id && bound->kind != NT_BOUND_QUOTA)
			bound_judge(&of, bound);
	FOR_EACH_GROUP_AND_VOLUME(leak, &verdict)
		leak_judge(&of, leak);
}
