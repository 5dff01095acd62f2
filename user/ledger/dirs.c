#include "ledger/dirs.h"

#include <bpf/bpf.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/layer_paths.h"
#include "host/paths.h"
#include "host/pod_dirs.h"
#include "ledger/adopt_job.h"
#include "ledger/walk_job.h"

/* Evictions wait for every first pass, but only so long for the repeats of a busy tree. */
#define SETTLE_WAIT_MS 5000

_Static_assert(LOCATION_LAYER == 0 && LOCATION_EMPTYDIR == 1 && LOCATION_LOGS == 2 &&
		       LOCATION_OTHER == 3,
	       "nt_dirs stores these numbers");

static struct owned_dir *dir_find(const struct dirs *dirs, uint32_t slot)
{
	struct owned_dir *dir;

	HASH_FIND(hh, dirs->table, &slot, sizeof(slot), dir);
	return dir;
}

static void dir_set_phase(struct dirs *dirs, struct owned_dir *dir, enum dir_phase phase)
{
	dir->phase = phase;
	if (phase >= DIR_SETTLED || dir->is_pending)
		return;
	DL_APPEND(dirs->pending, dir);
	dir->is_pending = true;
}

static void dir_stop_pending(struct dirs *dirs, struct owned_dir *dir)
{
	if (dir->is_pending)
		DL_DELETE(dirs->pending, dir);
	dir->is_pending = false;
}

static struct owned_dir *dir_add(struct dirs *dirs, uint32_t slot, const struct nt_dir *entry,
				 enum dir_phase phase, bool fresh)
{
	struct owned_dir *dir = xcalloc(1, sizeof(*dir));

	*dir = (struct owned_dir){ .slot.is_dir = true,
				   .path = xstrdup(entry->path),
				   .root_ino = entry->root_ino,
				   .fs = entry->fs,
				   .location = entry->location };
	dir_set_phase(dirs, dir, phase);
	if (dir->location == LOCATION_EMPTYDIR &&
	    !strstr(dir->path, "/" EMPTY_DIRS_PARENT "/" EMPTY_DIRS_NAME "/"))
		DL_APPEND2(dirs->of_volumes, dir, prev_alike, next_alike);
	if (dir->location == LOCATION_LAYER)
		DL_APPEND2(dirs->of_layers, dir, prev_alike, next_alike);
	account_assign(&dir->slot.account, account_get(dirs->accounts, HOLDER_POD, entry->pod_uid));
	slot_bind(dirs->slots, &dir->slot, slot, fresh);
	HASH_ADD(hh, dirs->table, slot.index, sizeof(slot), dir);
	return dir;
}

static void dir_free(struct dirs *dirs, struct owned_dir *dir)
{
	HASH_DEL(dirs->table, dir);
	dir_stop_pending(dirs, dir);
	if (dir->location == LOCATION_LAYER)
		DL_DELETE2(dirs->of_layers, dir, prev_alike, next_alike);
	else if (dir->prev_alike)
		DL_DELETE2(dirs->of_volumes, dir, prev_alike, next_alike);
	slot_bind(dirs->slots, &dir->slot, 0, false);
	account_assign(&dir->slot.account, NULL);
	job_free(&dir->walk);
	free(dir->path);
	free(dir);
}

static void dir_release(struct dirs *dirs, struct owned_dir *dir)
{
	call_release_directory(dirs->maps, dir->slot.index);
	dir_free(dirs, dir);
}

static struct nt_dir dir_entry(const struct owned_dir *dir)
{
	struct nt_dir entry = { .root_ino = dir->root_ino,
				.fs = dir->fs,
				.location = dir->location };

	if (dir->phase == DIR_SETTLED)
		entry.state = NT_DIR_WALKED;
	if (dir->phase == DIR_SUPERSEDED)
		entry.state = NT_DIR_SUPERSEDED;
	snprintf(entry.pod_uid, sizeof(entry.pod_uid), "%s", dir->slot.account->id);
	snprintf(entry.path, sizeof(entry.path), "%s", dir->path);
	return entry;
}

static void dir_enter_phase(struct dirs *dirs, struct owned_dir *dir, enum dir_phase phase)
{
	struct nt_dir entry;

	dir_set_phase(dirs, dir, phase);
	entry = dir_entry(dir);
	bpf_map_update_elem(dirs->maps->fd[MAP_DIRS], &dir->slot.index, &entry, BPF_ANY);
}

