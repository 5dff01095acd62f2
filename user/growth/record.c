#include "growth/record.h"

#include <math.h>
#include <stdio.h>

#include "base/util.h"
#include "growth/bounds.h"
#include "growth/handover.h"
#include "growth/series.h"
#include "growth/workload.h"

_Static_assert(sizeof(struct nt_track) <= 1024 - 64, "with its header a map entry fits 1 KiB");
_Static_assert((int)PART_OWN == NT_PART_OWN && (int)PART_ELSEWHERE == NT_PART_ELSEWHERE,
	       "nt_record stores these numbers");

/* One gauge in one snapshot. */
struct sample {
	struct table *tracks;
	enum gauge_id gauge;
	uint64_t since_ms, now_ms; /* `since_ms` is 0 where there is no past */
	bool watched;		   /* an agent ran in between */
	struct leap_watch *leaps;  /* only for bytes that were watched */
};

void record_init(struct record *record)
{
	*record = (struct record){ .tables = {
					   [RECORD_TRACKS] = { .value_size =
								       sizeof(struct nt_track) },
					   [RECORD_GAUGES] = { .value_size =
								       sizeof(struct nt_gauge) },
					   [RECORD_DEPARTURES] = { .value_size = sizeof(
									   struct nt_departure) },
					   [RECORD_BACKOFFS] = { .value_size = sizeof(
									 struct nt_backoff) },
				   } };
}

void record_free(struct record *record)
{
	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		table_free(&record->tables[table]);
}

static struct nt_track *track_get(const struct sample *sample, uint64_t owner, enum nt_part part)
{
	struct nt_track *track = table_get(sample->tracks, track_key(owner, sample->gauge, part));

	track->gauge = (uint8_t)sample->gauge;
	track->part = (uint8_t)part;
	return track;
}

/*
 * The first sample that this agent takes of a holder. A track has room for one guess, and an old
 * one matters until a quarter of any span lies after it.
 */
static void track_resume(const struct sample *sample, struct nt_track *track, bool known,
			 uint64_t held, uint64_t created)
{
	struct nt_guess guess = { .created = created, .until_ms = sample->now_ms };
	int64_t gain = (int64_t)(held - track->held);

	if (!known && track->part == NT_PART_OWN) {
		track->flags |= NT_TRACK_UNDATED;
		track->guess = guess;
		return;
	}
	/* All that is in a volume that no agent knew was there before, for all that is known. */
	if (!sample->since_ms || !gain ||
	    (!known && (track->flags & NT_TRACK_VOLUME || track->part == NT_PART_LEFT)))
		return;
	series_add(&track->series, gain, sample->since_ms, sample->now_ms);
	guess.gain = gain;
	guess.gained = track->series.gained;
	guess.expires_ms = sample->now_ms + (sample->now_ms - sample->since_ms) / 4;
	if (!(track->flags & NT_TRACK_UNDATED) &&
	    gain > (guess_is_open(&track->guess, sample->now_ms) ? track->guess.gain : 0))
		track->guess = guess;
}

static bool track_is_guessing(const struct nt_track *track, uint64_t now_ms)
{
	return track->flags & NT_TRACK_UNDATED || guess_is_open(&track->guess, now_ms);
}

/* Whenever a volume is first seen, it has a past that only birth times can tell. */
static void volume_begin(const struct sample *sample, struct nt_track *track)
{
	track->flags |= NT_TRACK_VOLUME | NT_TRACK_UNDATED;
	track->guess.until_ms = sample->watched ? sample->since_ms : sample->now_ms;
}

/* `holder` is NULL for the gauge's own tracks. */
static void track_sample(const struct sample *sample, const struct holder *holder,
			 enum nt_part part, uint64_t held, struct growth *growth)
{
	uint64_t owner = holder ? holder->key : 0;
	const struct nt_track *known =
		table_find(sample->tracks, track_key(owner, sample->gauge, part));
	bool walk_may_find = part == NT_PART_OWN && !sample->watched;
	bool has_hidden = holder && holder->holdings[sample->gauge].hidden[part];
	uint64_t workload = known ? known->workload : 0;
	struct nt_track *track;

