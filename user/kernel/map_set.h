/* The maps: taken over from the pin directory if they fit this release, else made anew. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/maps.h"
#include "kernel/objects.h"
#include "kernel/pins.h"

enum map_id {
	MAP_INODES,
	MAP_OWNERS,
	MAP_DIRS,
	MAP_CGROUPS,
	MAP_CPUS,
	MAP_CONTROL,
	/* The first release had none of these, and each may be empty. */
	MAP_EXTENSIONS,
	MAP_OVERFLOW,
	MAP_UNPLACED,
	MAP_LOANS,
	/* The record of growth. It is dropped with the counts, but they can be kept without it. */
	MAP_RECORD,
	MAP_GAUGES,
	MAP_DEPARTURES,
	MAP_BACKOFFS,
	MAP_COUNT,
};

struct maps {
	struct bpf_object *object; /* OBJECT_CALLS, loaded */
	int fd[MAP_COUNT];
	volatile struct nt_control *control; /* the programs write these two at any time */
	volatile struct nt_owner *owners;
	bool resumed[MAP_COUNT]; /* an earlier agent made it */

	/* nt_inodes, then its extensions. A part is set before it is counted, and never changes. */
	struct {
		int fd;
		uint32_t chunks; /* how many it can hold */
	} parts[1 + NT_EXTENSIONS];
	_Atomic uint32_t part_count;

	size_t cpu_count;
	int barrier_fd, barrier_inner_fd;
};

#define MAPS_MOST_INODES INT32_MAX /* what a count can hold */

/*
 * With a `max_inodes` of 0 it takes over nt_inodes at any size, for maps_extend() to add to. Close
 * `maps` after a failure too.
 */
int maps_open(struct maps *maps, const struct pins *pins, uint64_t max_inodes, struct error *error);
void maps_close(struct maps *maps);

/* Makes an object that is not loaded yet use these maps. */
int maps_share(const struct maps *maps, struct bpf_object *object);

/* Returns once every program that was running has ended. Takes some milliseconds. */
int maps_barrier(const struct maps *maps);

/* Calls `visit` for every entry of the hash map `fd`. */
int map_each(int fd, void (*visit)(const void *key, const void *value, void *context),
	     void *context);

/* How many chunks all parts have room for. */
uint64_t maps_capacity(const struct maps *maps);

/* Adds a part with room for `chunks`. Takes some milliseconds. */
int maps_extend(struct maps *maps, uint32_t chunks);

/* The most kernel memory that room for a chunk takes, once it is used. */
#define MAPS_CHUNK_BYTES (192 + 2 * 16)

/* Returns `cpu_count` entries for the caller to free, or NULL with errno set. */
struct nt_cpu *maps_read_cpus(const struct maps *maps);

/* Kernel memory, from the number of entries in each map and the allocator's size classes. */
uint64_t maps_bytes(const struct maps *maps, size_t cgroups, size_t dirs);
uint64_t maps_hash_bytes(const struct maps *maps, enum map_id id, uint64_t entries);