bool dir_is_volume(const struct owned_dir *dir)
{
	return dir->location == LOCATION_EMPTYDIR && dir->prev_alike && !dir->slot.disowned;
}

static void load_entry(const void *key, const void *value, void *context)
{
	static const enum dir_phase phases[] = {
		[NT_DIR_UNWALKED] = DIR_NEW,
		[NT_DIR_WALKED] = DIR_SETTLED,
		[NT_DIR_SUPERSEDED] = DIR_SUPERSEDED,
	};
	struct nt_dir entry = *(const struct nt_dir *)value;
	uint32_t slot = *(const uint32_t *)key;
	struct dirs *dirs = context;
	struct owned_dir *dir;

	entry.pod_uid[sizeof(entry.pod_uid) - 1] = entry.path[sizeof(entry.path) - 1] = '\0';
	if (slot >= NT_OWNERS || entry.fs >= FS_ROLES || entry.location >= LOCATION_ELSEWHERE ||
	    entry.state >= ARRAY_SIZE(phases) || claims_is_image_entry(&entry))
		return;
	dir = dir_add(dirs, slot, &entry, phases[entry.state], false);
	/*
	 * A superseded volume was given up, and must not count for its pod. If a repair superseded
	 * it instead, the pod's count is only too low until the walk has ended.
	 */
	dir->slot.disowned =
		dir->phase == DIR_SUPERSEDED && (dir_is_volume(dir) || !*entry.pod_uid);
}

int dirs_load(struct dirs *dirs, bool unsized)
{
	int r = map_each(dirs->maps->fd[MAP_DIRS], load_entry, dirs);

	for (struct owned_dir *dir = dirs->table; dir && unsized; dir = dir->hh.next)
		if (dir->phase == DIR_SETTLED)
			dir_enter_phase(dirs, dir, DIR_NEW);
	/* An agent that was killed may have taken a slot and not yet said what for. */
	for (uint32_t slot = 1; r == 0 && slot < NT_OWNERS; slot++) {
		struct nt_dir entry;

		if (dirs->maps->owners[slot].cgroup_id != NT_OWNER_DIRECTORY ||
		    dir_find(dirs, slot))
			continue;
		if (bpf_map_lookup_elem(dirs->maps->fd[MAP_DIRS], &slot, &entry) < 0 ||
		    !claims_is_image_entry(&entry))
			call_release_directory(dirs->maps, slot);
	}
	return r;
}

void dirs_discard(struct dirs *dirs, uint32_t slot, const struct nt_dir *entry)
{
	struct nt_dir unowned = *entry;
	struct owned_dir *dir;

	*unowned.pod_uid = '\0';
	dir = dir_add(dirs, slot, &unowned, DIR_SUPERSEDED, false);
	dir->slot.disowned = true;
	dir_enter_phase(dirs, dir, DIR_SUPERSEDED);
}

char *dirs_layers_dir(const struct dirs *dirs)
{
	const struct owned_dir *found = NULL;

	for (const struct owned_dir *dir = dirs->table; dir; dir = dir->hh.next) {
		if (dir->location == LOCATION_LAYER && !layer_paths_is_volume(dir->path, NULL) &&
		    (!found || dir->fs == FS_IMAGE))
			found = dir;
	}
	return found ? path_parent(found->path) : NULL;
}

bool dirs_collect(struct dirs *dirs)
{
	size_t count;
	AUTO(free_memory) struct claimed *made = claims_take(dirs->claims, FOR_PODS, &count);

	for (size_t i = 0; i < count; i++) {
		const struct claimed *claimed = &made[i];
		struct owned_dir *dir = dir_find(dirs, claimed->slot);

		if (claimed->is_new) {
			dir = dir_add(dirs, claimed->slot, &claimed->entry, DIR_NEW, true);
			dir->recent = claimed->recent;
			dir->repairing = claimed->repairing;
		} else if (dir && dir->root_ino == claimed->entry.root_ino) {
			account_assign(&dir->slot.account, account_get(dirs->accounts, HOLDER_POD,
								       claimed->entry.pod_uid));
			dir_enter_phase(dirs, dir, dir->phase);
		}
	}
	return count > 0;
}

