#include "kernel/map_calls.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

static const char *const call_names[CALL_COUNT] = {
	[CALL_TAKE] = "nt_take", [CALL_ADOPT] = "nt_adopt",   [CALL_OWNER_OF] = "nt_owner_of",
	[CALL_MOVE] = "nt_move", [CALL_REAP] = "nt_reap",     [CALL_CLAIM] = "nt_claim",
	[CALL_FOLD] = "nt_fold", [CALL_FORGET] = "nt_forget", [CALL_IDENTIFY] = "nt_identify",
};

void calls_init(struct calls *calls, const struct maps *maps)
{
	calls->maps = maps;
	for (int id = 0; id < CALL_COUNT; id++)
		calls->fd[id] = bpf_program__fd(
			bpf_object__find_program_by_name(maps->object, call_names[id]));
	calls->probe_fd = bpf_object__find_map_fd_by_name(maps->object, "nt_probe");
}

static int call(const struct calls *calls, enum call_id id, uint64_t a, uint64_t b, uint64_t c,
		uint64_t d)
{
	uint64_t args[] = { a, b, c, d };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = args, .ctx_size_in = sizeof(args));

	if (bpf_prog_test_run_opts(calls->fd[id], &run) < 0) {
		__sync_fetch_and_add(&calls->maps->control->lost.walk, 1);
		return NT_LOST;
	}
	return (int)run.retval;
}

int call_take(const struct calls *calls, int fd, uint32_t slot, bool recent)
{
	return call(calls, CALL_TAKE, (uint64_t)fd, slot, recent, 0);
}

int call_adopt(const struct calls *calls, int fd, bool recent)
{
	return call(calls, CALL_ADOPT, (uint64_t)fd, recent, 0, 0);
}

static uint32_t slot_or_none(int result)
{
	return result > 0 ? (uint32_t)result : 0;
}

uint32_t call_owner_of(const struct calls *calls, uint32_t fs, uint64_t ino)
{
	return slot_or_none(call(calls, CALL_OWNER_OF, fs, ino, 0, 0));
}

int call_move(const struct calls *calls, uint32_t fs, uint64_t ino, uint32_t from, uint32_t to)
{
	return call(calls, CALL_MOVE, fs, ino, from, to);
}

int call_sweep_begin(const struct calls *calls)
{
	volatile struct nt_control *control = calls->maps->control;

	for (size_t gate = 0; gate < NT_SWEEP_GATES; gate++)
		control->touched[gate] = 0;
	__atomic_store_n(&control->sweeping, 1, __ATOMIC_SEQ_CST);
	return maps_barrier(calls->maps);
}

bool call_reap(const struct calls *calls, uint32_t part, uint64_t key)
{
	return call(calls, CALL_REAP, key, part, 0, 0) == 1;
}

void call_sweep_end(const struct calls *calls)
{
	__atomic_store_n(&calls->maps->control->sweeping, 0, __ATOMIC_SEQ_CST);
}

void call_add_cgroup(const struct calls *calls, uint64_t id, uint64_t parent_id)
{
	struct nt_cgroup fresh = { .parent_id = parent_id };

	bpf_map_update_elem(calls->maps->fd[MAP_CGROUPS], &id, &fresh, BPF_NOEXIST);
}

uint32_t call_claim_for_cgroup(const struct calls *calls, uint64_t id)
{
	return slot_or_none(call(calls, CALL_CLAIM, id, 0, 0, 0));
}

uint32_t call_claim_for_directory(const struct calls *calls)
{
	uint32_t slot = (uint32_t)random() % NT_OWNERS;

	for (size_t tried = 0; tried < NT_OWNERS; tried++, slot = (slot + 1) % NT_OWNERS) {
		if (slot && __sync_bool_compare_and_swap(&calls->maps->owners[slot].cgroup_id,
							 NT_OWNER_FREE, NT_OWNER_DIRECTORY))
			return slot;
	}
	return 0;
}

void call_release_directory(const struct calls *calls, uint32_t slot)
{
	volatile struct nt_owner *owner = &calls->maps->owners[slot];

	bpf_map_delete_elem(calls->maps->fd[MAP_DIRS], &slot);
	for (int fs = 0; fs < NT_FILESYSTEMS; fs++)
		owner->inodes_moved[fs] = 0;
	__atomic_store_n(&owner->cgroup_id, NT_OWNER_FREE, __ATOMIC_SEQ_CST);
}

bool call_fold(const struct calls *calls, uint64_t id, uint64_t heir_id, uint64_t cpu_ns,
	       uint64_t pending_ns)
{
	return call(calls, CALL_FOLD, id, heir_id, cpu_ns, pending_ns) == 1;
}

struct forgotten_fs {
	const struct calls *calls;
	uint32_t fs, part;
};

static void forget_chunk(const void *key, const void *value, void *context)
{
	struct forgotten_fs *gone = context;
	const struct maps *maps = gone->calls->maps;

	(void)value;
	if (nt_chunk_fs(*(const uint64_t *)key) == gone->fs &&
	    bpf_map_delete_elem(maps->parts[gone->part].fd, key) == 0)
		__sync_fetch_and_sub(&maps->control->chunks, 1);
}

static void forget_overflow(const void *key, const void *value, void *context)
{
	const struct forgotten_fs *gone = context;

	(void)value;
	if (*(const uint32_t *)key % NT_FILESYSTEMS == gone->fs)
		bpf_map_delete_elem(gone->calls->maps->fd[MAP_OVERFLOW], key);
}

static void forget_cgroup(const void *key, const void *value, void *context)
{
	const struct forgotten_fs *gone = context;

	(void)value;
	call(gone->calls, CALL_FORGET, *(const uint64_t *)key, gone->fs, 0, 0);
}

int call_forget_filesystem(const struct calls *calls, uint32_t fs)
{
	struct forgotten_fs gone = { .calls = calls, .fs = fs };
	const struct maps *maps = calls->maps;
	int r;

	maps->control->fs[fs].dev = 0;
	r = maps_barrier(maps);
	for (; r == 0 && gone.part < maps->part_count; gone.part++)
		r = maps_each_chunk(maps, gone.part, forget_chunk, &gone);
	if (r == 0)
		r = maps_each(maps, MAP_OVERFLOW, forget_overflow, &gone);
	if (r == 0)
		r = maps_each(maps, MAP_CGROUPS, forget_cgroup, &gone);
	if (r < 0)
		return r;
	for (size_t slot = 0; slot < NT_OWNERS; slot++) {
		maps->owners[slot].inodes_live[fs] = 0;
		maps->owners[slot].inodes_moved[fs] = 0;
	}
	/* Last, so that the next agent finishes the job if this one is killed. */
	maps->control->fs[fs].identity = 0;
	return 0;
}

int call_identify(const struct calls *calls, int fd, enum probe_user user, struct nt_probe *probe)
{
	uint32_t index = user;

	if (call(calls, CALL_IDENTIFY, (uint64_t)fd, index, 0, 0) < 0)
		return -EIO;
	return bpf_map_lookup_elem(calls->probe_fd, &index, probe);
}
