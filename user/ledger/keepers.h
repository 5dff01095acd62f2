/*
 * Deleted files that stay open count for whoever keeps them open. Each pair of a keeper and a maker
 * has a slot, which searches fill and the closing of files empties.
 */
#pragma once

#include "ledger/cgroup_table.h"
#include "ledger/dirs.h"
#include "ledger/keep_job.h"
#include "ledger/pace.h"

struct keepers {
	int cgroups_fd;
	const struct maps *maps;
	struct worker *worker;
	struct accounts *accounts;
	struct owner_slots *slots;
	const struct cgroup_table *cgroups;
	const struct dirs *dirs;
	struct kept_news news;

	struct keeping *table;
	struct worker_job *job;
	struct open_search search;
	struct pace pace;
	bool unsearched_heir;	    /* a keeper has ended since the last search began */
	struct handover *handovers; /* lent to the snapshot */
};

/* Reads nt_keepings, as an earlier agent left it. The cgroups and directories must be known. */
void keepers_open(struct keepers *keepers);

/* Once the worker has been stopped. */
void keepers_close(struct keepers *keepers);

/* Starts a search, unless one is under way or the last was too costly for another so soon. */
void keepers_search(struct keepers *keepers, enum search_need need, uint64_t now_ms);

/* Drops the search under way. It moves no file after this. */
void keepers_cancel(struct keepers *keepers);

/* Frees the slots that have been emptied, and looks who has the files of keepers that have ended.
 */
void keepers_tick(struct keepers *keepers, uint64_t now_ms);

/* Before accounts_report(): the slots of keepers that have ended count for their heirs. */
void keepers_follow_heirs(struct keepers *keepers);

/* Once the makers have been reported. */
void keepers_report(struct keepers *keepers, struct snapshot *snapshot);
