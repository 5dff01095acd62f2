#include "policy/forecast.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "growth/series.h"
#include "policy/groups.h"
#include "policy/pressure.h"
#include "policy/volume_blame.h"

/* A climb of less than this part of the filesystem is not listed, and so makes no series. */
#define LISTED_PARTS 1000

/* One of less than this part is not what fills it, however little room is left. */
#define FILLING_PARTS 100

/* A listed climb. */
struct candidate {
	struct forecast forecast;
	bool regains;
};

/* Unused images go first for as long as they are greater than the climb. */
static uint64_t room_of(const struct gauge_verdict *verdict, const struct group *group)
{
	uint64_t threshold = MAX(MAX(verdict->soft_threshold, verdict->hard_threshold),
				 verdict->kubelet_threshold);
	uint64_t unused = verdict->gauge->images_unused_most;

	return MAX(
		excess(verdict->free, threshold),
		MIN(excess(unused, group->climb.gain), excess(verdict->free + unused, threshold)));
}

/*
 * A cache that is emptied each night ends where it did before, which does no harm if there is room
 * for that. The record may have missed the top of a swing, so a little more is allowed.
 */
static bool regains_peak(const struct gauge_verdict *verdict, const struct group *group)
{
	double room = (double)room_of(verdict, group), beyond;
	struct nt_series sum;

	group_series(group, false, &sum);
	beyond = series_gain_over_peak(&sum, group->climb.gain / 3);
	return -beyond < room && beyond < fmin((double)group->climb.gain / 4, room / 2);
}

static bool is_large_enough(const struct gauge_verdict *verdict, const struct group *group)
{
	return group->climb.gain > verdict->total / LISTED_PARTS &&
	       group_pace(group, verdict->now_ms) > 0;
}

/*
 * A gain in a volume is its writer's too, and is listed once: for the volume, unless one workload
 * makes most of it and spreads its files over several.
 */
static bool is_listed(const struct gauge_verdict *verdict, const struct group *group)
{
	const struct holder_row *row = group->lead->row;

	if (!row || row->holder->kind == HOLDER_IMAGES || !is_large_enough(verdict, group))
		return false;
	if (!group_is_volume(group))
		return volume_standing_for(verdict, group) == group;
	FOR_EACH_GROUP(writer, verdict)
		if (is_large_enough(verdict, writer) && writer->climb.gain > group->climb.gain &&
		    volume_held_by(verdict, group, writer) > group->held / 2 &&
		    volume_standing_for(verdict, writer) == writer)
			return false;
	return true;
}

/*
 * Leaks add up, so the pace is that of all that have lasted about as long. A build beside a leak
 * has not, and a climb that is much slower than another is not the one to name.
 */
static uint64_t threshold_time_ms(const struct gauge_verdict *verdict, const struct candidate *one,
				  const struct candidate *all, size_t count)
{
	const struct group *group = one->forecast.group;
	double pace = 0;

	if (one->regains || group->climb.gain < verdict->total / FILLING_PARTS)
		return NEVER_MS;
	for (const struct candidate *other = all; other < all + count; other++) {
		if (other->regains || other->forecast.lasted_ms < one->forecast.lasted_ms / 2)
			continue;
		if (other->forecast.rate > 2 * one->forecast.rate)
			return NEVER_MS;
		pace += other->forecast.rate;
	}
	return pressure_time_ms(room_of(verdict, group), pace);
}

static int candidate_order(const void *left, const void *right)
{
	const struct group *a = ((const struct candidate *)left)->forecast.group;
	const struct group *b = ((const struct candidate *)right)->forecast.group;

	return ORDER(b->climb.gain, a->climb.gain) ?: ORDER((uintptr_t)a, (uintptr_t)b);
}

size_t forecasts_list(const struct gauge_verdict *verdict, struct forecast out[FORECASTS_MAX])
{
	AUTO(free_memory)
	struct candidate *all =
		xcalloc(verdict->group_count + verdict->volume_count + 1, sizeof(*all));
	size_t count = 0;

	FOR_EACH_GROUP_AND_VOLUME(group, verdict) {
		/* A span may begin before the climb did. */
		uint64_t lasted_ms = MIN(group->climb.span_ms,
					 pressure_time_ms(group->climb.gain, group->climb.rate));
		double rate = group_pace(group, verdict->now_ms);

		if (is_listed(verdict, group))
			all[count++] = (struct candidate){ { group, rate, lasted_ms, NEVER_MS },
							   regains_peak(verdict, group) };
	}
	qsort(all, count, sizeof(*all), candidate_order);
	for (size_t i = 0; i < MIN(count, FORECASTS_MAX); i++) {
		out[i] = all[i].forecast;
		out[i].threshold_ms = threshold_time_ms(verdict, &all[i], all, count);
	}
	return MIN(count, FORECASTS_MAX);
}
