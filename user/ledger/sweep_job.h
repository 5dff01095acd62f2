/*
 * One reading of nt_inodes, with no walk of any directory. It empties the slots that it is told to,
 * and gives empty chunks back to the kernel.
 */
#pragma once

#include "kernel/map_calls.h"
#include "ledger/worker.h"

struct worker_job *sweep_job_new(const struct calls *calls);

/* Gives all of `from`'s inodes to `to`, or to nobody for 0. */
void sweep_job_move(struct worker_job *job, uint32_t from, uint32_t to);

/*
 * Also asks the filesystem about each inode that a cgroup owns, and drops those that were freed
 * unseen. `path` is a directory on it.
 */
void sweep_job_verify(struct worker_job *job, uint32_t fs, int host_fd, const char *path);

/* Of a job that is done: how many empty chunks it had to leave, as they were in use. */
size_t sweep_job_spared(const struct worker_job *job);
