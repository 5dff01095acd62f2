#include "ledger/host_volumes.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "ledger/plain_walk.h"

#define WALK_RETRY_MS 600000

/* Past this many, the smallest that no pod mounts are forgotten: each job may leave one behind. */
#define MOST_KEPT (NT_VOLUMES * 3 / 4)

struct host_volume *host_volume_find(const struct host_volumes *volumes, uint32_t slot)
{
	struct host_volume *volume;

	HASH_FIND(hh, volumes->table, &slot, sizeof(slot), volume);
	return volume;
}

static void volume_pin(const struct host_volumes *volumes, const struct host_volume *volume)
{
	bpf_map_update_elem(volumes->maps->fd[MAP_VOLUMES], &volume->slot.index, &volume->entry,
			    BPF_EXIST);
}

static void volume_free(struct host_volumes *volumes, struct host_volume *volume)
{
	HASH_DEL(volumes->table, volume);
	slot_bind(volumes->slots, &volume->slot, 0, false);
	account_assign(&volume->slot.account, NULL);
	free(volume);
}

void host_volumes_close(struct host_volumes *volumes)
{
	job_free(&volumes->walk);
	while (volumes->table)
		volume_free(volumes, volumes->table);
}

static void note_entry(const void *key, const void *value, void *context)
{
	struct host_volumes *volumes = context;
	uint32_t slot = *(const uint32_t *)key;
	struct nt_volume entry = *(const struct nt_volume *)value;
	AUTO(free_memory) char *id = NULL;
	struct host_volume *volume;

	if (host_volume_find(volumes, slot))
		return;
	/* A release that does not know these maps may have replaced the others. */
	if (slot >= NT_OWNERS || volumes->maps->owners[slot].cgroup_id != NT_OWNER_VOLUME ||
	    entry.fs >= FS_ROLES) {
		bpf_map_delete_elem(volumes->maps->fd[MAP_VOLUMES], key);
		return;
	}
	entry.path[sizeof(entry.path) - 1] = entry.claim[sizeof(entry.claim) - 1] = '\0';
	for (size_t i = 0; i < NT_VOLUME_WRITERS; i++)
		entry.writers[i][sizeof(entry.writers[i]) - 1] = '\0';
	id = xasprintf(VOLUME_ID_PREFIX "%s", entry.path);
	volume = xcalloc(1, sizeof(*volume));
	volume->entry = entry;
	account_assign(&volume->slot.account, account_get(volumes->accounts, HOLDER_VOLUME, id));
	slot_bind(volumes->slots, &volume->slot, slot, volumes->has_loaded);
	HASH_ADD(hh, volumes->table, slot.index, sizeof(slot), volume);
}

int host_volumes_open(struct host_volumes *volumes, bool unsized)
{
	const struct maps *maps = volumes->maps;
	int r = map_each(maps->fd[MAP_VOLUMES], note_entry, volumes);

	volumes->has_loaded = true;
	for (struct host_volume *volume = volumes->table; volume && unsized;
	     volume = volume->hh.next) {
		volume->entry.walked = false;
		volume_pin(volumes, volume);
	}
	for (uint32_t slot = 1; r == 0 && slot < NT_OWNERS; slot++) {
		uint32_t within = maps->within->volume[slot];

		/* An agent that was killed may have taken a slot and not yet said what for. */
		if (maps->owners[slot].cgroup_id == NT_OWNER_VOLUME &&
		    !host_volume_find(volumes, slot))
			call_release(maps, slot);
		else if (within && !host_volume_find(volumes, within))
			maps->within->volume[slot] = 0;
	}
	return r;
}

bool host_volumes_collect(struct host_volumes *volumes)
{
	unsigned made = __atomic_load_n(&volumes->claims->volumes_made, __ATOMIC_ACQUIRE);

	if (made == volumes->collected ||
	    map_each(volumes->maps->fd[MAP_VOLUMES], note_entry, volumes) < 0)
		return false;
	volumes->collected = made;
	volumes->tended_ms = 0;
	return true;
}

void host_volume_rename(const struct host_volumes *volumes, struct host_volume *volume,
			const struct nt_volume *named)
{
	volume->entry = *named;
	volume_pin(volumes, volume);
}

static bool has_room(const struct host_volumes *volumes, enum room_mark mark)
{
	return map_room_is_left(volumes->maps, map_room(volumes->capacity, mark));
}

static void walk_collect(struct host_volumes *volumes, uint64_t now_ms)
{
	const struct plain_walk *walk = (const struct plain_walk *)volumes->walk;
	struct host_volume *volume = host_volume_find(volumes, walk->roots->slot);

	if (volume && walk->roots->is_whole) {
		volume->entry.walked = true;
		volume_pin(volumes, volume);
	} else if (volume && plain_walk_progress(walk)) {
		volume->retry_ms = now_ms + WALK_RETRY_MS;
	}
	job_free(&volumes->walk);
	volumes->tended_ms = 0;
}

