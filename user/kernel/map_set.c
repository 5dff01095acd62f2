#include "kernel/map_set.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <time.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "kernel/links.h"

#define OWNERS_BYTES (NT_OWNERS * sizeof(struct nt_owner))
#define BYTES_BYTES  (NT_OWNERS * sizeof(struct nt_owner_bytes))

/* A hash map's buckets take memory from the start, so room beyond this is added on demand. */
#define FIRST_INODES (8 << 20)
#define FIRST_SIZES  (2 << 20)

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
	[MAP_WITHIN] = "nt_within",
	[MAP_SHARES] = "nt_shares",
	[MAP_VOLUMES] = "nt_volumes",
	[MAP_KEEPINGS] = "nt_keepings",
	[MAP_SAMPLES] = "nt_samples",
	[MAP_SAMPLED] = "nt_sampled",
	[MAP_SHUFFLE] = "nt_shuffle",
	[MAP_KEPT_SAMPLES] = "nt_kept_samples",
	[MAP_WAITS] = "nt_waits",
	[MAP_THREADS] = "nt_threads",
	[MAP_SIZES] = "nt_sizes",
	[MAP_SIZE_PARTS] = "nt_size_parts",
	[MAP_BYTES] = "nt_bytes",
	[MAP_SIZE_CONTROL] = "nt_size_control",
	[MAP_RECORD] = "nt_record",
	[MAP_GAUGES] = "nt_gauges",
	[MAP_DEPARTURES] = "nt_departures",
	[MAP_BACKOFFS] = "nt_backoffs",
};

/* All objects share these too, but each agent has its own. */
static const char *const unpinned_names[] = { "nt_alarms", "nt_alarm_cpus", "nt_alarm_ring" };

static struct bpf_map *map_get(const struct maps *maps, enum map_id id)
{
	return bpf_object__find_map_by_name(maps->object, map_names[id]);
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
	    (info.type != BPF_MAP_TYPE_ARRAY_OF_MAPS &&
	     info.value_size != bpf_map__value_size(map)) ||
	    (id != MAP_INODES && id != MAP_SIZES && info.max_entries != bpf_map__max_entries(map)))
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

static bool all_fit(const struct maps *maps, const int *fds, enum map_id first, enum map_id end)
{
	while (first < end && !pinned_mismatch(maps, first, fds[first]))
		first++;
	return first == end;
}

static int reuse_pinned(struct maps *maps, const struct pins *pins, bool size_is_given,
			bool count_bytes)
{
	int fds[MAP_COUNT], r = 0;
	bool record_fits, sizes_fit;
	const char *mismatch;

	for (enum map_id id = 0; id < MAP_COUNT; id++)
		fds[id] = pins_get(pins, map_names[id]);
	record_fits = all_fit(maps, fds, MAP_RECORD, MAP_COUNT);
	sizes_fit = count_bytes && size_links_pinned(pins) &&
		    all_fit(maps, fds, MAP_SIZES, MAP_RECORD) &&
		    pinned_version(fds[MAP_SIZE_CONTROL]) == NT_SIZES_VERSION;
	/* Before new maps are pinned, which these links would vouch for. */
	for (enum object_kind kind = OBJECT_EXT4; kind < HOOKED_OBJECTS && !sizes_fit; kind++)
		size_links_remove(pins, kind);
	mismatch = counts_mismatch(maps, fds, size_is_given);
	if (mismatch && fds[MAP_CONTROL] >= 0)
		log_warn(
			"replacing the maps pinned in %s, as %s: pod directories are walked again, and other counts start from zero",
			pins->path, mismatch);
	if (mismatch)
		pins_clear(pins);

	for (enum map_id id = 0; id < MAP_COUNT; id++) {
		maps->resumed[id] =
			!mismatch && (id >= MAP_RECORD	? record_fits
				      : id >= MAP_SIZES ? sizes_fit
							: !pinned_mismatch(maps, id, fds[id]));
		if (maps->resumed[id] && r == 0)
			r = bpf_map__reuse_fd(map_get(maps, id), fds[id]);
		close_fd(&fds[id]);
	}
	return r;
}

static int chunk_maps_open(struct maps *maps)
{
	struct chunk_map *inodes = &maps->chunks[NT_FAMILY_INODES];
	struct chunk_map *sizes = &maps->chunks[NT_FAMILY_SIZES];

	*inodes = (struct chunk_map){ map_names[MAP_INODES], maps->fd[MAP_EXTENSIONS],
				      .used = &maps->control->chunks };
	*sizes = (struct chunk_map){ map_names[MAP_SIZES], maps->fd[MAP_SIZE_PARTS],
				     .used = &maps->size_control->chunks };
	return chunk_map_open(inodes, maps->fd[MAP_INODES])
		       ?: chunk_map_open(sizes, maps->fd[MAP_SIZES]);
}

