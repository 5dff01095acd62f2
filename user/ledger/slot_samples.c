#include "ledger/slot_samples.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/sample_maps.h"

#define YOUNG_MS  10000 /* a file that is freed sooner was a temporary one */
#define REHOME_MS 60000
#define OLDEST_MS (35 * 86400000ULL) /* longer than the record remembers */

static uint32_t level_of(const struct maps *maps, uint32_t slot, enum gauge_id id)
{
	return slot_net(
		&(struct owner_slot){ .counts = &maps->owners[slot], .bytes = &maps->bytes[slot] },
		id);
}

static int64_t held_by(const struct maps *maps, uint32_t slot, enum gauge_id id)
{
	return gauge_resource(id) == FS_BYTES ? maps->bytes[slot].kib[gauge_role(id)]
					      : maps->owners[slot].inodes_live[gauge_role(id)];
}

static bool is_directory(const struct maps *maps, uint32_t slot)
{
	return slot && maps->owners[slot].cgroup_id == NT_OWNER_DIRECTORY;
}

static struct slot_sample_set *set_get(struct slot_samples *samples, uint32_t slot,
				       enum gauge_id id)
{
	const struct maps *maps = samples->maps;
	uint32_t key = slot * GAUGES + id;
	struct slot_sample_set *set;

	HASH_FIND(hh, samples->table, &key, sizeof(key), set);
	if (set)
		return set;
	set = xcalloc(1, sizeof(*set));
	*set = (struct slot_sample_set){ .key = key,
					 .slot = slot,
					 .gauge = id,
					 .cgroup_id = maps->owners[slot].cgroup_id,
					 .level = level_of(maps, slot, id),
					 .held = held_by(maps, slot, id),
					 .is_new = true };
	HASH_ADD(hh, samples->table, key, sizeof(key), set);
	return set;
}

/* Takes NULL. */
static void sample_drop(struct slot_samples *samples, struct file_sample *sample)
{
	if (sample && sample->serial) {
		bpf_map_delete_elem(samples->maps->fd[MAP_KEPT_SAMPLES], &sample->serial);
		samples->rows--;
	}
	free(sample);
}

static void set_add(struct slot_samples *samples, struct slot_sample_set *set,
		    struct file_sample *sample, uint64_t now_ms)
{
	sample_drop(samples, sample_set_add(&set->set, sample, now_ms));
	set->changed = ++samples->changes;
}

static struct file_sample *set_remove(struct slot_samples *samples, struct slot_sample_set *set,
				      size_t index)
{
	set->changed = ++samples->changes;
	return sample_set_remove(&set->set, index);
}

/* A sample for which there is no room is only forgotten at a restart. */
static void set_store(struct slot_samples *samples, const struct slot_sample_set *set)
{
	for (size_t i = 0; i < set->set.count; i++) {
		struct file_sample *sample = set->set.items[i];
		uint64_t serial = sample->serial ?: samples->last_serial + 1;
		struct nt_kept_sample row;

		if (sample->stored || sample->doubtful)
			continue;
		row = (struct nt_kept_sample){ NT_SAMPLES_VERSION,    (uint16_t)set->slot,
					       (uint8_t)set->gauge,   sample->mixed,
					       sample->inherited,     sample->ino,
					       sample->dir_ino,	      sample->stamp,
					       sample->cgroup_id,     sample->weight,
					       sample->from_ms,	      sample->to_ms,
					       .level = sample->level };
		memcpy(row.command, sample->command, sizeof(row.command));
		snprintf(row.path, sizeof(row.path), "%s", sample->path);
		sample->stored = true;
		if (bpf_map_update_elem(samples->maps->fd[MAP_KEPT_SAMPLES], &serial, &row,
					BPF_ANY) == 0 &&
		    !sample->serial) {
			sample->serial = ++samples->last_serial;
			samples->rows++;
		}
	}
}

static void row_load(const void *key, const void *value, void *context)
{
	const struct nt_kept_sample *row = value;
	struct slot_samples *samples = context;
	AUTO(free_memory) char *path = xstrndup(row->path, sizeof(row->path) - 1);
	struct file_sample sample = { row->ino,
				      row->dir_ino,
				      row->stamp,
				      row->cgroup_id,
				      .weight = row->weight,
				      .from_ms = row->from_ms,
				      .to_ms = row->to_ms,
				      .level = row->level,
				      .mixed = row->mixed,
				      .inherited = row->inherited,
				      .serial = *(const uint64_t *)key,
				      .stored = true };

	if (row->version != NT_SAMPLES_VERSION || row->gauge >= GAUGES || !row->weight ||
	    row->from_ms >= row->to_ms) {
		bpf_map_delete_elem(samples->maps->fd[MAP_KEPT_SAMPLES], key);
		return;
	}
	memcpy(sample.command, row->command, sizeof(sample.command) - 1);
	samples->last_serial = MAX(samples->last_serial, sample.serial);
	samples->rows++;
	set_add(samples, set_get(samples, row->slot, row->gauge), file_sample_new(&sample, path),
		samples->read_ms);
}

