#include "kernel/map_set.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"

#define OWNERS_BYTES  (NT_OWNERS * sizeof(struct nt_owner))
#define BATCH_ENTRIES 256
#define BUCKET_BYTES  16

/* A hash map's buckets take memory from the start, so room beyond this is added on demand. */
#define FIRST_INODES (16 << 20)

/* In the order of pinning: see pins_clear(). */
static const char *const map_names[MAP_COUNT] = {
	[MAP_INODES] = "nt_inodes",
	[MAP_OWNERS] = "nt_owners",
	[MAP_DIRS] = "nt_dirs",
	[MAP_CGROUPS] = "nt_cgroups",
	[MAP_CPUS] = "nt_cpus",
	[MAP_CONTROL] = "nt_control",
	[MAP_EXTENSIONS] = "nt_extensions",
	[MAP_OVERFLOW] = "nt_overflow",
	[MAP_UNPLACED] = "nt_unplaced",
	[MAP_LOANS] = "nt_loans",
	[MAP_RECORD] = "nt_record",
	[MAP_GAUGES] = "nt_gauges",
	[MAP_DEPARTURES] = "nt_departures",
	[MAP_BACKOFFS] = "nt_backoffs",
};

static struct bpf_map *map_get(const struct maps *maps, enum map_id id)
{
	return bpf_object__find_map_by_name(maps->object, map_names[id]);
}

/* All zero if there is no such map. */
static struct bpf_map_info map_info(int fd)
{
	struct bpf_map_info info = {};
	uint32_t size = sizeof(info);

	if (fd >= 0)
		bpf_obj_get_info_by_fd(fd, &info, &size);
	return info;
}

static uint32_t pinned_version(int control_fd)
{
	struct bpf_map_info info = map_info(control_fd);
	AUTO(free_memory) uint32_t *value = xcalloc(1, info.value_size + sizeof(*value));
	uint32_t zero = 0;

	if (info.type != BPF_MAP_TYPE_ARRAY || bpf_map_lookup_elem(control_fd, &zero, value) < 0)
		return 0;
	return *value;
}

/* Returns why the pinned map cannot be used, or NULL if it can. */
static const char *pinned_mismatch(const struct maps *maps, enum map_id id, int fd)
{
	const struct bpf_map *map = map_get(maps, id);
	struct bpf_map_info info = map_info(fd);

	if (!info.id)
		return "one of them is missing";
	if (info.type != bpf_map__type(map) || info.key_size != bpf_map__key_size(map) ||
	    info.value_size != (id == MAP_EXTENSIONS ? sizeof(int) : bpf_map__value_size(map)) ||
	    (id != MAP_INODES && info.max_entries != bpf_map__max_entries(map)))
		return "they have another ABI version";
	return NULL;
}

/* The same for the maps that hold the counts, which are reused all or not at all. */
static const char *counts_mismatch(const struct maps *maps, const int *fds, bool size_is_given)
{
	uint32_t version = pinned_version(fds[MAP_CONTROL]);
	enum map_id last = version == NT_ABI_EXTENDED ? MAP_EXTENSIONS : MAP_CONTROL;
	const char *mismatch = NULL;

	if (version != NT_ABI_VERSION && version != NT_ABI_EXTENDED)
		return "they have another ABI version";
	for (enum map_id id = 0; id <= last && !mismatch; id++)
		mismatch = pinned_mismatch(maps, id, fds[id]);
	if (!mismatch && size_is_given &&
	    (version == NT_ABI_EXTENDED || map_info(fds[MAP_INODES]).max_entries !=
						   bpf_map__max_entries(map_get(maps, MAP_INODES))))
		return "they were sized for another --max-inodes";
	return mismatch;
}

static int reuse_pinned(struct maps *maps, const struct pins *pins, bool size_is_given)
{
	int fds[MAP_COUNT], r = 0;
	bool record_fits = true;
	const char *mismatch;

	for (enum map_id id = 0; id < MAP_COUNT; id++) {
		fds[id] = pins_get(pins, map_names[id]);
		if (id >= MAP_RECORD)
			record_fits &= !pinned_mismatch(maps, id, fds[id]);
	}
	mismatch = counts_mismatch(maps, fds, size_is_given);
	if (mismatch && fds[MAP_CONTROL] >= 0)
		log_warn(
			"replacing the maps pinned in %s, as %s: pod directories are walked again, and other counts start from zero",
			pins->path, mismatch);
	if (mismatch)
		pins_clear(pins);

	for (enum map_id id = 0; id < MAP_COUNT; id++) {
		maps->resumed[id] =
			!mismatch &&
			(id >= MAP_RECORD ? record_fits : !pinned_mismatch(maps, id, fds[id]));
		if (maps->resumed[id] && r == 0)
			r = bpf_map__reuse_fd(map_get(maps, id), fds[id]);
		close_fd(&fds[id]);
	}
	return r;
}

