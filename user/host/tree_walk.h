/*
 * A depth-first reading of a directory tree that the caller drives, one entry at a time. It holds
 * a handful of descriptors however deep the tree is.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

/* The limit on `batched_bytes`. A batch takes half of what is left: 400,000 short names at most. */
#define TREE_WALK_BATCH_BYTES (24 << 20)

struct tree_level;

struct tree_walk {
	struct tree_level *levels;
	size_t depth;
	/*
	 * If this is set first, entries come by inode number and may be seconds old. It counts what
	 * has been read ahead, and walks that share it stay under one limit together.
	 */
	size_t *batched_bytes;
	time_t last_change; /* the newest ctime of the directories read to their end */
	bool astray;	    /* a directory moved away under the walk, which ended early */
	bool miscounted;    /* a directory has more subdirectories than were listed */
	int error;	    /* the first -errno that made it skip something */
};

/* Goes into the directory that `fd` has open for reading, and takes it over. It may be -errno. */
void tree_walk_enter(struct tree_walk *walk, int fd);

/* The next entry but "." and "..", and the directory that it is in. NULL at the end. */
const struct dirent *tree_walk_next(struct tree_walk *walk, int *dir_fd);

/* Goes back to the parent of the current directory, whatever is left to read in that. */
void tree_walk_leave(struct tree_walk *walk);

/* Closes all but the current directory, for a walk that has to wait. */
void tree_walk_park(struct tree_walk *walk);

/* Leaves it zeroed, ready for another tree. */
void tree_walk_end(struct tree_walk *walk);
