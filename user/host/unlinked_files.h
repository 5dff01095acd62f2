/* The files without a name that a process has open or mapped, as /proc shows them. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* A descriptor, or for an `end` other than 0 a mapping. */
struct file_link {
	pid_t pid;
	int fd;
	uint64_t start, end;
};

/* Start from { 0 }. It can be left and taken up again, as a process may have a million files. */
struct unlinked_scan {
	pid_t pid; /* 0 once it has ended */
	DIR *fds;
	FILE *maps;
	char *line;
	size_t line_size;
};

void unlinked_scan_begin(struct unlinked_scan *scan, pid_t pid);
void unlinked_scan_end(struct unlinked_scan *scan);

/*
 * Looks at one more descriptor or mapping, and returns whether that seems to be unlinked. It goes
 * by the path's text alone: a stat could hang on a file of a dead NFS server.
 */
bool unlinked_scan_next(struct unlinked_scan *scan, struct file_link *out);

/* Returns an O_PATH descriptor of whatever is there now, or -1. */
int file_link_open(const struct file_link *link);

bool file_link_is_writable(const struct file_link *link);
