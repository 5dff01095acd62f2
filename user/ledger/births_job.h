/* Reads when the files of pod directories were made, to stand in for a past that nobody saw. */
#pragma once

#include "kernel/map_calls.h"
#include "ledger/worker.h"
#include "model/snapshot.h"

struct worker_job *births_job_new(const struct calls *calls, int host_fd);

/* A directory that has been walked, and has `inodes`. Only those born before `before_ms` count. */
void births_job_add(struct worker_job *job, uint64_t holder_key, uint32_t slot,
		    const struct nt_dir *dir, uint64_t inodes, uint64_t before_ms);

/* Once the job is done: one for each directory. They last as long as the job. */
const struct births *births_job_result(const struct worker_job *job, size_t *count);
