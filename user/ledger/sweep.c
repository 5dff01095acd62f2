#include "ledger/sweep.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/magic.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/paths.h"
#include "ledger/capacity.h"

/* A sweep reads every chunk, so there must be enough to gain, and it gets 5% of a core. */
#define WASTED_CHUNKS  64
#define ORPHANS	       256
#define ORPHAN_WAIT_MS 10000
#define LEAST_PAUSE_MS 1000
#define COST_FACTOR    20

#define VERIFY_TRIES 8

struct chunk_address {
	enum nt_family family;
	uint32_t part;
	uint64_t key;
};

/* The functions down to sweep_release() run on the walker. */
struct sweep_job {
	struct worker_job job;
	const struct maps *maps;
	uint16_t heirs[NT_OWNERS]; /* who gets each slot's inodes: itself, another, or 0 */
	int host_fd;
	char *verify_path[NT_FILESYSTEMS]; /* a directory on each that is to be verified */
	int verify_fd[NT_FILESYSTEMS];

	struct chunk_address listing; /* the part that is being read */
	struct chunk_address *to_edit, *to_reap;
	size_t to_edit_count, to_reap_count;
	size_t spared[NT_FAMILIES]; /* empty chunks that it had to leave, as they were in use */
};

static bool must_move(const struct sweep_job *sweep, uint32_t slot)
{
	return sweep->heirs[slot] != slot;
}

static bool must_verify(const struct sweep_job *sweep, uint32_t fs, uint32_t slot)
{
	return sweep->verify_fd[fs] >= 0 && slot &&
	       sweep->maps->owners[slot].cgroup_id != NT_OWNER_DIRECTORY;
}

/* The slots in a chunk of either family, one for each inode number from `first`. */
struct chunk_slots {
	uint64_t first;
	size_t count;
	uint16_t of[NT_CHUNK_INODES];
};

static struct chunk_slots chunk_read(struct chunk_address address, const void *value)
{
	struct chunk_slots slots = { address.key - address.key % NT_LARGE_SIZES,
				     .count = NT_CHUNK_INODES };
	const union nt_size_chunk *sizes = value;
	bool large = address.key & NT_KEY_LARGE;

	if (address.family == NT_FAMILY_INODES) {
		memcpy(slots.of, value, sizeof(slots.of));
		return slots;
	}
	slots.count = large ? NT_LARGE_SIZES : NT_SMALL_SIZES;
	for (size_t i = 0; i < slots.count; i++)
		slots.of[i] = large ? (uint16_t)sizes->large[i].owner : sizes->small[i].owner;
	return slots;
}

static void list_chunk(const void *key, const void *value, void *context)
{
	struct sweep_job *sweep = context;
	struct chunk_address address = { sweep->listing.family, sweep->listing.part,
					 *(const uint64_t *)key };
	const struct chunk_slots slots = chunk_read(address, value);
	bool empty = true;

	for (size_t i = 0; i < slots.count; i++) {
		uint32_t slot = slots.of[i];

		if (must_move(sweep, slot) || must_verify(sweep, nt_chunk_fs(address.key), slot)) {
			*APPEND(sweep->to_edit, sweep->to_edit_count) = address;
			return;
		}
		empty &= !slot;
	}
	if (empty)
		*APPEND(sweep->to_reap, sweep->to_reap_count) = address;
}

static void list_chunks(struct sweep_job *sweep)
{
	struct chunk_address *at = &sweep->listing;

	for (; at->family < NT_FAMILIES; at->family++) {
		const struct chunk_map *map = &sweep->maps->chunks[at->family];

		for (at->part = 0; at->part < map->part_count; at->part++)
			map_each(map->parts[at->part].fd, list_chunk, sweep);
	}
}

/* The number may be reused or freed between a question and a move, so each move is checked. */
static void verify_inode(const struct sweep_job *sweep, uint32_t fs, uint64_t ino, uint32_t slot)
{
	uint32_t magic = sweep->maps->control->fs[fs].magic;
	bool owned = true;

	for (int try = 0; try < VERIFY_TRIES; try++) {
		bool exists = fs_inode_exists(sweep->verify_fd[fs], magic, ino) != 0;
		uint32_t from = owned ? slot : 0;

		if (exists == owned || job_is_dropped(&sweep->job) ||
		    call_move(sweep->maps, fs, ino, from, exists ? slot : 0) != (int)from)
			return;
		owned = exists;
	}
}

