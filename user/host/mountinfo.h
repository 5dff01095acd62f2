/*
 * Reads /proc/PID/mountinfo, one line at a time. libmount does not serve: it holds the whole table
 * in memory, loses the escapes in overlay options, and may read block devices to resolve /dev/root.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "base/arena.h"

struct mount_entry {
	unsigned long id, parent_id;
	dev_t dev;
	const char *root; /* the directory of its filesystem that it shows */
	const char *point;
	bool writable;
	const char *type;
	const char *options; /* the filesystem's own, still escaped */
};

struct mount_table {
	FILE *file; /* NULL reads as an empty table */
	char *top;  /* if set, only mounts below this are listed, with `point` relative to it */
	char *line;
	size_t size;
	struct mount_entry entry;
};

/* The mounts that `pid` sees; 0 is this process. Empty if they cannot be read. */
struct mount_table mount_table_open(pid_t pid);
void mount_table_close(struct mount_table *table);

/* The next mount, valid until the next call, or NULL. A malformed line is skipped. */
const struct mount_entry *mount_table_next(struct mount_table *table);

/* The value of `name=` among an overlay's options, or NULL. The caller frees it. */
char *mountinfo_overlay_option(const char *options, const char *name);

/* An overlay's lower directories, from `lowerdir=` or from each `lowerdir+=` and `datadir+=`. */
struct strings mountinfo_overlay_lowers(const char *options, struct arena *arena);
