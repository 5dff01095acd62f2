/* Takes in the inodes that a pod directory already has, while it is being written to. */
#pragma once

#include "kernel/map_calls.h"
#include "ledger/worker.h"

/*
 * The root must belong to `slot` already. For `recent`, see call_take(), and for `batched_bytes`,
 * struct tree_walk.
 */
struct worker_job *walk_job_new(const struct maps *maps, int host_fd, uint32_t slot,
				const struct nt_dir *dir, bool recent, size_t *batched_bytes);

/* Whether it has been through the tree once. Further passes only look for what renames hid. */
bool walk_job_has_passed(const struct worker_job *job);
