#include "growth/bounds.h"

#include "abi/cap_rows.h"
#include "base/util.h"

_Static_assert(sizeof(struct nt_bound) <= sizeof(struct nt_series), "a track keeps its layout");

uint64_t bound_key(uint64_t owner, enum gauge_id gauge, unsigned part)
{
	return track_key(owner << 2 | part, gauge, NT_PART_BOUND);
}

const struct nt_bound *bound_find(const struct record *record, uint64_t owner, enum gauge_id gauge,
				  unsigned part)
{
	return record->has_no_bounds
		       ? NULL
		       : table_find(&record->tables[RECORD_TRACKS], bound_key(owner, gauge, part));
}

void bound_put(struct record *record, const struct nt_bound *bound)
{
	const struct nt_bound *kept = bound_find(record, bound->owner, bound->gauge, bound->part);
	struct nt_track *track;

	// NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): at worst it is written again
	if (kept && memcmp(kept, bound, sizeof(*kept)) == 0)
		return;
	track = table_get(&record->tables[RECORD_TRACKS],
			  bound_key(bound->owner, bound->gauge, bound->part));
	memcpy(&track->bound, bound, sizeof(*bound));
	track->gauge = bound->gauge;
	track->part = NT_PART_BOUND;
	record->has_no_bounds = false;
}

void bound_drop(struct record *record, const struct nt_bound *bound)
{
	const struct nt_bound *kept = bound_find(record, bound->owner, bound->gauge, bound->part);

	if (kept)
		table_drop(&record->tables[RECORD_TRACKS], kept);
}

const struct nt_bound *bound_next(const struct record *record, const struct nt_bound *bound)
{
	const struct nt_track *track = (const void *)bound;

	if (record->has_no_bounds)
		return NULL;
	do
		track = table_next(&record->tables[RECORD_TRACKS], track);
	while (track && track->part != NT_PART_BOUND);
	return track ? &track->bound : NULL;
}

bool bounds_were_active(const struct record *record, enum gauge_id gauge)
{
	FOR_EACH_BOUND(bound, record)
		if (bound->gauge == gauge && bound->active)
			return true;
	return false;
}

/* Whichever gauge it is contained under, its room is in the inodes of that filesystem. */
static bool is_counted_on(const struct nt_bound *bound, enum gauge_id id)
{
	return bound->kind != NT_BOUND_QUOTA && id == gauge_of(FS_INODES, gauge_role(bound->gauge));
}

void bounds_note_transfer(struct record *record, enum gauge_id id, const struct transfer *transfer)
{
	const struct nt_track *from = table_find(&record->tables[RECORD_TRACKS],
						 track_key(transfer->from, id, NT_PART_ELSEWHERE));

	FOR_EACH_BOUND(bound, record) {
		struct nt_bound *ended;

		if (!from || !is_counted_on(bound, id) || bound->part != PART_ELSEWHERE ||
		    (bound->owner != transfer->from && bound->owner != from->workload))
			continue;
		ended = table_edit(bound);
		ended->has_ended = true;
		ended->heir = transfer->to;
		ended->left += excess(from->held, transfer->in_volumes[id]);
	}
}

static bool covers(const struct nt_bound *bound, const struct holder *holder, enum gauge_id id)
{
	const struct growth *growth = holder->holdings[id].growth;
	const struct nt_track *track = growth[bound->part].track ?: growth[PART_OWN].track;

	if (bound->kind != NT_BOUND_WORKLOAD)
		return holder->key == bound->owner;
	return track && track->workload == bound->owner;
}

/*
 * Notes the volume that it adds to, and returns its share of what was deleted there of the files of
 * ended writers. Who deleted them is not known, so the contained writers share the room.
 */
static int64_t volume_follow(const struct record *record, const struct snapshot *snapshot,
			     enum gauge_id id, const struct holder *volume, struct nt_bound *bound)
{
	int64_t gained = volume->holdings[id].growth[PART_ELSEWHERE].gained, fall = -gained;
	int64_t sharers = 0;
	bool writes = false;

