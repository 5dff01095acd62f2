#include "ledger/capacity.h"

#include <inttypes.h>

#include "base/log.h"

/* The process while it walks, and the other maps. */
#define OTHER_BYTES (64 << 20)

#define RETRY_MS 10000

static uint64_t most_chunks(const struct ledger *ledger)
{
	const struct memory_cgroup *memory = &ledger->memory;
	uint64_t most = MAPS_MOST_INODES / NT_CHUNK_INODES;

	if (ledger->config.max_inodes || ledger->maps.part_count > NT_EXTENSIONS)
		most = 0;
	/* A map cannot be reclaimed, so one that outgrew the limit would get the agent killed. */
	if (memory->limit)
		most = MIN(most, excess(memory->limit, OTHER_BYTES + memory->cache_allowance) /
					 MAPS_CHUNK_BYTES);
	return MAX(most, maps_capacity(&ledger->maps));
}

uint64_t capacity_most_inodes(const struct ledger *ledger)
{
	return most_chunks(ledger) * NT_CHUNK_INODES;
}

void capacity_tick(struct ledger *ledger, uint64_t now_ms)
{
	uint64_t room = maps_capacity(&ledger->maps), more = MIN(room, most_chunks(ledger) - room);
	int r;

	if (!more || ledger->maps.control->chunks < (int64_t)(room / 4 * 3) ||
	    now_ms < ledger->extend_after_ms)
		return;
	r = maps_extend(&ledger->maps, (uint32_t)more);
	if (r == 0) {
		log_info("made room for %" PRIu64 " inodes", (room + more) * NT_CHUNK_INODES);
		return;
	}
	if (!ledger->extend_after_ms)
		log_warn("cannot make room for more than %" PRIu64
			 " inodes: %s; raise the memory limit",
			 room * NT_CHUNK_INODES, strerror(-r));
	ledger->extend_after_ms = now_ms + RETRY_MS;
}
