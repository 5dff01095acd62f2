/* Which mount a path is on, and its usage: at once if that needs no disk, else by a worker. */
#pragma once

#include "host/fs_inodes.h"
#include "kernel/map_calls.h"
#include "ledger/worker.h"

/* Keep one from call to call: it remembers what seldom changes. */
struct fs_reading {
	struct nt_probe probe;
	struct fs_usage usage;
};

/* Whether we have programs for its type, and which. */
bool fs_reading_hooks(const struct fs_reading *reading, enum object_kind *kind);

/* On the loop. Unless it `may_wait`, it returns -EAGAIN where a disk or a server would be asked. */
int fs_reading_take(const struct calls *calls, int host_fd, const char *path, bool may_wait,
		    struct fs_reading *reading);

/* The same as a job, which may wait. */
struct worker_job *fs_reading_job(const struct calls *calls, int host_fd, const char *path,
				  const struct fs_reading *last);
int fs_reading_result(const struct worker_job *job, struct fs_reading *reading);
