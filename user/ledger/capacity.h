/* Room in nt_inodes and nt_sizes, which follows the number in use. */
#pragma once

#include "host/memory_cgroup.h"
#include "kernel/map_set.h"

struct capacity {
	struct maps *maps;
	const struct memory_cgroup *memory;
	bool is_fixed; /* by --max-inodes; else it grows as far as the memory limit allows */

	uint64_t retry_ms; /* not 0 once there was no memory for more room */
};

/* How many chunks there can ever be room for. */
uint64_t capacity_most_chunks(const struct capacity *capacity, enum nt_family family);

/* How many inodes can ever be tracked at once. */
uint64_t capacity_most_inodes(const struct capacity *capacity);

/* Adds room well before it is needed, as only an agent can. */
void capacity_tick(struct capacity *capacity, uint64_t now_ms);

/* Whether an inode or a size has found no room since the last repair began. */
static inline bool capacity_is_exceeded(const struct maps *maps)
{
	return maps->control->lost.inodes_full != maps->control->repaired.inodes_full;
}
