/* nt_inodes or nt_sizes, with the extensions that give it more room: its parts. */
#pragma once

#include <stdint.h>

#include "abi/maps.h"

/* The most kernel memory that room for a chunk takes, once it is used. */
#define CHUNK_ROOM_BYTES (192 + 2 * 16)

struct chunk_map {
	const char *name;
	int extensions_fd;
	volatile __s64 *used; /* chunks, in all parts */

	/* A part is set before it is counted, and never changes. */
	struct {
		int fd;
		uint32_t chunks; /* how many it can hold */
	} parts[1 + NT_EXTENSIONS];
	_Atomic uint32_t part_count;
};

/* With the first three fields set. `first_fd` stays the caller's. */
int chunk_map_open(struct chunk_map *map, int first_fd);
void chunk_map_close(struct chunk_map *map);

/* How many chunks all parts have room for. */
uint64_t chunk_map_capacity(const struct chunk_map *map);

/* Adds a part with room for `chunks`. Takes some milliseconds. */
int chunk_map_extend(struct chunk_map *map, uint32_t chunks);
