/*
 * A holder is contained where it would be evicted if that could help: as the cause, as a second
 * leak, or for taking the last of the room. What holds an eviction holds this too.
 *
 * Read leak_is_due() and containment_choose() at the end first.
 */
#include "policy/containment_choice.h"

#include "policy/groups.h"
#include "policy/hidden_rival.h"
#include "policy/kept_files.h"
#include "policy/lag.h"
#include "policy/leaks.h"
#include "policy/pressure.h"
#include "policy/unused_images.h"
#include "policy/volume_blame.h"

/* A second climb may be a build or a load until it has lasted this long, or leaves this little. */
#define LASTING_MS 600000
#define HASTE_MS   500

const struct group *containment_first_leak(const struct gauge_verdict *verdict)
{
	const struct group *first = verdict->groups;

	if (verdict->volume_count && verdict->volumes->blame.gain > first->blame.gain)
		first = verdict->volumes;
	return leak_is_enough(verdict, first->blame.gain) ? first : NULL;
}

static uint64_t least_part_of(const struct containment_case *of, const struct group *group)
{
	uint64_t least = 1;

	FOR_EACH_MEMBER(member, group) {
		bool stopped = member->evicted || bound_is_contained(member_bound(of, member));

		least = MAX(least, leak_least_part(of->verdict, member, stopped));
	}
	return least;
}

/* One that was released still has its old blame, so it is left to its tally. */
static bool has_part(const struct containment_case *of, const struct member *member, uint64_t least)
{
	const struct nt_bound *bound = member_bound(of, member);

	if (bound && bound->stage == NT_BOUND_RELEASED)
		return false;
	return member->blame.gain >= least && containment_may_begin(of, member);
}

static uint64_t share_of(const struct gauge_verdict *verdict, const struct group *volume,
			 const struct group *writer)
{
	return writer->blame.gain >= pressure_small_gain(verdict) &&
			       volume_is_filled_by(verdict, volume, writer)
		       ? MIN(writer->blame.gain, volume_held_by(verdict, volume, writer))
		       : 0;
}

/* A writer fills a volume with a quarter of the greatest share, be that of those that have ended.
 */
static uint64_t least_share_of(const struct gauge_verdict *verdict, const struct group *volume)
{
	uint64_t least = MAX(pressure_small_gain(verdict), 1);

	FOR_EACH_GROUP(writer, verdict)
		least = MAX(least,
			    excess(share_of(verdict, volume, writer), writer->overdraft) / 4);
	return least;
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

	if (member->row->asked || member->row->refused ||
	    group_time_left_ms(of->verdict, leak, false) <= RETURN_MS)
		return false;
	return leak_room_is_returning(of->verdict) || (victim && !victim->refused);
}

bool containment_is_in_doubt(const struct containment_case *of, const struct group *leak)
{
	return leak_past_is_unread(of->context, of->verdict) || hidden_rival(of->verdict, leak) ||
	       leak_waits_for_images(of->context, of->verdict, leak, true);
}

/* Nobody is contained for the minimum reclaim alone, since that brings none of it back. */
static bool is_held(const struct containment_case *of, const struct group *leak,
		    const struct member *member)
{
	const struct gauge_verdict *verdict = of->verdict;
	struct bound_set *bounds = of->bounds;

	if (verdict->free >= verdict->threshold || relief_is_coming(of, leak, member) ||
	    containment_is_in_doubt(of, leak))
		return true;
	if (leak_may_be_another(of->context, verdict, leak, member->row))
		bounds->awaits_walk[verdict->id] = true;
	else if (!group_is_volume(leak) && lag_may_mislead(verdict, leak, member->row))
		bounds->awaits_exact[verdict->id] = true;
	else if (kept_search_is_awaited(verdict, member->row, leak))
		bounds->awaits_search[verdict->id] = true;
	else
		return false;
	return true;
}

static bool has_contained_replica(const struct containment_case *of, const struct group *group)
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
 * A cap takes effect at once. So a second leak can be given the benefit of the doubt that an
 * evicted one cannot: a build or a load that fits is left to end. One that was to be evicted has
 * had its verdict.
 */
static bool is_second_leak(const struct containment_case *of, const struct group *leak,
			   const struct member *member)
{
	const struct group *first = containment_first_leak(of->verdict);

	if (!first ||
	    (first->evictable && evicts(of) && first != leak && !has_contained_replica(of, first)))
		return false;
	return (member->row->refused || leak->climb.span_ms >= LASTING_MS ||
		group_time_left_ms(of->verdict, leak, false) <= HASTE_MS) &&
	       leak_is_second(of->verdict, leak, true);
}

/* Only images that are known to be unused excuse that. If others go, the cap goes with them. */
static bool takes_last_room(const struct containment_case *of, const struct group *leak)
{
	struct gauge_verdict sure = *of->verdict;

	images_take_as_unused(&sure, MIN(sure.images_unused, sure.gauge->images_unused));
	return leak_takes_last_room(&sure, leak, leak_last_need(&sure), true);
}

/* `member` is one that would be contained for it. */
static bool leak_is_due(const struct containment_case *of, const struct group *leak,
			const struct member *member)
{
	bool is_first = leak == containment_first_leak(of->verdict) && !of->has_contained;

	if (takes_last_room(of, leak))
		return true;
	/* Its blame is kept, and a quiet writer would in time get its share of that. */
	if (group_is_volume(leak) && is_explained(of, leak))
		return false;
	if (is_first || member->row->asked || has_contained_replica(of, leak))
		return leak_is_enough(of->verdict, leak->blame.gain) && !is_held(of, leak, member);
	return is_second_leak(of, leak, member) && !is_held(of, leak, member);
}

/* `leak` is the group itself, or a volume that it fills. */
static void group_judge(const struct containment_case *of, const struct group *leak,
			const struct group *group)
{
	uint64_t least = least_part_of(of, group);
	bool due = false;

	FOR_EACH_MEMBER(member, group) {
		if (group->spared || !has_part(of, member, least))
			continue;
		due = due || leak_is_due(of, leak, member);
		if (!due)
			return;
		holder_contain(of, member->row->holder, member->part, group->blame);
	}
}

void containment_choose(const struct containment_case *of)
{
	const struct gauge_verdict *verdict = of->verdict;

	FOR_EACH_GROUP(group, verdict)
		if (group->blame.gain >= leak_last_need(verdict))
			group_judge(of, group, group);
	FOR_EACH_VOLUME(volume, verdict) {
		uint64_t least;

		if (volume->spared || volume->blame.gain < leak_last_need(verdict))
			continue;
		least = least_share_of(verdict, volume);
		FOR_EACH_GROUP(writer, verdict)
			if (share_of(verdict, volume, writer) >= least)
				group_judge(of, volume, writer);
	}
}