static void part_add(struct maps *maps, int fd)
{
	maps->parts[maps->part_count].fd = fd;
	maps->parts[maps->part_count].chunks = map_info(fd).max_entries;
	maps->part_count++;
}

static int parts_open(struct maps *maps)
{
	uint32_t id;

	part_add(maps, maps->fd[MAP_INODES]);
	for (uint32_t index = 0; index < NT_EXTENSIONS &&
				 bpf_map_lookup_elem(maps->fd[MAP_EXTENSIONS], &index, &id) == 0;
	     index++) {
		int fd = bpf_map_get_fd_by_id(id);

		if (fd < 0)
			return fd;
		part_add(maps, fd);
	}
	return 0;
}

uint64_t maps_capacity(const struct maps *maps)
{
	uint64_t chunks = 0;

	for (uint32_t part = 0; part < maps->part_count; part++)
		chunks += maps->parts[part].chunks;
	return chunks;
}

int maps_extend(struct maps *maps, uint32_t chunks)
{
	const struct bpf_map *first = map_get(maps, MAP_INODES);
	struct bpf_map_info types = map_info(maps->fd[MAP_INODES]);
	AUTO(close_fd) int btf_fd = bpf_btf_get_fd_by_id(types.btf_id);
	AUTO(free_memory) char *name = xasprintf("nt_inodes_%u", maps->part_count);
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = bpf_map__map_flags(first),
		    .btf_fd = (uint32_t)btf_fd, .btf_key_type_id = types.btf_key_type_id,
		    .btf_value_type_id = types.btf_value_type_id);
	uint32_t index = maps->part_count - 1;
	AUTO(close_fd) int fd = -1;
	int r;

	if (index == NT_EXTENSIONS || btf_fd < 0)
		return btf_fd < 0 ? btf_fd : -E2BIG;
	fd = bpf_map_create(BPF_MAP_TYPE_HASH, name, types.key_size, types.value_size, chunks,
			    &options);
	if (fd < 0)
		return fd;
	maps->control->abi_version = NT_ABI_EXTENDED;
	r = bpf_map_update_elem(maps->fd[MAP_EXTENSIONS], &index, &fd, BPF_ANY);
	if (r == 0)
		part_add(maps, TAKE_FD(fd));
	return r;
}

static void *map_memory(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

/* The kernel waits for running programs after an update of a map of maps. */
static int barrier_open(struct maps *maps)
{
	LIBBPF_OPTS(bpf_map_create_opts, options);

	maps->barrier_inner_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "nt_barrier_in", 4, 4, 1, NULL);
	if (maps->barrier_inner_fd < 0)
		return maps->barrier_inner_fd;
	options.inner_map_fd = (uint32_t)maps->barrier_inner_fd;
	maps->barrier_fd =
		bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "nt_barrier", 4, 4, 1, &options);
	return MIN(maps->barrier_fd, 0);
}

int maps_barrier(const struct maps *maps)
{
	uint32_t zero = 0;

	return bpf_map_update_elem(maps->barrier_fd, &zero, &maps->barrier_inner_fd, BPF_ANY);
}

static int map_and_pin(struct maps *maps, const struct pins *pins)
{
	int r;

	for (enum map_id id = 0; id < MAP_COUNT; id++)
		maps->fd[id] = bpf_map__fd(map_get(maps, id));
	maps->control = map_memory(maps->fd[MAP_CONTROL], sizeof(struct nt_control));
	maps->owners = map_memory(maps->fd[MAP_OWNERS], OWNERS_BYTES);
	if (!maps->control || !maps->owners)
		return -errno;
	if (!maps->resumed[MAP_CONTROL])
		maps->control->abi_version = NT_ABI_VERSION;
	maps->control->sweeping = 0;

	r = parts_open(maps) ?: barrier_open(maps);
	for (enum map_id id = 0; id < MAP_COUNT && r == 0; id++)
		if (!maps->resumed[id])
			r = pins_put(pins, map_names[id], maps->fd[id]);
	return r;
}

