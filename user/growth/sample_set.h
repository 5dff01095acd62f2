/* The samples of one slot and gauge: a few live files, each of which stands for many. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/samples.h"

#define SAMPLE_SET_SIZE 32

struct file_sample {
	uint64_t ino, dir_ino, stamp; /* which file it is */
	uint64_t cgroup_id;
	char command[NT_COMMAND_SIZE];
	uint64_t weight;	 /* in inodes or KiB */
	uint64_t from_ms, to_ms; /* when those came */
	uint32_t level;		 /* the slot's net gain before that, which wraps */
	bool mixed;		 /* it also stands for files with another path */
	bool inherited;		 /* from another slot, so `level` says nothing */
	bool doubtful;		 /* it is young, and the young files around it do not last */

	uint64_t dir;	 /* tells its directory from others, while it is young */
	uint64_t serial; /* of its row in nt_kept_samples, or 0 */
	bool stored;	 /* that row is up to date */
	char path[];	 /* from the root of the filesystem, which is "" */
};

/* Start from { 0 }. */
struct sample_set {
	struct file_sample *items[SAMPLE_SET_SIZE + 1]; /* newest first, then lightest first */
	size_t count;
};

/* A copy of `fields` with that path, for the caller to free. */
struct file_sample *file_sample_new(const struct file_sample *fields, const char *path);

/*
 * If the set was full, two samples become one, and the other is returned for the caller to free.
 * They are close in time for their age, so the set spans seconds and weeks alike.
 */
struct file_sample *sample_set_add(struct sample_set *set, struct file_sample *sample,
				   uint64_t now_ms);

/* Returns it, for the caller to free. */
struct file_sample *sample_set_remove(struct sample_set *set, size_t index);

/*
 * How much of each one's weight is growth, given the slot's `level` now. The samples since any
 * moment get no more than the slot has gained since then. So a temporary file that is still there
 * gets next to nothing, and nor does a log that is cut as fast as it is written.
 */
void sample_set_gains(const struct sample_set *set, uint32_t level,
		      uint64_t gains[SAMPLE_SET_SIZE]);