/* If the number has been reused meanwhile, the new file's next event stores its size again. */
static void verify_size(const struct sweep_job *sweep, uint32_t fs, uint64_t ino, uint32_t slot)
{
	if (!fs_inode_exists(sweep->verify_fd[fs], sweep->maps->control->fs[fs].magic, ino) &&
	    !job_is_dropped(&sweep->job))
		call_move_size(sweep->maps, fs, ino, slot, 0);
}

static void edit_chunk(struct sweep_job *sweep, struct chunk_address address)
{
	int fd = sweep->maps->chunks[address.family].parts[address.part].fd;
	bool of_sizes = address.family == NT_FAMILY_SIZES;
	uint32_t fs = nt_chunk_fs(address.key);
	union nt_size_chunk chunk;
	struct chunk_slots slots;
	bool emptied = true;

	if (bpf_map_lookup_elem(fd, &address.key, &chunk) < 0)
		return;
	slots = chunk_read(address, &chunk);
	for (uint64_t i = 0; i < slots.count && !job_is_dropped(&sweep->job); i++) {
		uint32_t slot = slots.of[i], heir = sweep->heirs[slot];
		uint64_t ino = slots.first + i;

		if (heir != slot && of_sizes)
			call_move_size(sweep->maps, fs, ino, slot, heir);
		else if (heir != slot)
			call_move(sweep->maps, fs, ino, slot, heir);
		if (must_verify(sweep, fs, heir))
			(of_sizes ? verify_size : verify_inode)(sweep, fs, ino, heir);
		emptied &= !heir;
	}
	if (emptied)
		*APPEND(sweep->to_reap, sweep->to_reap_count) = address;
}

static void reap_chunks(struct sweep_job *sweep)
{
	bool begun = call_sweep_begin(sweep->maps) == 0;

	for (size_t i = 0; i < sweep->to_reap_count; i++) {
		const struct chunk_address *at = &sweep->to_reap[i];

		sweep->spared[at->family] +=
			!begun || !call_reap(sweep->maps, at->family, at->part, at->key);
	}
	call_sweep_end(sweep->maps);
}

static bool sweep_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct sweep_job *sweep = (struct sweep_job *)job;

	for (size_t fs = 0; fs < NT_FILESYSTEMS && !sweep->listing.family; fs++) {
		if (sweep->verify_path[fs])
			sweep->verify_fd[fs] = path_open_on_host(
				sweep->host_fd, sweep->verify_path[fs], O_RDONLY | O_DIRECTORY);
	}
	list_chunks(sweep);
	while (sweep->to_edit_count) {
		if (clock_now_ms() >= deadline_ms)
			return false;
		edit_chunk(sweep, sweep->to_edit[--sweep->to_edit_count]);
	}
	if (sweep->to_reap_count)
		reap_chunks(sweep);
	for (size_t fs = 0; fs < NT_FILESYSTEMS; fs++)
		close_fd(&sweep->verify_fd[fs]);
	return true;
}

static void sweep_release(struct worker_job *job)
{
	struct sweep_job *sweep = (struct sweep_job *)job;

	for (size_t fs = 0; fs < NT_FILESYSTEMS; fs++)
		close_fd(&sweep->verify_fd[fs]);
	free(sweep->to_edit);
	free(sweep->to_reap);
}

/* Whether its slot is to be emptied: not while a walk may still be moving what exists out of it. */
static bool is_leftover(const struct dirs *dirs, const struct owned_dir *dir)
{
	return dir->phase == DIR_SUPERSEDED && !dirs->old_unsettled && slot_total(&dir->slot);
}

static int64_t chunks_wasted(const struct maps *maps, enum nt_family family, uint64_t tracked)
{
	return *maps->chunks[family].used -
	       (int64_t)(tracked / (family == NT_FAMILY_SIZES ? NT_SMALL_SIZES : NT_CHUNK_INODES));
}

