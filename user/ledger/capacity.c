#include "ledger/capacity.h"

#include <inttypes.h>

#include "base/log.h"

/* The process while it walks, and the other maps. */
#define OTHER_BYTES (64 << 20)

#define RETRY_MS 10000

uint64_t capacity_most_chunks(const struct capacity *capacity, enum nt_family family)
{
	const struct chunk_map *map = &capacity->maps->chunks[family];
	const struct memory_cgroup *memory = capacity->memory;
	uint64_t other = chunk_map_capacity(&capacity->maps->chunks[NT_FAMILIES - 1 - family]);
	uint64_t most = MAPS_MOST_INODES / NT_CHUNK_INODES;

	if (capacity->is_fixed)
		most = family == NT_FAMILY_SIZES ? other : 0;
	if (family == NT_FAMILY_SIZES)
		most *= SIZE_CHUNKS_MOST;
	if (map->part_count > NT_EXTENSIONS)
		most = 0;
	/* A map cannot be reclaimed, so one that outgrew the limit would get the agent killed. */
	if (memory->limit)
		most = MIN(most, excess(memory->limit, OTHER_BYTES + memory->cache_allowance +
							       other * CHUNK_ROOM_BYTES) /
					 CHUNK_ROOM_BYTES);
	return MAX(most, chunk_map_capacity(map));
}

uint64_t capacity_most_inodes(const struct capacity *capacity)
{
	return capacity_most_chunks(capacity, NT_FAMILY_INODES) * NT_CHUNK_INODES;
}

static void family_tick(struct capacity *capacity, enum nt_family family, uint64_t now_ms)
{
	const struct chunk_map *map = &capacity->maps->chunks[family];
	uint64_t room = chunk_map_capacity(map),
		 more = MIN(room, capacity_most_chunks(capacity, family) - room);
	uint64_t width = family == NT_FAMILY_SIZES ? NT_SMALL_SIZES : NT_CHUNK_INODES;
	const char *what = family == NT_FAMILY_SIZES ? "sizes" : "inodes";
	int r;

	if (!more || !*map->used || *map->used < (int64_t)(room / 4 * 3) ||
	    now_ms < capacity->retry_ms)
		return;
	r = maps_extend(capacity->maps, family, (uint32_t)more);
	if (r == 0) {
		log_info("made room for %" PRIu64 " %s", (room + more) * width, what);
		return;
	}
	if (!capacity->retry_ms)
		log_warn("cannot make room for more than %" PRIu64
			 " %s: %s; raise the memory limit",
			 room * width, what, strerror(-r));
	capacity->retry_ms = now_ms + RETRY_MS;
}

void capacity_tick(struct capacity *capacity, uint64_t now_ms)
{
	for (enum nt_family family = 0; family < NT_FAMILIES; family++)
		family_tick(capacity, family, now_ms);
}
