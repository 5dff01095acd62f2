/*
 * A sweep is one reading of nt_inodes and nt_sizes, with no walk. It empties the slots of
 * removed cgroups, their shares, and directories and volumes that were given up, and gives empty
 * chunks back to the kernel.
 */
#pragma once

#include "ledger/pace.h"
#include "ledger/shares.h"

struct sweep {
	const struct maps *maps;
	struct worker *walker;
	const struct filesystems *filesystems;
	const struct owner_slots *slots;
	struct cgroup_table *cgroups;
	const struct dirs *dirs;
	const struct host_volumes *volumes;
	const struct shares *shares;

	struct worker_job *job;
	uint64_t looked_ms;
	int64_t waste[NT_FAMILIES];    /* chunks beyond the fewest possible, after the last sweep */
	uint64_t tracked[NT_FAMILIES]; /* entries, at that time */
	bool verify_wanted;	       /* until a job that verifies has ended */
	bool job_verifies;
	struct pace pace;
};

void sweep_tick(struct sweep *sweep, uint64_t now_ms);

/* Has a sweep ask the filesystems about each inode of a cgroup, and drop those freed unseen. */
void sweep_request_verify(struct sweep *sweep);

/* Drops the sweep under way. */
void sweep_cancel(struct sweep *sweep);