static void dir_walk_again(struct dirs *dirs, struct owned_dir *dir, enum dir_rewalk rewalk)
{
	struct nt_dir entry = dir_entry(dir);

	dir->rewalk = REWALK_NONE;
	dir->recent = false;
	dir->repairing = true;
	if (rewalk == REWALK_FROM_NOTHING) {
		dir->walk = claims_replace_job(dirs->claims, dir->slot.index, &entry);
		dir_set_phase(dirs, dir, DIR_REPLACING);
		worker_submit(dirs->walker, dir->walk);
	} else {
		dir_enter_phase(dirs, dir, DIR_NEW);
	}
}

void dirs_walk_again(struct dirs *dirs, bool from_nothing)
{
	enum dir_rewalk rewalk = from_nothing ? REWALK_FROM_NOTHING : REWALK_ADDING;

	for (struct owned_dir *dir = dirs->table; dir; dir = dir->hh.next) {
		if (dir->phase == DIR_SETTLED)
			dir_walk_again(dirs, dir, rewalk);
		else if (dir->recent && dir->phase < DIR_SETTLED)
			dir->rewalk = rewalk;
	}
}

bool dir_is_walking(const struct owned_dir *dir)
{
	return !dir->repairing &&
	       (dir->phase == DIR_NEW || (dir->walk && !walk_job_has_passed(dir->walk)));
}

void dirs_start_walks(struct dirs *dirs)
{
	for (struct owned_dir *dir = dirs->pending; dir; dir = dir->next) {
		struct nt_dir entry;

		if (dir->phase != DIR_NEW)
			continue;
		entry = dir_entry(dir);
		dir->walk = walk_job_new(dirs->maps, dirs->host_fd, dir->slot.index, &entry,
					 dir->recent, &dirs->batched_bytes);
		dir->phase = DIR_WALKING;
		worker_submit(dirs->walker, dir->walk);
	}
}

static void dir_advance(struct dirs *dirs, struct owned_dir *dir, bool adopted)
{
	if (dir->phase == DIR_WALKING && job_done(dir->walk)) {
		job_free(&dir->walk);
		dir->phase = DIR_WALKED;
	} else if (dir->phase == DIR_REPLACING && job_done(dir->walk)) {
		job_free(&dir->walk);
		dirs_collect(dirs);
		dir_enter_phase(dirs, dir, DIR_SUPERSEDED);
	} else if (dir->phase == DIR_ADOPTING && adopted) {
		dir_enter_phase(dirs, dir, DIR_SETTLED);
	}
	if (dir->phase == DIR_SETTLED && dir->rewalk)
		dir_walk_again(dirs, dir, dir->rewalk);
}

/* After the walks, so that a file which was unlinked ahead of its walk is found here. */
static void start_adoption(struct dirs *dirs)
{
	struct worker_job *job = adopt_job_new(dirs->maps, dirs->cgroups_fd);
	bool recent = false, needed = false;
	struct owned_dir *dir;

	/* New pods go first, apart: only their processes are read, and the finds are growth. */
	for (dir = dirs->pending; dir; dir = dir->next)
		recent |= dir->phase == DIR_WALKED && dir->recent;
	for (dir = dirs->pending; dir; dir = dir->next) {
		const struct known_pod *pod;

		if (dir->phase != DIR_WALKED || dir->recent != recent)
			continue;
		pod = recent ? known_pod_find(dirs->pods, dir->slot.account->id) : NULL;
		for (size_t i = 0; pod && i < pod->cgroup_count; i++)
			adopt_job_limit_to(job, pod->cgroups[i].path);
		if (!recent || (pod && pod->cgroup_count)) {
			dir->phase = DIR_ADOPTING;
			needed = true;
		} else {
			dir_enter_phase(dirs, dir, DIR_SETTLED);
		}
	}
	if (needed) {
		dirs->adoption = job;
		worker_submit(dirs->walker, job);
	} else {
		job_free(&job);
	}
}

/* A directory stays an owner until it is empty, and then nothing can inherit from it. */
static bool dir_has_ended(struct owned_dir *dir, bool sweeping, uint64_t now_ms)
{
	if (dir->walk || slot_total(&dir->slot))
		dir->empty_ms = 0;
	else if (!dir->empty_ms)
		dir->empty_ms = now_ms;
	dir->slot.is_ending = dir->empty_ms != 0;
	/* A running sweep may have been told to empty this slot, so it must not be reused yet. */
	return dir->empty_ms && now_ms >= dir->empty_ms + QUARANTINE_MS &&
	       !(dir->phase == DIR_SUPERSEDED && sweeping);
}

