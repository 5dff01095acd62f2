#include "ledger/capacity.h"

#include <inttypes.h>

#include "base/log.h"

/* The process while it walks, and the other maps. */
#define OTHER_BYTES (64 << 20)

#define RETRY_MS 10000

static uint64_t most_chunks(const struct capacity *capacity)
{
	const struct memory_cgroup *memory = capacity->memory;
	uint64_t most = MAPS_MOST_INODES / NT_CHUNK_INODES;

	if (capacity->is_fixed || capacity->maps->part_count > NT_EXTENSIONS)
		most = 0;
	/* A map cannot be reclaimed, so one that outgrew the limit would get the agent killed. */
	if (memory->limit)
		most = MIN(most, excess(memory->limit, OTHER_BYTES + memory->cache_allowance) /
					 MAPS_CHUNK_BYTES);
	return MAX(most, maps_capacity(capacity->maps));
}

uint64_t capacity_most_inodes(const struct capacity *capacity)
{
	return most_chunks(capacity) * NT_CHUNK_INODES;
}

void capacity_tick(struct capacity *capacity, uint64_t now_ms)
{
	uint64_t room = maps_capacity(capacity->maps),
		 more = MIN(room, most_chunks(capacity) - room);
	int r;

	if (!more || capacity->maps->control->chunks < (int64_t)(room / 4 * 3) ||
	    now_ms < capacity->retry_ms)
		return;
	r = maps_extend(capacity->maps, (uint32_t)more);
	if (r == 0) {
		log_info("made room for %" PRIu64 " inodes", (room + more) * NT_CHUNK_INODES);
		return;
	}
	if (!capacity->retry_ms)
		log_warn("cannot make room for more than %" PRIu64
			 " inodes: %s; raise the memory limit",
			 room * NT_CHUNK_INODES, strerror(-r));
	capacity->retry_ms = now_ms + RETRY_MS;
}
