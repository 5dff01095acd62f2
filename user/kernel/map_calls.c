#include "kernel/map_calls.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <time.h>

/* As long as growth is remembered. */
#define RECENT_S 300

static int run(const struct maps *maps, const struct bpf_object *object, const char *name,
	       const uint64_t args[4])
{
	const struct bpf_program *program = bpf_object__find_program_by_name(object, name);
	LIBBPF_OPTS(bpf_test_run_opts, test, .ctx_in = args, .ctx_size_in = 4 * sizeof(*args));

	if (bpf_prog_test_run_opts(bpf_program__fd(program), &test) < 0) {
		__sync_fetch_and_add(&maps->control->lost.walk, 1);
		return NT_LOST;
	}
	return (int)test.retval;
}

static int call(const struct maps *maps, const char *name, uint64_t a, uint64_t b, uint64_t c,
		uint64_t d)
{
	return run(maps, maps->object, name, (uint64_t[]){ a, b, c, d });
}

/* Each object that counts bytes has the program too, for files on its own type of filesystem. */
static int call_with_size(const struct maps *maps, const char *name, int fd, uint64_t b, uint64_t c,
			  uint64_t d)
{
	const uint64_t args[4] = { (uint64_t)fd, b, c, d };
	int r = NT_NOT_COUNTED;

	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS && r == NT_NOT_COUNTED; kind++)
		if (maps->sizers[kind])
			r = run(maps, maps->sizers[kind], name, args);
	return r == NT_NOT_COUNTED ? run(maps, maps->object, name, args) : r;
}

static uint64_t recent_since_s(bool recent)
{
	return recent ? (uint64_t)MAX(time(NULL) - RECENT_S, 1) : 0;
}

int call_take_range(const struct maps *maps, int first_fd, uint32_t slot, bool recent, size_t count)
{
	return call_with_size(maps, "nt_take", first_fd, slot, recent_since_s(recent), count);
}

int call_take(const struct maps *maps, int fd, uint32_t slot, bool recent)
{
	return call_take_range(maps, fd, slot, recent, 1);
}

int call_adopt(const struct maps *maps, int fd, bool recent)
{
	return call_with_size(maps, "nt_adopt", fd, recent_since_s(recent), 0, 0);
}

int call_keep(const struct maps *maps, int fd, uint32_t slot)
{
	return call_with_size(maps, "nt_adopt", fd, 0, slot, 0);
}

bool call_inspect(const struct maps *maps, int fd, struct nt_unlinked *out)
{
	uint32_t zero = 0;

	return call(maps, "nt_inspect", (uint64_t)fd, 0, 0, 0) == 0 &&
	       bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(maps->object, "nt_unlinked"),
				   &zero, out) == 0;
}

bool call_lower_of(const struct maps *maps, int overlay_fd, size_t index, int store_fd,
		   struct nt_folder *out)
{
	uint32_t zero = 0;

	return call(maps, "nt_lower_of", (uint64_t)overlay_fd, index, (uint64_t)store_fd, 0) == 1 &&
	       bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(maps->object, "nt_folder"),
				   &zero, out) == 0;
}

static uint32_t slot_or_none(int result)
{
	return result > 0 ? (uint32_t)result : 0;
}

uint32_t call_owner_of(const struct maps *maps, uint32_t fs, uint64_t ino)
{
	return slot_or_none(call(maps, "nt_owner_of", fs, ino, 0, 0));
}

uint64_t call_size_of(const struct maps *maps, uint32_t fs, uint64_t ino, uint32_t slot)
{
	int kib = call(maps, "nt_size_of", fs, ino, slot, 0);

	return (uint64_t)MAX(kib, 0) * 1024;
}

int call_move(const struct maps *maps, uint32_t fs, uint64_t ino, uint32_t from, uint32_t to)
{
	return call(maps, "nt_move", fs, ino, from, to);
}

void call_move_size(const struct maps *maps, uint32_t fs, uint64_t ino, uint32_t from, uint32_t to)
{
	call(maps, "nt_move_size", fs, ino, from, to);
}

int call_sweep_begin(const struct maps *maps)
{
	volatile struct nt_control *control = maps->control;

	for (size_t gate = 0; gate < NT_SWEEP_GATES; gate++)
		control->touched[gate] = 0;
	__atomic_store_n(&control->sweeping, 1, __ATOMIC_SEQ_CST);
	return maps_barrier(maps);
}

