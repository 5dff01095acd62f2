/* Files that hold data, and what the ledger says of their bytes. */
#pragma once

#include "kernel/node.h"

#define KIB 1024L
#define MIB (1024 * KIB)

/* From this size on, the programs keep a file's size in another way. */
#define LARGE_FILE (64 * MIB)

/* Writes at the descriptor's position. */
void write_bytes(int fd, int64_t bytes);

/* Both make the file if need be. The second takes no memory, whatever the size. */
void append_to(const char *path, int64_t bytes);
void allocate(const char *path, int64_t bytes);

/* Appends to `dir`/0 to `dir`/`count - 1`. */
void make_data_files(const char *dir, int count, int64_t bytes_each);

int64_t bytes_of(int fd);
int64_t bytes_free(void);

/* Writes /var back, after which the cheap hooks have seen everything. */
void disk_sync(void);

struct gauge bytes_gauge(void);
int64_t bytes_held(const char *id, enum location location);
int64_t bytes_gained(const char *id, enum part part); /* in the last five minutes */

/* Asks for the exact hooks, and waits until the counts have caught up. */
void exact_hooks_await(void);

/* Skips the time for which they are kept, and waits until they have gone. */
void exact_hooks_expire(void);

/* A task that grows and shrinks the files 0 to 7 of a directory until it is stopped. */
void resize_files(const void *dir);

/*
 * As AWAIT_EQUAL, but the agent does no work meanwhile, and the wait is too short for a writeback.
 * So it is the hooks that got it right. XFS needs the moment, since it frees in the background.
 */
#define SOON_EQUAL(got, want)                                                                      \
	for (uint64_t until_ = soon_deadline();                                                    \
	     !await_check((int64_t)(got), (int64_t)(want), until_, #got, __FILE__, __LINE__);)     \
	usleep(10000)

uint64_t soon_deadline(void);
