#include "kernel/map_calls.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>

static int call(const struct maps *maps, const char *name, uint64_t a, uint64_t b, uint64_t c,
		uint64_t d)
{
	const struct bpf_program *program = bpf_object__find_program_by_name(maps->object, name);
	uint64_t args[] = { a, b, c, d };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = args, .ctx_size_in = sizeof(args));

	if (bpf_prog_test_run_opts(bpf_program__fd(program), &run) < 0) {
		__sync_fetch_and_add(&maps->control->lost.walk, 1);
		return NT_LOST;
	}
	return (int)run.retval;
}

int call_take(const struct maps *maps, int fd, uint32_t slot, bool recent)
{
	return call(maps, "nt_take", (uint64_t)fd, slot, recent, 0);
}

int call_adopt(const struct maps *maps, int fd, bool recent)
{
	return call(maps, "nt_adopt", (uint64_t)fd, recent, 0, 0);
}

static uint32_t slot_or_none(int result)
{
	return result > 0 ? (uint32_t)result : 0;
}

uint32_t call_owner_of(const struct maps *maps, uint32_t fs, uint64_t ino)
{
	return slot_or_none(call(maps, "nt_owner_of", fs, ino, 0, 0));
}

int call_move(const struct maps *maps, uint32_t fs, uint64_t ino, uint32_t from, uint32_t to)
{
	return call(maps, "nt_move", fs, ino, from, to);
}

int call_sweep_begin(const struct maps *maps)
{
	volatile struct nt_control *control = maps->control;

	for (size_t gate = 0; gate < NT_SWEEP_GATES; gate++)
		control->touched[gate] = 0;
	__atomic_store_n(&control->sweeping, 1, __ATOMIC_SEQ_CST);
	return maps_barrier(maps);
}

bool call_reap(const struct maps *maps, uint32_t part, uint64_t key)
{
	return call(maps, "nt_reap", key, part, 0, 0) == 1;
}

void call_sweep_end(const struct maps *maps)
{
	__atomic_store_n(&maps->control->sweeping, 0, __ATOMIC_SEQ_CST);
}

void call_add_cgroup(const struct maps *maps, uint64_t id, uint64_t parent_id)
{
	struct nt_cgroup fresh = { .parent_id = parent_id };

	bpf_map_update_elem(maps->fd[MAP_CGROUPS], &id, &fresh, BPF_NOEXIST);
}

uint32_t call_claim_for_cgroup(const struct maps *maps, uint64_t id)
{
	return slot_or_none(call(maps, "nt_claim", id, 0, 0, 0));
}

uint32_t call_claim_for_directory(const struct maps *maps)
{
	uint32_t slot = (uint32_t)random() % NT_OWNERS;

	for (size_t tried = 0; tried < NT_OWNERS; tried++, slot = (slot + 1) % NT_OWNERS) {
		if (slot && __sync_bool_compare_and_swap(&maps->owners[slot].cgroup_id,
							 NT_OWNER_FREE, NT_OWNER_DIRECTORY))
			return slot;
	}
	return 0;
}

void call_release_directory(const struct maps *maps, uint32_t slot)
{
	volatile struct nt_owner *owner = &maps->owners[slot];

	bpf_map_delete_elem(maps->fd[MAP_DIRS], &slot);
	for (int fs = 0; fs < NT_FILESYSTEMS; fs++)
		owner->inodes_moved[fs] = 0;
	__atomic_store_n(&owner->cgroup_id, NT_OWNER_FREE, __ATOMIC_SEQ_CST);
}

bool call_fold(const struct maps *maps, uint64_t id, uint64_t heir_id, uint64_t cpu_ns,
	       uint64_t pending_ns)
{
	return call(maps, "nt_fold", id, heir_id, cpu_ns, pending_ns) == 1;
}

struct forgotten_fs {
	const struct maps *maps;
	uint32_t fs, part;
};

static void forget_chunk(const void *key, const void *value, void *context)
{
	struct forgotten_fs *gone = context;

	(void)value;
	if (nt_chunk_fs(*(const uint64_t *)key) == gone->fs &&
	    bpf_map_delete_elem(gone->maps->parts[gone->part].fd, key) == 0)
		__sync_fetch_and_sub(&gone->maps->control->chunks, 1);
}

static void forget_overflow(const void *key, const void *value, void *context)
{
	const struct forgotten_fs *gone = context;

	(void)value;
	if (*(const uint32_t *)key % NT_FILESYSTEMS == gone->fs)
		bpf_map_delete_elem(gone->maps->fd[MAP_OVERFLOW], key);
}

static void forget_cgroup(const void *key, const void *value, void *context)
{
	const struct forgotten_fs *gone = context;

	(void)value;
	call(gone->maps, "nt_forget", *(const uint64_t *)key, gone->fs, 0, 0);
}

int call_forget_filesystem(const struct maps *maps, uint32_t fs)
{
	struct forgotten_fs gone = { .maps = maps, .fs = fs };
	int r;

	maps->control->fs[fs].dev = 0;
	r = maps_barrier(maps);
	for (; r == 0 && gone.part < maps->part_count; gone.part++)
		r = map_each(maps->parts[gone.part].fd, forget_chunk, &gone);
	if (r == 0)
		r = map_each(maps->fd[MAP_OVERFLOW], forget_overflow, &gone);
	if (r == 0)
		r = map_each(maps->fd[MAP_CGROUPS], forget_cgroup, &gone);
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

int call_identify(const struct maps *maps, int fd, enum probe_user user, struct nt_probe *probe)
{
	uint32_t index = user;

	if (call(maps, "nt_identify", (uint64_t)fd, index, 0, 0) < 0)
		return -EIO;
	return bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(maps->object, "nt_probe"),
				   &index, probe);
}
