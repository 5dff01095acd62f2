#include "ledger/sweep_job.h"

#include <bpf/bpf.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/fs_inodes.h"
#include "host/paths.h"

#define VERIFY_TRIES 8

struct chunk_address {
	uint32_t part;
	uint64_t key;
};

struct sweep_job {
	struct worker_job job;
	const struct calls *calls;
	uint16_t *heirs; /* by slot; a slot that stays is its own. NULL if all stay. */
	int host_fd;
	char *verify_path[NT_FILESYSTEMS];
	int verify_fd[NT_FILESYSTEMS];

	uint32_t listed; /* parts */
	struct chunk_address *to_edit, *to_reap;
	size_t to_edit_count, to_reap_count, spared;
};

static bool must_move(const struct sweep_job *sweep, uint32_t slot)
{
	return sweep->heirs && sweep->heirs[slot] != slot;
}

static bool must_verify(const struct sweep_job *sweep, uint32_t fs, uint32_t slot)
{
	return sweep->verify_fd[fs] >= 0 && slot &&
	       sweep->calls->maps->owners[slot].cgroup_id != NT_OWNER_DIRECTORY;
}

static bool list_chunk(const void *key, const void *value, void *context)
{
	const struct nt_chunk *chunk = value;
	struct sweep_job *sweep = context;
	struct chunk_address address = { sweep->listed, *(const uint64_t *)key };
	bool empty = true;

	for (size_t i = 0; i < NT_CHUNK_INODES; i++) {
		uint32_t slot = chunk->owner[i];

		if (must_move(sweep, slot) || must_verify(sweep, nt_chunk_fs(address.key), slot)) {
			*APPEND(sweep->to_edit, sweep->to_edit_count) = address;
			return true;
		}
		empty &= !slot;
	}
	if (empty)
		*APPEND(sweep->to_reap, sweep->to_reap_count) = address;
	return true;
}

/* The number may be reused or freed between a question and a move, so each move is checked. */
static void verify_inode(const struct sweep_job *sweep, uint32_t fs, uint64_t ino, uint32_t slot)
{
	uint32_t magic = sweep->calls->maps->control->fs[fs].magic;
	bool owned = true;

	for (int try = 0; try < VERIFY_TRIES; try++) {
		bool exists = fs_inode_exists(sweep->verify_fd[fs], magic, ino) != 0;
		uint32_t from = owned ? slot : 0;

		if (exists == owned || job_is_dropped(&sweep->job) ||
		    call_move(sweep->calls, fs, ino, from, exists ? slot : 0) != (int)from)
			return;
		owned = exists;
	}
}

static void edit_chunk(struct sweep_job *sweep, struct chunk_address address)
{
	uint32_t fs = nt_chunk_fs(address.key);
	struct nt_chunk chunk;

	if (bpf_map_lookup_elem(sweep->calls->maps->parts[address.part].fd, &address.key, &chunk) <
	    0)
		return;
	for (uint64_t i = 0; i < NT_CHUNK_INODES && !job_is_dropped(&sweep->job); i++) {
		uint32_t slot = chunk.owner[i];
		uint64_t ino = address.key - fs + i;

		if (must_move(sweep, slot)) {
			call_move(sweep->calls, fs, ino, slot, sweep->heirs[slot]);
			slot = sweep->heirs[slot];
		}
		if (must_verify(sweep, fs, slot))
			verify_inode(sweep, fs, ino, slot);
	}
}

static void reap_chunks(struct sweep_job *sweep)
{
	sweep->spared = sweep->to_reap_count;
	if (call_sweep_begin(sweep->calls) == 0) {
		for (size_t i = 0; i < sweep->to_reap_count; i++)
			sweep->spared -= call_reap(sweep->calls, sweep->to_reap[i].part,
						   sweep->to_reap[i].key);
	}
	call_sweep_end(sweep->calls);
}

static bool sweep_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct sweep_job *sweep = (struct sweep_job *)job;

	for (size_t fs = 0; fs < NT_FILESYSTEMS && !sweep->listed; fs++) {
		if (sweep->verify_path[fs])
			sweep->verify_fd[fs] = path_open_on_host(
				sweep->host_fd, sweep->verify_path[fs], O_RDONLY | O_DIRECTORY);
	}
	for (; sweep->listed < sweep->calls->maps->part_count; sweep->listed++)
		maps_each_chunk(sweep->calls->maps, sweep->listed, list_chunk, sweep);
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

static void sweep_free(struct worker_job *job)
{
	struct sweep_job *sweep = (struct sweep_job *)job;

	for (size_t fs = 0; fs < NT_FILESYSTEMS; fs++) {
		close_fd(&sweep->verify_fd[fs]);
		free(sweep->verify_path[fs]);
	}
	free(sweep->heirs);
	free(sweep->to_edit);
	free(sweep->to_reap);
	free(sweep);
}

struct worker_job *sweep_job_new(const struct calls *calls)
{
	static const struct worker_job_type type = { .step = sweep_step, .free = sweep_free };
	struct sweep_job *sweep = xcalloc(1, sizeof(*sweep));

	*sweep = (struct sweep_job){ .job.type = &type, .calls = calls, .verify_fd = { -1, -1 } };
	return &sweep->job;
}

void sweep_job_move(struct worker_job *job, uint32_t from, uint32_t to)
{
	struct sweep_job *sweep = (struct sweep_job *)job;

	if (!sweep->heirs) {
		sweep->heirs = xcalloc(NT_OWNERS, sizeof(*sweep->heirs));
		for (size_t slot = 0; slot < NT_OWNERS; slot++)
			sweep->heirs[slot] = (uint16_t)slot;
	}
	sweep->heirs[from] = (uint16_t)to;
}

void sweep_job_verify(struct worker_job *job, uint32_t fs, int host_fd, const char *path)
{
	struct sweep_job *sweep = (struct sweep_job *)job;

	sweep->host_fd = host_fd;
	sweep->verify_path[fs] = xstrdup(path);
}

size_t sweep_job_spared(const struct worker_job *job)
{
	return ((const struct sweep_job *)job)->spared;
}