	growth->track = known;
	if (!known && !held && !growth->gained && !walk_may_find && !has_hidden)
		return;
	if (holder && holder->pod)
		workload = workload_key(holder->pod);

	if (!known || growth->gained || held != known->held || workload != known->workload) {
		growth->track = track = track_get(sample, owner, part);
		if (!known && holder && holder->volume)
			volume_begin(sample, track);
		if (holder && sample->leaps)
			leap_watch_holder(sample->leaps,
					  (struct leap_gain){ &track->series, growth->gained,
							      sample->since_ms, sample->now_ms });
		if (!sample->watched)
			track_resume(sample, track, known, held,
				     holder ? holder->holdings[sample->gauge].created : 0);
		else if (growth->gained)
			series_add(&track->series, growth->gained, sample->since_ms,
				   sample->now_ms);
		track->held = held;
		track->workload = workload;
		if (holder && !*track->holder)
			snprintf(track->holder, sizeof(track->holder), "%s",
				 holder->id +
					 excess(strlen(holder->id), sizeof(track->holder) - 1));
	}
	if (growth->freed && track_is_guessing(growth->track, sample->now_ms))
		((struct nt_track *)table_edit(growth->track))->guess.freed += growth->freed;
	table_mark(growth->track);
}

static void holder_sample(const struct sample *sample, struct holder *holder)
{
	struct holding *holding = &holder->holdings[sample->gauge];
	const struct nt_track *dated;
	const struct nt_track *observed =
		table_find(sample->tracks, track_key(holder->key, sample->gauge, NT_PART_OBSERVED));

	if (observed)
		table_mark(observed);
	if (holder->kind == HOLDER_POD)
		track_sample(sample, holder, NT_PART_OWN, holding_reclaimable(holding),
			     &holding->growth[PART_OWN]);
	track_sample(sample, holder, NT_PART_ELSEWHERE, holding_elsewhere(holding),
		     &holding->growth[PART_ELSEWHERE]);
	dated = holding->growth[holder->volume ? PART_ELSEWHERE : PART_OWN].track;
	holding->undated_ms = dated && dated->flags & NT_TRACK_UNDATED ? dated->guess.until_ms : 0;
}

static void track_inherit(struct nt_track *to, const struct nt_track *from, double share)
{
	uint64_t blame = track_blame(to) + (uint64_t)llround(share * (double)track_blame(from));
	struct nt_series series = from->series;

	series_scale(&series, share);
	series_merge(&to->series, &series);
	to->guess.gained += series.gained;
	track_inherit_blame(to, blame, from);
}

/* It made all that it has outside volumes. Inside, it also holds old files that it added to. */
static double share_outside(const struct nt_track *track, uint64_t in_volumes)
{
	uint64_t outside = excess(track->held, in_volumes);
	uint64_t gained = MIN(track->held, (uint64_t)series_most_gained(&track->series));

	return in_volumes ? (double)outside / (double)MAX(MAX(gained, outside), 1) : 1;
}

/*
 * The heir takes over the gains and the blame, so a short-lived leaker is not overlooked. A volume
 * has those of its writers already. But replicas may each have had their own, so one more track
 * keeps their sum. Returns what that has taken over.
 */
static uint64_t transfer_take(const struct sample *sample, const struct transfer *transfer)
{
	const struct nt_track *from = table_find(
		sample->tracks, track_key(transfer->from, sample->gauge, NT_PART_ELSEWHERE));
	uint64_t in_volumes = transfer->in_volumes[sample->gauge];
	double outside;

	if (!from)
		return 0;
	outside = share_outside(from, in_volumes);
	if (outside > 0)
		track_inherit(track_get(sample, transfer->to,
					transfer->to ? NT_PART_ELSEWHERE : NT_PART_UNATTRIBUTED),
			      from, outside);
	if (outside < 1)
		track_inherit(track_get(sample, 0, NT_PART_LEFT), from, 1 - outside);
	in_volumes = MIN(in_volumes, from->held);
	table_drop(sample->tracks, from);
	return in_volumes;
}

