/* The maps: taken over from the pin directory if they fit this release, else made anew. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "abi/sizes.h"
#include "abi/volume_maps.h"
#include "abi/waits.h"
#include "kernel/chunk_maps.h"
#include "kernel/map_fds.h"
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
	MAP_WITHIN,
	MAP_SHARES,
	MAP_VOLUMES,
	MAP_KEEPINGS,
	MAP_SAMPLES,
	MAP_SAMPLED,
	MAP_SHUFFLE,
	MAP_KEPT_SAMPLES,
	MAP_WAITS,
	MAP_THREADS,
	/* Bytes. They start anew, all together, unless they were counted wherever inodes were. */
	MAP_SIZES,
	MAP_SIZE_PARTS,
	MAP_BYTES,
	MAP_SIZE_CONTROL,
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
	volatile struct nt_control *control; /* the programs write these at any time */
	volatile struct nt_owner *owners;
	volatile struct nt_within *within;
	volatile struct nt_size_control *size_control;
	volatile struct nt_owner_bytes *bytes;
	bool resumed[MAP_COUNT]; /* an earlier agent made it */

	struct chunk_map chunks[NT_FAMILIES];

	/* The loaded objects that count bytes, by the kind of the inode programs; else NULL. */
	struct bpf_object *_Atomic sizers[HOOKED_OBJECTS];

	size_t cpu_count;
	int barrier_fd, barrier_inner_fd;
};

#define MAPS_MOST_INODES INT32_MAX /* what a count can hold */

/* For each chunk of inodes that --max-inodes allows: two of small sizes, and one of large ones. */
#define SIZE_CHUNKS_MOST 3

/*
 * With a `max_inodes` of 0 it takes over nt_inodes at any size, for maps_extend() to add to. Close
 * `maps` after a failure too.
 */
int maps_open(struct maps *maps, const struct pins *pins, uint64_t max_inodes, bool count_bytes,
	      struct error *error);
void maps_close(struct maps *maps);

/* Opens an object that will use these maps. `*out` is the caller's even after a failure. */
int maps_open_object(const struct maps *maps, enum object_kind kind, struct bpf_object **out,
		     struct error *error);

/* Returns once every program that was running has ended. Takes some milliseconds. */
int maps_barrier(const struct maps *maps);

/* Adds a part with room for `chunks`. Takes some milliseconds. */
int maps_extend(struct maps *maps, enum nt_family family, uint32_t chunks);

/* Call it now and then: if the wall clock is set back, new files must not pass for old ones. */
void maps_follow_clock(const struct maps *maps);

/* Returns `cpu_count` entries for the caller to free, or NULL with errno set. */
struct nt_cpu *maps_read_cpus(const struct maps *maps);

/* The kernel memory of all but the record. */
uint64_t maps_bytes(const struct maps *maps, size_t cgroups, size_t dirs);