static bool is_wasteful(struct sweep *sweep, enum nt_family family)
{
	const struct maps *maps = sweep->maps;
	uint64_t tracked = slots_total(sweep->slots, family);
	int64_t waste = chunks_wasted(maps, family, tracked), *known = &sweep->waste[family];
	int64_t used = *maps->chunks[family].used;

	*known = MIN(*known, waste);
	/* Chunks that were sparse at the last sweep may be empty by now. */
	if (*known > WASTED_CHUNKS && tracked < sweep->tracked[family] / 2)
		*known = 0;
	return waste - *known > (capacity_is_exceeded(maps) ? 0 : MAX(WASTED_CHUNKS, used / 16));
}

static bool sweep_is_due(struct sweep *sweep, uint64_t now_ms)
{
	struct cgroup_orphans orphans = cgroup_heirs_count_orphans(sweep->cgroups, now_ms);
	bool wasteful = false;

	shares_count_orphans(sweep->shares, &orphans, now_ms);
	for (enum nt_family family = 0; family < NT_FAMILIES; family++)
		wasteful |= is_wasteful(sweep, family);

	/* When slots run short, the cost no longer matters. */
	if (orphans.count < NT_OWNERS / 8 &&
	    !pace_allows(&sweep->pace, now_ms, LEAST_PAUSE_MS, COST_FACTOR))
		return false;
	if (sweep->verify_wanted || orphans.count >= ORPHANS ||
	    orphans.longest_ms >= ORPHAN_WAIT_MS)
		return true;
	for (const struct owned_dir *dir = sweep->dirs->table; dir; dir = dir->hh.next)
		if (is_leftover(sweep->dirs, dir))
			return true;
	return wasteful || host_volumes_name_heirs(sweep->volumes, NULL);
}

/* Before 6.15, asking ext4 for an inode that holds an extended attribute marks it as corrupt. */
static bool can_verify(const struct watched_fs *fs)
{
	return fs->counted[FS_INODES] &&
	       (fs->reading.usage.magic == XFS_SUPER_MAGIC || kernel_at_least(6, 15));
}

static void sweep_start(struct sweep *sweep, uint64_t now_ms)
{
	struct sweep_job *job = xcalloc(1, sizeof(*job));

	job->job = (struct worker_job){ .step = sweep_step, .release = sweep_release };
	job->maps = sweep->maps;
	job->host_fd = sweep->filesystems->host_fd;
	for (size_t slot = 0; slot < NT_OWNERS; slot++)
		job->heirs[slot] = (uint16_t)slot;
	cgroup_heirs_name(sweep->cgroups, job->heirs, now_ms);
	shares_name_heirs(sweep->shares, job->heirs, now_ms);
	host_volumes_name_heirs(sweep->volumes, job->heirs);
	for (const struct owned_dir *dir = sweep->dirs->table; dir; dir = dir->hh.next) {
		if (is_leftover(sweep->dirs, dir))
			job->heirs[dir->slot.index] = 0;
	}
	sweep->job_verifies = sweep->verify_wanted;
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct watched_fs *fs = &sweep->filesystems->fs[role];

		job->verify_fd[role] = -1;
		if (sweep->job_verifies && can_verify(fs))
			job->verify_path[role] = arena_strdup(&job->job.arena, fs->path);
	}
	sweep->job = &job->job;
	worker_submit(sweep->walker, sweep->job);
}

static void sweep_finish(struct sweep *sweep, uint64_t now_ms)
{
	const struct sweep_job *job = (const struct sweep_job *)sweep->job;

	for (enum nt_family family = 0; family < NT_FAMILIES; family++) {
		sweep->tracked[family] = slots_total(sweep->slots, family);
		sweep->waste[family] = chunks_wasted(sweep->maps, family, sweep->tracked[family]) -
				       (int64_t)job->spared[family];
	}
	sweep->pace = (struct pace){ .ended_ms = now_ms, .cost_ms = job->job.cpu_ns / 1000000 };
	if (sweep->job_verifies)
		sweep->verify_wanted = false;
	job_free(&sweep->job);
}

void sweep_tick(struct sweep *sweep, uint64_t now_ms)
{
	if (job_done(sweep->job))
		sweep_finish(sweep, now_ms);
	if (sweep->job || now_ms < beat_after(sweep->looked_ms))
		return;
	sweep->looked_ms = now_ms;
	if (sweep_is_due(sweep, now_ms))
		sweep_start(sweep, now_ms);
}

void sweep_request_verify(struct sweep *sweep)
{
	sweep->verify_wanted = true;
}

void sweep_cancel(struct sweep *sweep)
{
	job_free(&sweep->job);
}