static struct nt_track *track_edit(const struct sample *sample, uint64_t owner, enum part part)
{
	const struct nt_track *track = table_find(
		sample->tracks,
		track_key(owner, sample->gauge, owner ? (enum nt_part)part : NT_PART_UNATTRIBUTED));

	return track ? table_edit(track) : NULL;
}

static void handover_take(const struct sample *sample, const struct handover *handover)
{
	struct nt_track *from = track_edit(sample, handover->from, handover->from_part);
	struct nt_track *to =
		handover->to ? track_edit(sample, handover->to, handover->to_part) : NULL;

	if (!from || from == to)
		return;
	handover_apply(from, to, &handover->deleted);
	/* A holder that had nothing else is gone, and its end must not free these files again. */
	if (table_take_mark(from))
		table_mark(from);
	else
		from->held = excess(from->held, (uint64_t)series_most_gained(&handover->deleted));
}

/*
 * What is in volumes and has no living owner. It loses what is deleted of that. It gains only as
 * writers end: `taken` with their past, and whatever they wrote after their last sample.
 */
static void left_sample(const struct sample *sample, struct snapshot *snapshot, uint64_t taken)
{
	const struct nt_track *known =
		table_find(sample->tracks, track_key(0, sample->gauge, NT_PART_LEFT));
	struct growth *growth = &snapshot->gauges[sample->gauge].left_growth;
	uint64_t held = 0;
	int64_t written = 0, change;
	bool any_ended = false;

	for (size_t i = 0; i < snapshot->transfer_count; i++)
		any_ended |= snapshot->transfers[i].in_volumes[sample->gauge] > 0;
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		held += volume_unowned(holder, sample->gauge);
		if (holder->volume)
			written += holder->holdings[sample->gauge].growth[PART_ELSEWHERE].gained;
	}
	change = (int64_t)(held - taken - (known ? known->held : 0));
	growth->gained = any_ended ? MAX(MIN(change, written), 0) : MIN(change, 0);
	track_sample(sample, NULL, NT_PART_LEFT, held, growth);
}

/* The track that wants these birth times, or NULL. */
static struct nt_track *births_track(struct table *tracks, const struct births *births)
{
	for (enum nt_part part = NT_PART_OWN; part <= NT_PART_ELSEWHERE; part++) {
		const struct nt_track *found =
			table_find(tracks, track_key(births->holder, births->gauge, part));

		if (found && found->flags & NT_TRACK_UNDATED)
			return table_edit(found);
	}
	return NULL;
}

/* Those of all pods come at once. A volume's may come much later. */
static void births_take(struct table *tracks, const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->births_count; i++) {
		const struct births *births = &snapshot->births[i];
		struct nt_track *track = births_track(tracks, births);

		if (!track)
			continue;
		series_merge(&track->series, &births->series);
		track->guess.gain += llround(
			series_gain(&births->series, births->series.at_ms, SERIES_REACH_MS));
		track->guess.expires_ms = track->guess.until_ms + SERIES_REACH_MS / 4;
	}
	for (size_t i = 0; i < snapshot->births_count; i++) {
		struct nt_track *track = births_track(tracks, &snapshot->births[i]);

		if (track)
			track->flags ^= NT_TRACK_UNDATED;
	}
	if (!snapshot->dated)
		return;
	TABLE_EACH(struct nt_track, track, tracks)
		if (track->flags & NT_TRACK_UNDATED && !(track->flags & NT_TRACK_VOLUME))
			((struct nt_track *)table_edit(track))->flags ^= NT_TRACK_UNDATED;
}

/* Without its ended pods, a workload whose pods replace each other would seem to climb. */
static void track_end(const struct sample *sample, const struct nt_track *track)
{
	if (track->part == NT_PART_OWN && track->workload &&
	    !(track->flags & (NT_TRACK_EVICTED | NT_TRACK_OBSERVED))) {
		struct nt_track *ended = track_get(sample, track->workload, NT_PART_ENDED);

		ended->flags |= track->flags & NT_TRACK_CAPPED;
		series_merge(&ended->series, &track->series);
		series_add(&ended->series, -(int64_t)track->held, sample->since_ms, sample->now_ms);
	}
	table_drop(sample->tracks, track);
}