void slot_samples_open(struct slot_samples *samples, uint64_t now_ms)
{
	samples->read_ms = now_ms;
	map_each(samples->maps->fd[MAP_KEPT_SAMPLES], row_load, samples);
	samples->unreviewed = true;
}

static void set_free(struct slot_samples *samples, struct slot_sample_set *set)
{
	HASH_DEL(samples->table, set);
	while (set->set.count)
		free(sample_set_remove(&set->set, 0));
	free(set);
}

void slot_samples_close(struct slot_samples *samples)
{
	while (samples->table) {
		set_store(samples, samples->table);
		set_free(samples, samples->table);
	}
}

/* A directory that takes another's entry only makes that forget. */
static struct turnover *turnover_of(struct slot_samples *samples, enum gauge_id id, uint64_t dir,
				    uint64_t now_ms)
{
	struct turnover *turnover =
		&samples->turnovers[gauge_resource(id)]
				   [dir * UINT64_C(0x9e3779b97f4a7c15) >> (64 - TURNOVER_BITS)];
	double kept = turnover->dir == dir && dir
			      ? (double)excess(YOUNG_MS, excess(now_ms, turnover->ms)) / YOUNG_MS
			      : 0;

	*turnover = (struct turnover){ dir, now_ms, turnover->made * kept, turnover->freed * kept };
	return turnover;
}

/*
 * The slot that a file counts for, or 0. A walk gives a directory to its pod ahead of the files in
 * it. Bytes may count for a `writer` that did not make the file.
 */
static uint32_t home_of(const struct slot_samples *samples, enum gauge_id id,
			const struct file_sample *sample, uint32_t writer)
{
	const struct maps *maps = samples->maps;
	uint32_t slot = call_owner_of(maps, gauge_role(id), sample->dir_ino);
	const struct owner_slot *bound;

	if (!is_directory(maps, slot))
		slot = gauge_resource(id) == FS_BYTES &&
				       call_size_of(maps, gauge_role(id), sample->ino, writer)
			       ? writer
			       : call_owner_of(maps, gauge_role(id), sample->ino);
	bound = slot_find(samples->slots, slot);
	return bound && bound->account && bound->account->kind == HOLDER_IMAGES ? 0 : slot;
}

/* As when its cgroup was removed before the sample was read. That is no gain of the heir's. */
static bool has_moved(const struct maps *maps, const struct nt_sample *taken, uint32_t slot)
{
	if (is_directory(maps, slot))
		return false;
	return taken->of_bytes ? slot != taken->slot
			       : maps->owners[slot].cgroup_id != taken->cgroup_id;
}

static void sample_take(struct slot_samples *samples, const struct nt_sample *taken,
			uint64_t now_ms)
{
	enum gauge_id id = gauge_of(taken->of_bytes ? FS_BYTES : FS_INODES, taken->fs);
	uint64_t dir = taken->dir + taken->dir_ino; /* either alone is soon used again */
	struct turnover *turnover = turnover_of(samples, id, dir, now_ms);
	uint64_t first_ms = taken->first_ns / 1000000;
	struct file_sample sample = {
		taken->ino,
		.stamp = taken->stamp,
		.cgroup_id = taken->cgroup_id,
		.weight = taken->weight,
		.to_ms = now_ms,
		.dir = dir,
		.doubtful = turnover->freed > 0 && turnover->freed * 2 >= turnover->made,
	};
	AUTO(free_memory) char *path = NULL;
	struct slot_sample_set *set;
	uint32_t slot;

	turnover->made += (double)taken->weight;
	if (!sample_maps_is_live(samples->maps, taken)) {
		turnover->freed += (double)taken->weight;
		return;
	}
	path = sample_maps_locate(samples->maps, taken, &sample.dir_ino);
	slot = path ? home_of(samples, id, &sample, taken->slot % NT_OWNERS) : 0;
	if (!slot)
		return;
	set = set_get(samples, slot, id);
	memcpy(sample.command, taken->command, sizeof(sample.command) - 1);
	/* Those of one reading share their start, unless no agent was running. */
	sample.from_ms =
		MIN(samples->rehomed_ms ? now_ms : first_ms, MIN(samples->read_ms, now_ms - 1));
	sample.level = set->level;
	sample.inherited = set->is_new || has_moved(samples->maps, taken, slot);
	set_add(samples, set, file_sample_new(&sample, path), now_ms);
}

