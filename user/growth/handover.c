#include "growth/handover.h"

#include <math.h>

#include "base/util.h"
#include "growth/series.h"
#include "growth/track_blame.h"

/* Several times what is known to be kept, since the first search may have come early in a leak. */
#define DOUBT_FACTOR 4

static int64_t gain_since(const struct nt_series *series, uint64_t ms)
{
	return llround(series_gain(series, ms, 0));
}

static int64_t gain_in_all(const struct nt_series *series)
{
	return llround(series_gain(series, series->at_ms, SERIES_REACH_MS));
}

/* `change` ends at zero, so it is the past that moves. Returns the blame that this forgives. */
static uint64_t track_revise(struct nt_track *track, const struct nt_series *change)
{
	uint64_t blame = track_blame(track);

	series_merge(&track->series, change);
	track->guess.gained -= gain_since(change, track->guess.until_ms);
	track->blame.floor -= gain_in_all(change);
	return excess(blame, track_blame(track));
}

/*
 * Only what the maker was seen to gain can pass. Else a backup that has an old file open when it is
 * deleted would seem to have made it just now, and files that a walk found would hide a real leak.
 */
void handover_apply(struct nt_track *from, struct nt_track *to, const struct nt_series *deleted)
{
	struct nt_series gains = *deleted, frees = *deleted;
	int64_t most = series_most_gained(&from->series);
	uint64_t blame;

	series_limit(&gains, &from->series);
	for (size_t i = 0; i < NT_INSTANTS; i++)
		frees.past[i] = MIN(-frees.past[i], most);
	blame = track_revise(from, &frees);
	if (from->guess.until_ms && gauge_resource(from->gauge) == FS_BYTES)
		from->guess.freed += (uint64_t)-gain_since(&frees, from->guess.until_ms);
	if (!to)
		return;

	blame = MIN(blame, (uint64_t)gain_in_all(&gains));
	series_merge(&to->series, &gains);
	to->guess.gained -= gain_since(&gains, to->guess.until_ms);
	if (blame)
		track_inherit_blame(to, track_blame(to) + blame, from);
}

uint64_t unsearched_gain(const struct gauge *gauge, const struct nt_series *series, uint64_t now_ms)
{
	double ms = (double)excess(now_ms, gauge->search.began_ms);

	return (uint64_t)fmax(series_gain(series, now_ms, ms), 0);
}

uint64_t kept_doubt(const struct gauge *gauge, const struct holding *holding, enum part part,
		    uint64_t now_ms)
{
	const struct nt_track *track = holding->growth[part].track;
	uint64_t most = DOUBT_FACTOR * holding->kept_by_others[part];

	if (!most || !track)
		return 0;
	return MIN(unsearched_gain(gauge, &track->series, now_ms), most);
}