int maps_extend(struct maps *maps, enum nt_family family, uint32_t chunks)
{
	if (family == NT_FAMILY_INODES)
		maps->control->abi_version = NT_ABI_EXTENDED;
	return chunk_map_extend(&maps->chunks[family], chunks);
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
	maps->within = map_memory(maps->fd[MAP_WITHIN], sizeof(struct nt_within));
	maps->size_control = map_memory(maps->fd[MAP_SIZE_CONTROL], sizeof(struct nt_size_control));
	maps->bytes = map_memory(maps->fd[MAP_BYTES], BYTES_BYTES);
	if (!maps->control || !maps->owners || !maps->within || !maps->size_control || !maps->bytes)
		return -errno;
	if (!maps->resumed[MAP_SIZE_CONTROL])
		*maps->size_control =
			(struct nt_size_control){ NT_SIZES_VERSION, .since_s = time(NULL) };
	if (!maps->resumed[MAP_CONTROL])
		maps->control->abi_version = NT_ABI_VERSION;
	maps->control->sweeping = 0;

	r = chunk_maps_open(maps) ?: barrier_open(maps);
	for (enum map_id id = 0; id < MAP_COUNT && r == 0; id++)
		if (!maps->resumed[id])
			r = pins_put(pins, map_names[id], maps->fd[id]);
	return r;
}

/* Those to which programs add entries. */
static void preallocate(struct maps *maps)
{
	static const enum map_id ids[] = { MAP_INODES, MAP_EXTENSIONS, MAP_CGROUPS, MAP_SHARES,
					   MAP_SIZES,  MAP_SIZE_PARTS, MAP_SAMPLES, MAP_SAMPLED,
					   MAP_WAITS,  MAP_THREADS };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		struct bpf_map *map = map_get(maps, ids[i]);

		bpf_map__set_map_flags(bpf_map__inner_map(map) ?: map, 0);
	}
}

int maps_open(struct maps *maps, const struct pins *pins, uint64_t max_inodes, bool count_bytes,
	      struct error *error)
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
	bpf_map__set_max_entries(
		map_get(maps, MAP_SIZES),
		count_bytes ? (uint32_t)MIN(chunks * SIZE_CHUNKS_MOST, FIRST_SIZES / NT_SMALL_SIZES)
			    : 1);
	bpf_map__set_max_entries(
		map_get(maps, MAP_THREADS),
		(uint32_t)MAX(maps->cpu_count * NT_THREADS_PER_CPU, NT_THREADS_LEAST));
	if (!kernel_allocates_in_programs())
		preallocate(maps);
	r = reuse_pinned(maps, pins, max_inodes != 0, count_bytes);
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
	if (maps->within)
		munmap((void *)maps->within, sizeof(struct nt_within));
	if (maps->size_control)
		munmap((void *)maps->size_control, sizeof(struct nt_size_control));
	if (maps->bytes)
		munmap((void *)maps->bytes, BYTES_BYTES);
	for (enum nt_family family = 0; family < NT_FAMILIES; family++)
		chunk_map_close(&maps->chunks[family]);
	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++)
		bpf_object__close(maps->sizers[kind]);
	close_fd(&maps->barrier_fd);
	close_fd(&maps->barrier_inner_fd);
	bpf_object__close(TAKE(maps->object));
}

int maps_open_object(const struct maps *maps, enum object_kind kind, struct bpf_object **out,
		     struct error *error)
{
	int r = object_open(kind, out, error);

	for (size_t i = 0; i < MAP_COUNT + ARRAY_SIZE(unpinned_names) && r == 0; i++) {
		const char *name = i < MAP_COUNT ? map_names[i] : unpinned_names[i - MAP_COUNT];
		struct bpf_map *map = bpf_object__find_map_by_name(*out, name);

		r = map ? bpf_map__reuse_fd(map,
					    bpf_object__find_map_fd_by_name(maps->object, name))
			: 0;
		if (r < 0)
			error_set(
				error, r,
				"cannot set up the %s programs: %s; check the limit on open files",
				object_name(kind), strerror(-r));
	}
	return r;
}

void maps_follow_clock(const struct maps *maps)
{
	time_t now_s = time(NULL);

	if (now_s < maps->size_control->since_s)
		maps->size_control->since_s = now_s;
}

struct nt_cpu *maps_read_cpus(const struct maps *maps)
{
	AUTO(free_memory) struct nt_cpu *cpus = xcalloc(maps->cpu_count, sizeof(*cpus));
	uint32_t zero = 0;

	return bpf_map_lookup_elem(maps->fd[MAP_CPUS], &zero, cpus) < 0 ? NULL : TAKE(cpus);
}

uint64_t maps_bytes(const struct maps *maps, size_t cgroups, size_t dirs)
{
	uint64_t bytes = maps->cpu_count * sizeof(struct nt_cpu);
	const uint64_t entries[MAP_RECORD] = { [MAP_CGROUPS] = cgroups, [MAP_DIRS] = dirs };

	for (enum map_id id = 0; id < MAP_RECORD; id++)
		if (id != MAP_INODES && id != MAP_SIZES && id != MAP_CPUS)
			bytes += map_memory_bytes(maps->fd[id], entries[id]);
	for (const struct chunk_map *map = maps->chunks; map < maps->chunks + NT_FAMILIES; map++) {
		int64_t used = *map->used;

		for (uint32_t part = 0; part < map->part_count; part++)
			bytes += map_memory_bytes(map->parts[part].fd,
						  part ? 0 : (uint64_t)MAX(used, 0));
	}
	return bytes;
}
