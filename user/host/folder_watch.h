/* The names that appear in a directory, by inotify. A watch does not block an unmount. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Starts zeroed. */
struct folder_watch {
	bool is_open;
	int fd;
	dev_t dev;
	ino_t ino;
};

void folder_watch_close(struct folder_watch *watch);

/*
 * Visits what was made in the directory `dir_fd`, or moved there, since the last call. Returns
 * false if that may not be all: it is another directory, too much has happened, or the node has no
 * inotify instance left. `st` is the directory's.
 */
bool folder_watch_read(struct folder_watch *watch, int dir_fd, const struct stat *st,
		       void (*visit)(const char *name, void *context), void *context);
