/* One call on a whole filesystem that may wait for its disk, and so is made on a worker. */
#pragma once

#include "ledger/filesystems.h"

/* `fd` is a directory on it, open for reading. Returns 0 or -errno. */
typedef int fs_call(int fd);

struct worker_job *fs_job_start(struct worker *worker, const struct filesystems *filesystems,
				enum fs_role role, fs_call *call);

/* Once the job is done: that of the call, or why the directory could not be opened. */
int fs_job_result(const struct worker_job *job);