/* Files pass from a cgroup to its heir, or to a directory that was found late, or repaired. */
static void set_rehome(struct slot_samples *samples, struct slot_sample_set *set, uint64_t now_ms)
{
	for (size_t i = set->set.count; i--;) {
		uint32_t slot = home_of(samples, set->gauge, set->set.items[i], set->slot);
		struct file_sample *sample;

		if (slot == set->slot)
			continue;
		sample = set_remove(samples, set, i);
		sample->inherited = true;
		sample->stored = false;
		if (slot)
			set_add(samples, set_get(samples, slot, set->gauge), sample, now_ms);
		else
			sample_drop(samples, sample);
	}
}

static void set_follow_slot(struct slot_samples *samples, struct slot_sample_set *set, bool rehome,
			    uint64_t now_ms)
{
	const struct maps *maps = samples->maps;
	uint64_t cgroup_id = maps->owners[set->slot].cgroup_id;
	uint32_t level = level_of(maps, set->slot, set->gauge);
	int64_t held = held_by(maps, set->slot, set->gauge);

	if (level != set->level) {
		set->changed = ++samples->changes;
		samples->unreviewed = true;
	}
	if (rehome || cgroup_id != set->cgroup_id ||
	    (held < set->held && (!held || !is_directory(maps, set->slot))))
		set_rehome(samples, set, now_ms);
	set->cgroup_id = cgroup_id;
	set->level = level;
	set->held = held;
	set->is_new = false;
}

static void set_review(struct slot_samples *samples, struct slot_sample_set *set,
		       struct sampled_files *files, uint64_t now_ms)
{
	for (size_t i = set->set.count; i--;) {
		struct file_sample *sample = set->set.items[i];
		bool is_young = now_ms < sample->to_ms + YOUNG_MS;

		if (now_ms > sample->to_ms + OLDEST_MS ||
		    !sampled_files_keep(files, gauge_role(set->gauge), sample->ino,
					sample->stamp)) {
			if (is_young)
				turnover_of(samples, set->gauge, sample->dir, now_ms)->freed +=
					(double)sample->weight;
			sample_drop(samples, set_remove(samples, set, i));
		} else if (sample->doubtful) {
			sample->doubtful = is_young;
			set->changed = ++samples->changes;
			samples->unreviewed = true;
		}
	}
	set_store(samples, set);
}

static void review(struct slot_samples *samples, uint64_t now_ms)
{
	struct slot_sample_set *set, *next;
	struct sampled_files files;

	if (sampled_files_read(samples->maps, &files) < 0)
		return;
	samples->reviewed_ms = now_ms;
	samples->unreviewed = false;
	samples->sampled_files = files.count;
	HASH_ITER(hh, samples->table, set, next) {
		set_review(samples, set, &files, now_ms);
		if (!set->set.count && !set->held)
			set_free(samples, set);
	}
	/* A newer one may belong to a sample that has yet to be read. */
	sampled_files_prune(samples->maps, &files, excess(clock_now_ms(), BEAT_MS));
}

void slot_samples_read(struct slot_samples *samples, uint64_t now_ms)
{
	bool rehome = !samples->rehomed_ms || now_ms >= samples->rehomed_ms + REHOME_MS;
	size_t count;
	AUTO(free_memory) struct nt_sample *taken = sample_maps_drain(samples->maps, &count);

	for (size_t i = 0; i < count; i++)
		sample_take(samples, &taken[i], now_ms);
	for (struct slot_sample_set *set = samples->table; set; set = set->hh.next)
		set_follow_slot(samples, set, rehome, now_ms);
	samples->unreviewed |= count || rehome;
	if (samples->unreviewed && now_ms >= beat_after(samples->reviewed_ms))
		review(samples, now_ms);
	if (rehome)
		samples->rehomed_ms = now_ms;
	samples->read_ms = now_ms;
}

void slot_samples_forget_filesystem(struct slot_samples *samples, enum fs_role fs)
{
	for (struct slot_sample_set *set = samples->table; set; set = set->hh.next)
		while (gauge_role(set->gauge) == fs && set->set.count)
			sample_drop(samples, set_remove(samples, set, 0));
}

uint64_t slot_samples_bytes(const struct slot_samples *samples)
{
	const int *fd = samples->maps->fd;

	return map_memory_bytes(fd[MAP_KEPT_SAMPLES], samples->rows) -
	       map_memory_bytes(fd[MAP_KEPT_SAMPLES], 0) +
	       map_memory_bytes(fd[MAP_SAMPLED], samples->sampled_files) -
	       map_memory_bytes(fd[MAP_SAMPLED], 0);
}