/* One at a time: of two nested volumes, each walk would take files from the other. */
static void walk_start(struct host_volumes *volumes, uint64_t now_ms)
{
	const struct host_volume *volume = volumes->table;
	struct plain_walk *walk;

	while (volume && (volume->entry.walked || now_ms < volume->retry_ms))
		volume = volume->hh.next;
	if (!volume || !has_room(volumes, ROOM_TO_BEGIN))
		return;
	walk = plain_walk_new(false);
	*ARENA_APPEND(&walk->job.arena, walk->roots, walk->root_count) =
		(struct walked_root){ arena_strdup(&walk->job.arena, volume->entry.path),
				      volume->entry.root_ino, volume->slot.index,
				      .fs = volume->entry.fs };
	walk->claims = volumes->claims;
	walk->room = map_room(volumes->capacity, ROOM_TO_GO_ON);
	walk->batched_bytes = &volumes->dirs->batched_bytes;
	volumes->walk = &walk->job;
	worker_submit(volumes->walker, volumes->walk);
}

static void add_up(struct host_volumes *volumes, uint64_t now_ms)
{
	struct host_volume *volume;

	for (volume = volumes->table; volume; volume = volume->hh.next)
		volume->slot_count = volume->total = 0;
	for (const struct owner_slot *slot = volumes->slots->bound; slot; slot = slot->hh.next) {
		volume = host_volume_find(volumes, volumes->maps->within->volume[slot->index]);
		if (volume) {
			volume->total += slot_total(slot);
			volume->slot_count++;
		}
	}
	for (volume = volumes->table; volume; volume = volume->hh.next)
		volume->empty_ms = volume->total ? 0 : volume->empty_ms ?: now_ms;
}

bool host_volume_has_ended(const struct host_volume *volume, uint64_t now_ms)
{
	return volume->empty_ms && now_ms >= volume->empty_ms + QUARANTINE_MS;
}

/* With no root it can be claimed anew, and a walk of it ends. */
static void volume_drop(struct host_volumes *volumes, struct host_volume *volume)
{
	struct nt_volume *entry = &volume->entry;

	entry->root_ino = 0;
	entry->walked = true;
	volume_pin(volumes, volume);
}

static void drop_surplus(struct host_volumes *volumes)
{
	struct host_volume *smallest = NULL, *largest = NULL;
	size_t kept = 0;

	for (struct host_volume *volume = volumes->table; volume; volume = volume->hh.next) {
		if (!volume->entry.root_ino)
			continue;
		kept++;
		if (!largest || slot_total(&volume->slot) > slot_total(&largest->slot))
			largest = volume;
		if ((!smallest || volume->total < smallest->total) &&
		    !known_pods_mount(volumes->pods, volume->slot.account->id))
			smallest = volume;
	}
	if (kept > MOST_KEPT && smallest)
		volume_drop(volumes, smallest);
	if (largest && slot_total(&largest->slot) > NT_CHUNK_INODES &&
	    !has_room(volumes, ROOM_TO_STAY) && !host_volumes_name_heirs(volumes, NULL)) {
		log_warn(
			"the volume %s is no longer counted, to leave room for pods; raise --max-inodes, if it is set, or the memory limit",
			largest->entry.path);
		volume_drop(volumes, largest);
	}
}

void host_volumes_tick(struct host_volumes *volumes, bool sweeping, uint64_t now_ms)
{
	struct host_volume *volume, *next;

	if (job_done(volumes->walk))
		walk_collect(volumes, now_ms);
	if (!volumes->table || now_ms < beat_after(volumes->tended_ms))
		return;
	volumes->tended_ms = now_ms;
	add_up(volumes, now_ms);
	HASH_ITER(hh, volumes->table, volume, next) {
		if (host_volume_has_ended(volume, now_ms) && volume->slot_count == 1 && !sweeping &&
		    !volumes->walk && call_release(volumes->maps, volume->slot.index))
			volume_free(volumes, volume);
	}
	/* Until then, a pod's ephemeral volume may not be known as such. */
	if (!volumes->dirs->seeded)
		return;
	drop_surplus(volumes);
	if (!volumes->walk)
		walk_start(volumes, now_ms);
}

void host_volumes_forget_filesystem(struct host_volumes *volumes, enum fs_role fs)
{
	host_volumes_collect(volumes);
	job_free(&volumes->walk);
	for (struct host_volume *volume = volumes->table; volume; volume = volume->hh.next)
		if (volume->entry.fs == fs)
			volume_drop(volumes, volume);
}

bool host_volumes_name_heirs(const struct host_volumes *volumes, uint16_t *heirs)
{
	bool any = false;

	for (const struct host_volume *volume = volumes->table; volume; volume = volume->hh.next) {
		if (volume->entry.root_ino || !slot_total(&volume->slot))
			continue;
		if (heirs)
			heirs[volume->slot.index] = 0;
		any = true;
	}
	return any;
}

void host_volumes_report(const struct host_volumes *volumes, struct snapshot *snapshot)
{
	for (const struct host_volume *volume = volumes->table; volume; volume = volume->hh.next) {
		if (volume->empty_ms && !slot_total(&volume->slot))
			continue;
		account_holder(volume->slot.account, snapshot)->walking |= !volume->entry.walked;
		for (enum gauge_id id = 0; id < GAUGES; id++)
			slot_report(&volume->slot, id, LOCATION_ELSEWHERE, snapshot);
	}
}