int maps_open(struct maps *maps, const struct pins *pins, uint64_t max_inodes, struct error *error)
{
	uint64_t chunks = howmany(max_inodes ?: FIRST_INODES, NT_CHUNK_INODES);
	int r;

	*maps = (struct maps){ .barrier_fd = -1, .barrier_inner_fd = -1 };
	r = libbpf_num_possible_cpus();
	if (r < 0)
		return error_set(error, r, "cannot read the number of CPUs; mount /sys");
	maps->cpu_count = (size_t)r;
	if (max_inodes > MAPS_MOST_INODES)
		return error_set(error, -ERANGE,
				 "--max-inodes is more than the maps can count; keep it under 2Gi");
	r = object_open(OBJECT_CALLS, &maps->object, error);
	if (r < 0)
		return r;

	bpf_map__set_max_entries(map_get(maps, MAP_INODES), (uint32_t)chunks);
	if (!kernel_allocates_in_programs()) {
		bpf_map__set_map_flags(map_get(maps, MAP_INODES), 0);
		bpf_map__set_map_flags(bpf_map__inner_map(map_get(maps, MAP_EXTENSIONS)), 0);
		bpf_map__set_map_flags(map_get(maps, MAP_CGROUPS), 0);
	}
	r = reuse_pinned(maps, pins, max_inodes != 0);
	if (r < 0)
		return error_set(error, r,
				 "cannot take over the pinned maps: %s; run `nodetally cleanup`",
				 strerror(-r));
	r = object_load(maps->object, error);
	if (r < 0)
		return r;
	r = map_and_pin(maps, pins);
	if (r < 0)
		return error_set(
			error, r,
			"cannot map or pin the BPF maps: %s; check --pin-dir and the memory limit",
			strerror(-r));
	return 0;
}

void maps_close(struct maps *maps)
{
	if (!maps->object)
		return;
	if (maps->control)
		munmap((void *)maps->control, sizeof(struct nt_control));
	if (maps->owners)
		munmap((void *)maps->owners, OWNERS_BYTES);
	while (maps->part_count > 1)
		close(maps->parts[--maps->part_count].fd);
	close_fd(&maps->barrier_fd);
	close_fd(&maps->barrier_inner_fd);
	bpf_object__close(TAKE(maps->object));
}

int maps_share(const struct maps *maps, struct bpf_object *object)
{
	int r = 0;

	for (enum map_id id = 0; id < MAP_COUNT && r == 0; id++) {
		struct bpf_map *map = bpf_object__find_map_by_name(object, map_names[id]);

		if (map)
			r = bpf_map__reuse_fd(map, maps->fd[id]);
	}
	return r;
}

int map_each(int fd, void (*visit)(const void *key, const void *value, void *context),
	     void *context)
{
	struct bpf_map_info info = map_info(fd);
	AUTO(free_memory) char *keys = xcalloc(BATCH_ENTRIES, info.key_size);
	AUTO(free_memory) char *values = xcalloc(BATCH_ENTRIES, info.value_size);
	uint64_t position = 0;
	int r = 0;

	if (!info.id)
		return -EBADF;
	for (void *from = NULL; r == 0; from = &position) {
		uint32_t count = BATCH_ENTRIES;

		r = bpf_map_lookup_batch(fd, from, &position, keys, values, &count, NULL);
		if (r < 0 && r != -ENOENT)
			return r;
		for (size_t i = 0; i < count; i++)
			visit(keys + i * info.key_size, values + i * info.value_size, context);
	}
	return 0;
}

struct nt_cpu *maps_read_cpus(const struct maps *maps)
{
	AUTO(free_memory) struct nt_cpu *cpus = xcalloc(maps->cpu_count, sizeof(*cpus));
	uint32_t zero = 0;

	return bpf_map_lookup_elem(maps->fd[MAP_CPUS], &zero, cpus) < 0 ? NULL : TAKE(cpus);
}

static uint64_t round_up_to_power_of_two(uint64_t value)
{
	uint64_t power = 1;

	while (power < value)
		power *= 2;
	return power;
}

static uint64_t hash_bytes(const struct bpf_map *map, uint64_t room, uint64_t entries)
{
	const uint64_t header = 48 + 8, key = 8;
	uint64_t entry = header + key + bpf_map__value_size(map);

	if (!(bpf_map__map_flags(map) & BPF_F_NO_PREALLOC))
		entries = room;
	else
		entry = entry > 128 && entry <= 192 ? 192 : round_up_to_power_of_two(entry);
	return BUCKET_BYTES * round_up_to_power_of_two(room) + entries * entry;
}

uint64_t maps_hash_bytes(const struct maps *maps, enum map_id id, uint64_t entries)
{
	return hash_bytes(map_get(maps, id), bpf_map__max_entries(map_get(maps, id)), entries);
}

uint64_t maps_bytes(const struct maps *maps, size_t cgroups, size_t dirs)
{
	int64_t chunks = maps->control->chunks;
	uint64_t bytes = maps_hash_bytes(maps, MAP_INODES, (uint64_t)MAX(chunks, 0));

	for (uint32_t part = 1; part < maps->part_count; part++)
		bytes += hash_bytes(map_get(maps, MAP_INODES), maps->parts[part].chunks, 0);
	return bytes + maps_hash_bytes(maps, MAP_OVERFLOW, 0) +
	       maps_hash_bytes(maps, MAP_LOANS, 0) + NT_UNPLACED * sizeof(__u64) +
	       maps_hash_bytes(maps, MAP_CGROUPS, cgroups) + maps_hash_bytes(maps, MAP_DIRS, dirs) +
	       OWNERS_BYTES + sizeof(struct nt_control) + maps->cpu_count * sizeof(struct nt_cpu);
}
