/*
 * One search for deleted files that their holder has closed and another holder has open. It gives
 * each to a slot for that pair of holders. It knows holders by their keys, as the loop told it.
 */
#pragma once

#include <pthread.h>

#include "kernel/map_calls.h"
#include "ledger/worker.h"
#include "model/snapshot.h"

/* Files that have gone from one slot to another. The series are as in struct handover. */
struct kept_move {
	uint32_t from, to; /* `from` is 0 if they had no owner */
	enum gauge_id gauge;
	struct nt_series deleted;
};

/* What a search has done that the loop has yet to learn. It holds the lock only while it moves one.
 */
struct kept_news {
	pthread_mutex_t lock;
	struct kept_move *moves;
	size_t move_count;
};

/* What a search needs to know of a slot that is in use. */
struct slot_facts {
	uint32_t index;
	uint64_t holder;	   /* 0: nobody */
	struct nt_keeping keeping; /* who made its files, and if they are kept, who keeps them */
	bool is_kept;
	bool is_live_log; /* a log directory of a pod that is running */
};

struct worker_job *keep_job_new(const struct maps *maps, int cgroups_fd, struct kept_news *news,
				const uint64_t inode_bytes[FS_ROLES]);

/* Before it is submitted. It leaves alone the slots and the cgroups that it is not told of. */
void keep_job_add_slot(struct worker_job *job, const struct slot_facts *facts);
void keep_job_add_cgroup(struct worker_job *job, uint64_t id, uint64_t holder, bool is_pod);

/* Once it is done: whether it could list the processes. */
bool keep_job_succeeded(const struct worker_job *job);