static void release_ended(struct dirs *dirs, bool sweeping, uint64_t now_ms)
{
	struct owned_dir *dir, *next;

	HASH_ITER(hh, dirs->table, dir, next)
		if (dir_has_ended(dir, sweeping, now_ms))
			dir_release(dirs, dir);
	dirs->checked_ms = now_ms;
}

void dirs_tick(struct dirs *dirs, bool searching, bool sweeping, uint64_t now_ms)
{
	bool adopted = job_done(dirs->adoption);
	bool walked = false;
	struct owned_dir *dir, *next;

	if (adopted)
		job_free(&dirs->adoption);
	if (searching)
		dirs->first_pass_ms = now_ms;
	dirs->unsettled = false;
	dirs->old_unsettled = searching;
	if (now_ms >= beat_after(dirs->checked_ms))
		release_ended(dirs, sweeping, now_ms);
	for (dir = dirs->pending; dir; dir = next) {
		dir_advance(dirs, dir, adopted);
		next = dir->next; /* only now: a repair may have added one */
		if (dir->phase >= DIR_SETTLED) {
			dir_stop_pending(dirs, dir);
		} else {
			dirs->unsettled = true;
			walked |= dir->phase == DIR_WALKED;
			dirs->old_unsettled |= !dir->recent;
			if (!dir->recent && dir_is_walking(dir))
				dirs->first_pass_ms = now_ms;
		}
	}
	/* An adoption reads every process, so one does for all that is found at the start. */
	if (walked && !dirs->adoption && !(searching && !dirs->seeded))
		start_adoption(dirs);
	dirs->seeded |= !dirs->old_unsettled || now_ms >= dirs->first_pass_ms + SETTLE_WAIT_MS;
}

/*
 * Once its pod has left, a volume counts for it only while it is being emptied. If just its root
 * is left, or it grows again, it may be in use by the next pod.
 */
static bool volume_is_vacated(const struct dirs *dirs, struct owned_dir *dir)
{
	uint64_t live = slot_live(&dir->slot, dir->fs), fewest = dir->fewest;
	bool has_left =
		!known_pod_find(dirs->pods, dir->slot.account->id) && dir->phase == DIR_SETTLED;

	dir->fewest = has_left ? live : 0;
	return has_left && (live == 1 || (fewest && live > fewest));
}

void dirs_review_volumes(struct dirs *dirs)
{
	dirs_collect(dirs);
	for (struct owned_dir *dir = dirs->of_volumes; dir; dir = dir->next_alike) {
		if (!dir_is_volume(dir))
			continue;
		if (volume_is_vacated(dirs, dir) ||
		    pod_volumes_share(dirs->volumes, dir->slot.account, dir->path)) {
			job_free(&dir->walk);
			dir->rewalk = REWALK_NONE;
			dir->slot.disowned = true;
			dir_enter_phase(dirs, dir, DIR_SUPERSEDED);
		}
	}
}

void dirs_forget_filesystem(struct dirs *dirs, enum fs_role fs)
{
	struct owned_dir *dir, *next;

	dirs_collect(dirs);
	HASH_ITER(hh, dirs->table, dir, next) {
		if (dir->fs == fs)
			dir_release(dirs, dir);
	}
}

void dirs_close(struct dirs *dirs)
{
	if (dirs->claims)
		dirs_collect(dirs);
	job_free(&dirs->adoption);
	while (dirs->table)
		dir_free(dirs, dirs->table);
}

static void dir_report(const struct owned_dir *dir, enum gauge_id id, struct snapshot *snapshot)
{
	uint64_t amount = slot_report(&dir->slot, id, dir->location, snapshot);
	struct holder *holder = dir->slot.account->holder;
	struct holding *holding;

	if (!amount)
		return;
	holder->walking |= dir_is_walking(dir);
	holding = &holder->holdings[id];
	if (amount > holding->largest_dir_amount) {
		holding->largest_dir = dir->path;
		holding->largest_dir_amount = amount;
		holding->largest_dir_location = dir->location;
	}
}

void dirs_report(const struct dirs *dirs, struct snapshot *snapshot)
{
	snapshot->seeded = dirs->seeded;
	for (const struct owned_dir *dir = dirs->table; dir; dir = dir->hh.next)
		for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
			dir_report(dir, gauge_of(resource, dir->fs), snapshot);
}
