/* Takes in what no walk can see: unlinked and O_TMPFILE files that are still open. */
#pragma once

#include "kernel/map_calls.h"
#include "ledger/worker.h"

/* Looks at every process of the host, for directories that were in use before we came. */
struct worker_job *adopt_job_new(const struct maps *maps, int cgroups_fd);

/* Limits it to the processes of this cgroup and of others given so, for pods that are new. */
void adopt_job_limit_to(struct worker_job *job, const char *cgroup);