	if (gained <= 0 && snapshot->gauges[id].left_growth.gained >= 0)
		return 0;
	for (size_t i = 0; i < volume->volume->writer_count; i++) {
		const struct volume_writer *writer = &volume->volume->writers[i];
		int64_t own = writer->holder->holdings[id].growth[PART_ELSEWHERE].gained;

		fall += writer->amount[id] || own < 0 ? own : 0;
		if (!covers(bound, writer->holder, id))
			continue;
		writes = true;
		if (writer->amount[id] && own > 0 && gained > own / 2)
			bound->volume = volume->key;
	}
	fall = MAX(MIN(fall, -snapshot->gauges[id].left_growth.gained), 0);
	if (!writes || !fall || bound->kind == NT_BOUND_WORKLOAD)
		return writes ? fall : 0;
	for (size_t i = 0; i < volume->volume->writer_count; i++)
		sharers += bound_is_contained(bound_find(record,
							 volume->volume->writers[i].holder->key,
							 bound->gauge, PART_ELSEWHERE));
	return fall / MAX(sharers, 1);
}

/*
 * A service that was restarted gets room for deleting its old files, which are its heir's now. And
 * one that ends between two samples has used its room unseen: that shows as the heir's gain.
 */
static void heir_follow(int64_t gained, struct nt_bound *bound)
{
	uint64_t freed = MIN((uint64_t)MAX(-gained, 0), bound->left);

	bound->left -= freed;
	bound->room += (int64_t)freed;
	if (gained > 0 && bound->room > 0)
		bound->room = MAX(bound->room - gained, 0);
}

/* While no agent ran, a cgroup's files may have passed to its parent, which frees none. */
static void holder_follow(const struct holding *holding, bool watched, struct nt_bound *bound)
{
	const struct growth *growth = &holding->growth[bound->part];
	uint64_t held = growth->track ? growth->track->held : 0;

	if (watched)
		bound->room -= growth->gained;
	else if (bound->kind == NT_BOUND_POD ||
		 (bound->kind == NT_BOUND_CGROUP && held > bound->held))
		bound->room -= (int64_t)(held - bound->held);
	if (bound->kind != NT_BOUND_WORKLOAD)
		bound->held = held;
}

static void bound_follow(const struct record *record, const struct snapshot *snapshot,
			 enum gauge_id id, struct nt_bound *bound)
{
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		if (holder->volume && bound->part == PART_ELSEWHERE)
			bound->room += volume_follow(record, snapshot, id, holder, bound);
		else if (holder->key == bound->heir)
			heir_follow(holder->holdings[id].growth[PART_ELSEWHERE].gained, bound);
		else if (covers(bound, holder, id))
			holder_follow(&holder->holdings[id], record->watching[id], bound);
	}
}

/*
 * A room is raised once, and again only if the caps have lapsed. On XFS a refused inode is counted
 * for some milliseconds, so raising it at every sample would let a retry loop creep up.
 */
void bounds_observe(struct record *record, const struct snapshot *snapshot, enum gauge_id id,
		    uint64_t since_ms)
{
	record->has_no_bounds = !bound_next(record, NULL);
	FOR_EACH_BOUND(bound, record) {
		struct nt_bound next = *bound;

		if (!is_counted_on(bound, id))
			continue;
		bound_follow(record, snapshot, id, &next);
		if (bound_is_active(bound) && snapshot->now_ms >= since_ms + NT_CAP_LEASE_MS) {
			next.settle_ms = snapshot->now_ms + BOUND_SETTLE_MS;
		} else if (next.settle_ms && snapshot->now_ms >= next.settle_ms) {
			next.room = MAX(next.room, 0);
			next.settle_ms = 0;
		}
		bound_put(record, &next);
	}
}