bool call_reap(const struct maps *maps, enum nt_family family, uint32_t part, uint64_t key)
{
	return call(maps, "nt_reap", key, part, family, 0) == 1;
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

uint32_t call_claim_share(const struct maps *maps, uint32_t volume, uint64_t cgroup_id)
{
	return slot_or_none(call(maps, "nt_share", volume, cgroup_id, 0, 0));
}

static uint32_t claim_slot(const struct maps *maps, uint64_t mark)
{
	uint32_t slot = (uint32_t)random() % NT_OWNERS;

	for (size_t tried = 0; tried < NT_OWNERS; tried++, slot = (slot + 1) % NT_OWNERS) {
		if (slot && __sync_bool_compare_and_swap(&maps->owners[slot].cgroup_id,
							 NT_OWNER_FREE, mark))
			return slot;
	}
	return 0;
}

uint32_t call_claim_for_directory(const struct maps *maps)
{
	return claim_slot(maps, NT_OWNER_DIRECTORY);
}

uint32_t call_claim_for_volume(const struct maps *maps)
{
	uint32_t slot = claim_slot(maps, NT_OWNER_VOLUME);

	maps->within->volume[slot] = (uint16_t)slot;
	return slot;
}

bool call_release(const struct maps *maps, uint32_t slot)
{
	return call(maps, "nt_release", slot, 0, 0, 0) == 1;
}

void call_release_directory(const struct maps *maps, uint32_t slot)
{
	volatile struct nt_owner *owner = &maps->owners[slot];

	bpf_map_delete_elem(maps->fd[MAP_DIRS], &slot);
	for (int fs = 0; fs < NT_FILESYSTEMS; fs++) {
		owner->inodes_moved[fs] = 0;
		maps->bytes[slot].kib_written[fs] = maps->bytes[slot].kib_freed[fs] = 0;
	}
	__atomic_store_n(&owner->cgroup_id, NT_OWNER_FREE, __ATOMIC_SEQ_CST);
}

uint32_t call_claim_for_keeping(const struct maps *maps, const struct nt_keeping *keeping)
{
	uint32_t slot = claim_slot(maps, NT_OWNER_KEPT);

	if (!slot || bpf_map_update_elem(maps->fd[MAP_KEEPINGS], &slot, keeping, BPF_ANY) == 0)
		return slot;
	call_release_keeping(maps, slot);
	return 0;
}

void call_release_keeping(const struct maps *maps, uint32_t slot)
{
	bpf_map_delete_elem(maps->fd[MAP_KEEPINGS], &slot);
	call_release(maps, slot);
}

bool call_fold(const struct maps *maps, uint64_t id, uint64_t heir_id, uint64_t cpu_ns,
	       uint64_t pending_ns)
{
	return call(maps, "nt_fold", id, heir_id, cpu_ns, pending_ns) == 1;
}

bool call_times_waits(const struct maps *maps)
{
	return call(maps, "nt_times_waits", 0, 0, 0, 0) == 1;
}

struct forgotten_fs {
	const struct maps *maps;
	uint32_t fs;
	int fd; /* of the map that is being read */
	volatile __s64 *chunks;
};

static void forget_chunk(const void *key, const void *value, void *context)
{
	struct forgotten_fs *gone = context;

	(void)value;
	if (nt_chunk_fs(*(const uint64_t *)key) == gone->fs &&
	    bpf_map_delete_elem(gone->fd, key) == 0)
		__sync_fetch_and_sub(gone->chunks, 1);
}

/* For the maps whose key is nt_overflow_key(). */
static void forget_row(const void *key, const void *value, void *context)
{
	const struct forgotten_fs *gone = context;

	(void)value;
	if (*(const uint32_t *)key % NT_FILESYSTEMS == gone->fs)
		bpf_map_delete_elem(gone->fd, key);
}

static void forget_cgroup(const void *key, const void *value, void *context)
{
	const struct forgotten_fs *gone = context;

	(void)value;
	call(gone->maps, "nt_forget", *(const uint64_t *)key, gone->fs, 0, 0);
}

static int forget_in(struct forgotten_fs *gone, int fd,
		     void (*forget)(const void *key, const void *value, void *context))
{
	gone->fd = fd;
	return map_each(fd, forget, gone);
}

int call_forget_filesystem(const struct maps *maps, uint32_t fs)
{
	struct forgotten_fs gone = { .maps = maps, .fs = fs };
	int r;

	maps->control->fs[fs].dev = 0;
	r = maps_barrier(maps);
	for (const struct chunk_map *map = maps->chunks; map < maps->chunks + NT_FAMILIES; map++) {
		gone.chunks = map->used;
		for (uint32_t part = 0; part < map->part_count; part++)
			r = r ?: forget_in(&gone, map->parts[part].fd, forget_chunk);
	}
	r = r ?: forget_in(&gone, maps->fd[MAP_OVERFLOW], forget_row);
	r = r ?: forget_in(&gone, maps->fd[MAP_CGROUPS], forget_cgroup);
	if (r < 0)
		return r;
	for (size_t slot = 0; slot < NT_OWNERS; slot++) {
		maps->owners[slot].inodes_live[fs] = 0;
		maps->owners[slot].inodes_moved[fs] = 0;
		maps->bytes[slot].kib[fs] = 0;
		maps->bytes[slot].kib_written[fs] = maps->bytes[slot].kib_freed[fs] = 0;
		maps->bytes[slot].spare_mib[fs] = maps->bytes[slot].entries[fs] = 0;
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

bool call_names(const struct maps *maps, uint32_t fs, uint64_t address, uint64_t ino,
		struct nt_names *names)
{
	return call(maps, "nt_locate", fs, address, ino, 0) == 1 &&
	       bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(maps->object, "nt_names"),
				   &(uint32_t){ 0 }, names) == 0;
}
