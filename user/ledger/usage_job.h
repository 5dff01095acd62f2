/* The walk on demand, for `explain`. It has a thread to itself, so nothing else waits for it. */
#pragma once

#include "host/memory_cgroup.h"
#include "ledger/host_volumes.h"
#include "ledger/places.h"
#include "model/usage.h"

#define USAGE_LIMIT_MS 6000

struct usage_walker {
	const struct host_volumes *volumes;
	const struct dirs *dirs;

	struct worker worker;
	struct memory_cgroup memory; /* a copy of the ledger's, whose descriptor it borrows */
	atomic_bool busy;	     /* with a job, even one that nobody wants any more */
};

int usage_walker_start(struct usage_walker *walker, const struct host_volumes *volumes,
		       const struct memory_cgroup *memory);

struct usage_job;

/*
 * Plans the walk of a holder of the last snapshot, takes `places`, and copies all else that it
 * needs. The windows are those of struct usage_walk. NULL if no directory of that holder is known.
 */
struct usage_job *usage_job_new(struct usage_walker *walker, const struct snapshot *snapshot,
				const struct holder *holder, struct places places,
				const uint64_t window_ms[FS_RESOURCES]);

/* False while another is under way. */
bool usage_job_start(struct usage_job *job);

/* NULL until it is done. */
const struct usage *usage_job_result(const struct usage_job *job);

/* Never waits. Takes NULL. */
void usage_job_free(struct usage_job *job);
