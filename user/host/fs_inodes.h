/* What a filesystem says about its own inodes and blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/snapshot.h"

/* Start it zeroed, and again for another filesystem: it remembers what seldom changes. */
struct fs_usage {
	uint32_t magic;
	struct fs_room {
		uint64_t total, free;
		uint64_t reserved; /* for root */
	} of[FS_RESOURCES];
	uint64_t inode_bytes; /* that an inode takes from the free blocks; 0 if they have a table */
	bool blocks_full;     /* XFS, whose inode total is now set by the blocks that are left */
	uint64_t xfs_blocks, xfs_inode_limit;
};

static inline uint64_t fs_room_used(const struct fs_room *room)
{
	return room->total - room->free - room->reserved;
}

/* `fd` is any directory on the filesystem. */
int fs_usage_read(int fd, struct fs_usage *usage);

/* On XFS, past the ends of files of at least that size. No data changes. `fd` must not be O_PATH.
 */
int fs_free_spare_blocks(int fd, uint64_t least_file_bytes);

/* Returns 1 if inode `ino` is allocated, 0 if it is free, or -errno. `fd` must not be O_PATH. */
int fs_inode_exists(int fd, uint32_t magic, uint64_t ino);
