#include "policy/kept_files.h"

#include "growth/handover.h"
#include "policy/groups.h"
#include "policy/lag.h"
#include "policy/pressure.h"
#include "policy/protection.h"

/* A holder's gain, as a part of the filesystem, that is worth a search: near a threshold, and far.
 */
#define NEAR_PARTS 1024
#define FAR_PARTS  200

/*
 * A climb has stopped without 1/128 of it in its last sixteenth. So a keeper is brought up to date
 * whenever the maker has gained a part of what is kept, unless that is a tiny one of the
 * filesystem.
 */
#define KEPT_PARTS  32
#define LEAST_PARTS 4096

/* From three quarters of its limit on, a pod is searched after each sixteenth. */
#define LIMIT_PARTS 16

#define FRESH_MS    250	  /* after its end, for which a search is as good as a new one */
#define SPARE_MS    500	  /* that a victim which waits must leave, beside two searches */
#define FAST_MS	    5000  /* until the kubelet's threshold */
#define PATIENCE_MS 30000 /* with a search that does not end */

static bool is_half_searched(const struct gauge_verdict *verdict, const struct group *group)
{
	struct nt_series series;

	group_series(group, false, &series);
	return verdict->gauge->search.began_ms &&
	       unsearched_gain(verdict->gauge, &series, verdict->now_ms) <= group->blame.gain / 2;
}

/*
 * A victim that can wait is judged on a search that has just ended. For a fast one, any search that
 * saw half of its climb will do, and it waits only if that surely leaves the time to stop it.
 */
bool kept_search_is_awaited(const struct gauge_verdict *verdict, const struct holder_row *victim,
			    const struct group *group)
{
	const struct open_search *search = &verdict->gauge->search;
	uint64_t now_ms = verdict->now_ms, left_ms;

	/* One with an obstacle has been asked for before. */
	if (!search->possible || search->failing || !victim || victim->refused ||
	    obstacle_is_departure(victim->obstacle) ||
	    (victim->holder->pod && victim->holder->pod->finished))
		return false;
	if ((search->ended_ms && now_ms <= search->ended_ms + FRESH_MS) ||
	    (search->running_ms && now_ms >= search->running_ms + PATIENCE_MS))
		return false;
	if (!group || !verdict->hard)
		return true;
	left_ms = group_time_left_ms(verdict, group, true);
	if (pressure_is_last_moment(verdict) ||
	    left_ms <= 2 * (search->ended_ms - search->began_ms) + SPARE_MS)
		return false;
	return left_ms > FAST_MS || !is_half_searched(verdict, group);
}

static bool has_outgrown_search(const struct gauge_verdict *verdict, const struct holding *holding,
				enum part part, uint64_t step)
{
	uint64_t kept = holding->kept_by_others[part];

	if (kept)
		step = MIN(step, MAX(kept / KEPT_PARTS, verdict->total / LEAST_PARTS));
	return holding->growth[part].track &&
	       unsearched_gain(verdict->gauge, growth_series(&holding->growth[part]),
			       verdict->now_ms) >= MAX(step, 1);
}

static bool is_nearing_limit(const struct policy_context *context,
			     const struct gauge_verdict *verdict, const struct holder *holder)
{
	enum fs_resource resource = gauge_resource(verdict->id);
	const struct holding *here = &holder->holdings[verdict->id];
	uint64_t limit =
		limit_in_force(context->config, context->snapshot, holder, resource).amount;
	uint64_t held = holder_reclaimable(holder, resource);

	if (!limit || held < limit - limit / 4 ||
	    (pod_protection(context->config, holder) &&
	     !limit_is_quota(context->snapshot, resource)) ||
	    rank_exceeds(context->snapshot, holder, resource, limit))
		return false;
	return has_outgrown_search(verdict, here, PART_OWN, held > limit ? 1 : limit / LIMIT_PARTS);
}

/* A step is a climb for a second only, so the doubt about one must end before that. */
static bool doubt_may_hide_cause(const struct snapshot *snapshot,
				 const struct gauge_verdict *verdict)
{
	for (size_t i = 0; i < snapshot->holder_count && verdict->hard; i++)
		if (kept_doubt(verdict->gauge, &snapshot->holders[i].holdings[verdict->id],
			       PART_OWN, verdict->now_ms) > pressure_small_gain(verdict))
			return true;
	return false;
}

enum search_need kept_search_need(const struct policy_context *context,
				  const struct gauge_verdict *verdict)
{
	const struct snapshot *snapshot = context->snapshot;
	const struct holder_row *cause = verdict->trigger ? verdict->cause.row : NULL;
	bool near = lag_threshold_is_near(verdict), due = !verdict->gauge->search.began_ms;

	if (!verdict->gauge->search.possible || !verdict->gauge->counted)
		return SEARCH_NONE;
	if (verdict->search_holds || doubt_may_hide_cause(snapshot, verdict))
		return SEARCH_NOW;
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		for (enum part part = 0; part < PARTS && holder->kind != HOLDER_IMAGES; part++)
			due |= has_outgrown_search(verdict, &holder->holdings[verdict->id], part,
						   verdict->total /
							   (near ? NEAR_PARTS : FAR_PARTS));
		if ((due && near) || is_nearing_limit(context, verdict, holder))
			return SEARCH_SOON;
	}
	/* Deleting a file, or closing one that another has open too, shows in no count. */
	due |= cause && (cause->rank || cause->holding->kept.files);
	return due ? SEARCH_ROUTINE : SEARCH_NONE;
}

bool row_is_keeper(const struct holder_row *row)
{
	uint64_t blamed = row->climb.gain ?: holding_elsewhere(row->holding);

	return row->holding->kept.amount > blamed / 2;
}
