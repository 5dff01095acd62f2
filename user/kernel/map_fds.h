/* What can be done with any map, given its descriptor. */
#pragma once

#include <bpf/bpf.h>

/* All zero if there is no such map. */
struct bpf_map_info map_info(int fd);

/* Calls `visit` for every entry of a hash map. */
int map_each(int fd, void (*visit)(const void *key, const void *value, void *context),
	     void *context);

/* Its kernel memory, from the number of `entries` in use and the allocator's size classes. */
uint64_t map_memory_bytes(int fd, uint64_t entries);