/* Drops the tracks of holders that are gone, and the past of workloads that have no pod left. */
static void tracks_sweep(const struct sample *sample)
{
	struct table *tracks = sample->tracks;
	bool any_ended = false;

	TABLE_EACH(struct nt_track, track, tracks) {
		if (track->gauge != sample->gauge || track->part == NT_PART_ENDED ||
		    track->part == NT_PART_BOUND || table_take_mark(track))
			continue;
		any_ended |= track->part == NT_PART_OWN;
		track_end(sample, track);
	}
	if (!any_ended)
		return;
	TABLE_EACH(struct nt_track, track, tracks) {
		const struct nt_track *ended = table_find(
			tracks, track_key(track->workload, sample->gauge, NT_PART_ENDED));

		if (ended && track->gauge == sample->gauge && track->part == NT_PART_OWN)
			table_mark(ended);
	}
	TABLE_EACH(struct nt_track, track, tracks)
		if (track->gauge == sample->gauge && track->part == NT_PART_ENDED &&
		    !table_take_mark(track))
			table_drop(tracks, track);
}

static void tracks_flag(struct record *record, uint64_t holder_key, enum gauge_id gauge,
			uint8_t flag, bool set)
{
	for (enum nt_part part = NT_PART_OWN; part <= NT_PART_ELSEWHERE; part++) {
		const struct nt_track *track = table_find(&record->tables[RECORD_TRACKS],
							  track_key(holder_key, gauge, part));

		if (track && !(track->flags & flag) == set)
			((struct nt_track *)table_edit(track))->flags ^= flag;
	}
}

static void capped_tracks_flag(struct record *record, enum gauge_id id)
{
	FOR_EACH_BOUND(bound, record) {
		if (bound->gauge != id || bound->kind == NT_BOUND_QUOTA || !bound_is_active(bound))
			continue;
		if (bound->kind != NT_BOUND_WORKLOAD)
			tracks_flag(record, bound->owner, id, NT_TRACK_CAPPED, true);
		if (bound->volume)
			tracks_flag(record, bound->volume, id, NT_TRACK_CAPPED, true);
	}
}

static void leap_sample(const struct sample *sample, const struct gauge *gauge)
{
	const struct growth before = {
		.track = table_find(sample->tracks, track_key(0, sample->gauge, NT_PART_USED))
	};

	leap_watch_use(sample->leaps,
		       (struct leap_gain){ growth_series(&before), gauge->used_growth.gained,
					   sample->since_ms, sample->now_ms });
}

static void gauge_observe(struct record *record, enum gauge_id id, struct snapshot *snapshot)
{
	struct nt_gauge *kept = table_get(&record->tables[RECORD_GAUGES], id);
	struct table *tracks = &record->tables[RECORD_TRACKS];
	struct gauge *gauge = &snapshot->gauges[id];
	struct sample sample;
	uint64_t left = 0;

	if (kept->sampled_ms && (gauge->counts_anew || !gauge->present)) {
		TABLE_EACH(struct nt_track, track, tracks)
			if (track->gauge == id)
				table_drop(tracks, track);
		kept->sampled_ms = 0;
		record->watching[id] = false;
	}
	kept->version = NT_RECORD_VERSION;
	if (!gauge->present)
		return;

	sample = (struct sample){ tracks,
				  id,
				  MIN(kept->sampled_ms, snapshot->now_ms),
				  snapshot->now_ms,
				  record->watching[id],
				  NULL };
	if (sample.watched && gauge_resource(id) == FS_BYTES)
		sample.leaps = &record->leaps[id];
	for (size_t i = 0; i < snapshot->transfer_count && sample.watched; i++) {
		bounds_note_transfer(record, id, &snapshot->transfers[i]);
		left += transfer_take(&sample, &snapshot->transfers[i]);
	}
	left_sample(&sample, snapshot, left);
	if (sample.leaps)
		leap_sample(&sample, gauge);
	track_sample(&sample, NULL, NT_PART_USED, gauge_used(gauge), &gauge->used_growth);
	track_sample(&sample, NULL, NT_PART_UNATTRIBUTED, gauge->unattributed,
		     &gauge->unattributed_growth);
	for (size_t i = 0; i < snapshot->holder_count; i++)
		holder_sample(&sample, &snapshot->holders[i]);
	gauge->leaps = record->leaps[id].found;
	for (size_t i = 0; i < snapshot->handover_count; i++)
		if (snapshot->handovers[i].gauge == id)
			handover_take(&sample, &snapshot->handovers[i]);
	capped_tracks_flag(record, id);
	tracks_sweep(&sample);
	bounds_observe(record, snapshot, id, sample.since_ms);
	kept->sampled_ms = snapshot->now_ms;
	record->watching[id] = true;
}

