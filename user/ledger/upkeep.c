#include "ledger/upkeep.h"

#include <linux/magic.h>

#include "base/clock.h"
#include "ledger/cgroup_scan.h"
#include "ledger/stakes.h"
#include "ledger/sweep_job.h"

/* A sweep reads all of nt_inodes, so there must be enough to gain, and it gets 5% of a core. */
#define WASTED_CHUNKS  64
#define ORPHANS	       256
#define ORPHAN_WAIT_MS 10000
#define LEAST_PAUSE_MS 1000
#define COST_FACTOR    20

struct needs {
	size_t orphans; /* removed cgroups that still own inodes */
	bool overdue;	/* one has for long, or a repair is waiting */
	int64_t waste;
};

static bool is_orphan(const struct ledger *ledger, const struct member *member, uint64_t now_ms)
{
	return member->removed_ms && now_ms >= member->removed_ms + QUARANTINE_MS &&
	       !stake_is_empty(ledger, &member->stake);
}

/* Not while a walk may still be moving what exists out of it. */
static bool is_leftover(const struct ledger *ledger, const struct owned_dir *dir)
{
	return dir->phase == DIR_SUPERSEDED && !ledger->intake.old_unsettled &&
	       !stake_is_empty(ledger, &dir->stake);
}

static int64_t chunks_wasted(const struct ledger *ledger)
{
	return ledger->maps.control->chunks - (int64_t)(stakes_total(ledger) / NT_CHUNK_INODES);
}

static int64_t waste_allowed(const struct ledger *ledger)
{
	const volatile struct nt_control *control = ledger->maps.control;
	bool full = control->lost.inodes_full != control->repaired.inodes_full;

	return full ? 0 : MAX(WASTED_CHUNKS, control->chunks / 16);
}

static struct needs needs_of(struct ledger *ledger, uint64_t now_ms)
{
	struct needs needs = { .overdue = ledger->repair.verify, .waste = chunks_wasted(ledger) };
	const struct member *member = ledger->census.removed ? ledger->members : NULL;
	const struct owned_dir *dir = ledger->intake.at_rest ? NULL : ledger->dirs;

	for (; member; member = member->hh.next) {
		if (is_orphan(ledger, member, now_ms)) {
			needs.orphans++;
			needs.overdue |= now_ms >= member->removed_ms + ORPHAN_WAIT_MS;
		} else if (member->removed_ms && !member->children && !ledger->census.fold_ms) {
			/* Its last inode has gone, by a sweep or otherwise. */
			if (stake_is_empty(ledger, &member->stake))
				ledger->census.fold_ms = now_ms;
		}
	}
	for (; dir; dir = dir->hh.next)
		needs.overdue |= is_leftover(ledger, dir);
	return needs;
}

/* Before 6.15, asking ext4 for an inode that holds an extended attribute marks it as corrupt. */
static bool can_verify(const struct watched_fs *fs)
{
	return fs->counted &&
	       (fs->reading.usage.magic == XFS_SUPER_MAGIC || kernel_at_least(6, 15));
}

static void sweep_start(struct ledger *ledger, uint64_t now_ms)
{
	struct worker_job *job = sweep_job_new(&ledger->calls);

	for (const struct member *member = ledger->members; member; member = member->hh.next) {
		if (is_orphan(ledger, member, now_ms))
			sweep_job_move(job, member->stake.slot, census_heir_slot(ledger, member));
	}
	for (const struct owned_dir *dir = ledger->dirs; dir; dir = dir->hh.next) {
		if (is_leftover(ledger, dir))
			sweep_job_move(job, dir->stake.slot, 0);
	}
	ledger->sweep.verifying = ledger->repair.verify;
	for (enum fs_role role = 0; role < FS_ROLES && ledger->sweep.verifying; role++) {
		if (can_verify(&ledger->fs[role]))
			sweep_job_verify(job, role, ledger->host_fd, ledger->fs[role].path);
	}

	ledger->sweep.job = job;
	worker_submit(&ledger->worker, job);
}

static void sweep_finish(struct ledger *ledger, uint64_t now_ms)
{
	ledger->sweep.waste = chunks_wasted(ledger) - (int64_t)sweep_job_spared(ledger->sweep.job);
	ledger->sweep.tracked = stakes_total(ledger);
	ledger->sweep.pace =
		(struct pace){ .ended_ms = now_ms, .cost_ms = ledger->sweep.job->cpu_ns / 1000000 };
	if (ledger->sweep.verifying)
		ledger->repair.verify = false;
	job_free(&ledger->sweep.job);
	ledger->census.fold_ms = now_ms;
}

void upkeep_tick(struct ledger *ledger, uint64_t now_ms)
{
	struct needs needs;

	if (ledger->sweep.job && job_done(ledger->sweep.job))
		sweep_finish(ledger, now_ms);
	if (ledger->sweep.job || now_ms < beat_after(ledger->sweep.looked_ms))
		return;
	ledger->sweep.looked_ms = now_ms;
	needs = needs_of(ledger, now_ms);
	ledger->sweep.waste = MIN(ledger->sweep.waste, needs.waste);
	/* Chunks that were sparse at the last sweep may be empty by now. */
	if (ledger->sweep.waste > WASTED_CHUNKS && stakes_total(ledger) < ledger->sweep.tracked / 2)
		ledger->sweep.waste = 0;

	/* When slots run short, the cost no longer matters. */
	if (needs.orphans < NT_OWNERS / 8 &&
	    !pace_allows(&ledger->sweep.pace, now_ms, LEAST_PAUSE_MS, COST_FACTOR))
		return;
	if (needs.overdue || needs.orphans >= ORPHANS ||
	    needs.waste - ledger->sweep.waste > waste_allowed(ledger))
		sweep_start(ledger, now_ms);
}

void upkeep_drop_jobs(struct ledger *ledger)
{
	job_free(&ledger->sweep.job);
}
