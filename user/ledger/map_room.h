/* How much of nt_inodes and nt_sizes the images and the volumes' old files may fill. The rest is
 * for pods. */
#pragma once

#include "ledger/capacity.h"

/* In eighths of what a map can ever hold. The gaps keep work from starting and stopping. */
enum room_mark {
	ROOM_TO_BEGIN = 3,
	ROOM_TO_GO_ON = 4,
	ROOM_TO_STAY = 6,
};

struct map_room {
	int64_t chunks[NT_FAMILIES];
};

static inline struct map_room map_room(const struct capacity *capacity, enum room_mark mark)
{
	struct map_room room;

	for (enum nt_family family = 0; family < NT_FAMILIES; family++) {
		uint64_t chunks = capacity_most_chunks(capacity, family) * mark / 8;

		/* A walk goes only a little past the point at which a map is extended. */
		if (mark != ROOM_TO_STAY)
			chunks = MIN(chunks,
				     chunk_map_capacity(&capacity->maps->chunks[family]) * 13 / 16);
		room.chunks[family] = (int64_t)chunks;
	}
	return room;
}

/* Safe from any thread. */
static inline bool map_room_is_left(const struct maps *maps, struct map_room room)
{
	for (enum nt_family family = 0; family < NT_FAMILIES; family++)
		if (*maps->chunks[family].used >= MAX(room.chunks[family], 1))
			return false;
	return true;
}
