/*
 * Keeps byte counts from lagging where that could mislead. It attaches the exact hooks, and then
 * has the filesystem written back, which brings the files that were behind up to date.
 */
#pragma once

#include "ledger/filesystems.h"

struct fs_exactness {
	uint64_t until_ms; /* for so long the exact hooks are wanted */
	struct worker_job *writeback;
	bool caught_up; /* a writeback has ended since it was attached */

	int64_t drift;	     /* of statfs from the counts, since they were last known to be right */
	uint64_t drifted_ms; /* since when that has been too much; 0 while it is not */
	bool unknown;	     /* they may have drifted while no agent ran */
};

struct exactness {
	struct size_hooks *hooks;
	const struct filesystems *filesystems;
	struct worker *finder;
	struct worker *syncer;

	struct worker_job *change;
	unsigned asked, attached; /* a bit for each kind: in the last change, and by it */
	struct fs_exactness fs[FS_ROLES];
};

/* Once the workers have been stopped. */
void exactness_close(struct exactness *exactness);

/* For a filesystem that has just begun to be counted, perhaps from an earlier agent's counts. */
void exactness_begin(struct exactness *exactness, enum fs_role role, uint64_t now_ms);

/* Returns whether that is news, which needs a tick. */
bool exactness_want(struct exactness *exactness, enum fs_role role, uint64_t now_ms);

/* Returns whether a job is under way. */
bool exactness_tick(struct exactness *exactness, uint64_t now_ms);

/* Follows the drift, and fills in `exact` and `lag`. Every holder must have been reported. */
void exactness_report(struct exactness *exactness, struct snapshot *snapshot);