void record_observe(struct record *record, struct snapshot *snapshot)
{
	births_take(&record->tables[RECORD_TRACKS], snapshot);
	for (enum gauge_id id = 0; id < GAUGES; id++)
		gauge_observe(record, id, snapshot);
}

bool guess_is_open(const struct nt_guess *guess, uint64_t now_ms)
{
	return guess->gain > 0 && now_ms < guess->expires_ms;
}

bool record_needs_created(const struct record *record, uint64_t now_ms)
{
	TABLE_EACH(struct nt_track, track, &record->tables[RECORD_TRACKS])
		if (gauge_resource(track->gauge) == FS_INODES && track_is_guessing(track, now_ms) &&
		    !(track->flags & NT_TRACK_VOLUME) && track->part != NT_PART_LEFT)
			return true;
	return !record->watching[NODE_INODES];
}

const struct nt_track *record_ended(const struct record *record, uint64_t workload,
				    enum gauge_id gauge)
{
	return table_find(&record->tables[RECORD_TRACKS],
			  track_key(workload, gauge, NT_PART_ENDED));
}

void record_note_eviction(struct record *record, uint64_t holder_key)
{
	for (enum gauge_id gauge = 0; gauge < GAUGES; gauge++)
		tracks_flag(record, holder_key, gauge, NT_TRACK_EVICTED, true);
}

const struct nt_observed *record_observed(const struct record *record, uint64_t holder_key,
					  enum gauge_id gauge)
{
	const struct nt_track *track = table_find(&record->tables[RECORD_TRACKS],
						  track_key(holder_key, gauge, NT_PART_OBSERVED));

	return track ? &track->observed : NULL;
}

void record_note_observed(struct record *record, uint64_t holder_key, enum gauge_id gauge,
			  const struct nt_observed *observed)
{
	const struct sample sample = { &record->tables[RECORD_TRACKS], .gauge = gauge };
	const struct nt_observed *kept = record_observed(record, holder_key, gauge);

	if (!kept || kept->trigger != observed->trigger)
		track_get(&sample, holder_key, NT_PART_OBSERVED)->observed = *observed;
	tracks_flag(record, holder_key, gauge, NT_TRACK_OBSERVED, true);
}

void record_forget_observed(struct record *record, uint64_t holder_key)
{
	struct table *tracks = &record->tables[RECORD_TRACKS];

	for (enum gauge_id gauge = 0; gauge < GAUGES; gauge++) {
		const void *row =
			table_find(tracks, track_key(holder_key, gauge, NT_PART_OBSERVED));

		if (row)
			table_drop(tracks, row);
		tracks_flag(record, holder_key, gauge, NT_TRACK_OBSERVED, false);
	}
}

const struct nt_series *growth_series(const struct growth *growth)
{
	static const struct nt_series empty;

	return growth->track ? &growth->track->series : &empty;
}

struct trend growth_trend(const struct growth *growth, uint64_t now_ms)
{
	const struct nt_series *series = growth_series(growth);

	return (struct trend){ .growth = llround(series_gain(series, now_ms, 300000)),
			       .rate = llround(series_gain(series, now_ms, 1000)) };
}
