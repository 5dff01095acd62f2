/*
 * Reads one holder's directories within a time limit, to tell where its files are and where they
 * grow. It follows no symlink and enters no mount. The caller drives it, and brings the clock.
 */
#pragma once

#include <sys/types.h>

#include "host/tree_walk.h"
#include "host/usage_tree.h"

/* Of a root with more inodes, about so many are asked for their times. */
#define USAGE_SAMPLES 32768

#define USAGE_WALK_DEPTH 4096

struct usage_root {
	const char *path; /* on the host. A file stands for its directory */
	ino_t ino; /* of a directory that is an owner, which no other root's walk enters; or 0 */
	uint32_t slot; /* of such a directory, for `weigh` */
	enum fs_role fs;
	enum location location;
	bool shared;			 /* others have files there too */
	bool untrusted;			 /* the path itself may have been given a symlink */
	uint64_t expected[FS_RESOURCES]; /* by the kernel's count, at most */
	uint64_t inode_bytes;		 /* as in struct gauge */
};

struct usage_walk {
	/* Set by the caller. The rest starts as zeros. */
	int host_fd;
	struct usage_root *roots; /* the walk changes them, and their order */
	size_t root_count;
	uint64_t limit_ms;
	uint64_t window_ms[FS_RESOURCES]; /* what came in this time makes the rate; 0 for no rate */
	/*
	 * Whether the inode is the holder's, and the bytes that it counts for it, without the disk.
	 * It is asked in a root that is shared, or is too large to ask the disk about every file.
	 */
	bool (*weigh)(void *context, const struct usage_root *root, ino_t ino, uint64_t *bytes);
	void *context;
	struct arena *arena; /* for the result */

	struct usage result;

	struct tree_walk tree;
	struct usage_tree sums;
	size_t begun;
	double found[FS_RESOURCES][PARTS];
	int64_t wall_ms; /* at the start */
	uint64_t started_ms, resumed_ms;
	uint64_t entered_ms[USAGE_TREE_DEPTH]; /* of each directory that it is in */
};

/* Reads a few entries. True once `result` is filled in, and no descriptor is left. */
bool usage_walk_step(struct usage_walk *walk, uint64_t now_ms);

/* For a walk that has ended or not. */
void usage_walk_end(struct usage_walk *walk);
