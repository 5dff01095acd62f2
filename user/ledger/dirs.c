#include "ledger/dirs.h"

#include <bpf/bpf.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/pod_dirs.h"
#include "ledger/accounts.h"
#include "ledger/adopt_job.h"
#include "ledger/births_job.h"
#include "ledger/discovery.h"
#include "ledger/loans.h"
#include "ledger/stakes.h"
#include "ledger/walk_job.h"

/* Evictions wait for every first pass, but only so long for the repeats of a busy tree. */
#define SETTLE_WAIT_MS 5000

_Static_assert(LOCATION_LAYER == 0 && LOCATION_EMPTYDIR == 1 && LOCATION_LOGS == 2 &&
		       LOCATION_OTHER == 3,
	       "nt_dirs stores these numbers");

struct owned_dir *dirs_find(const struct ledger *ledger, uint32_t slot)
{
	struct owned_dir *dir;

	HASH_FIND(hh, ledger->dirs, &slot, sizeof(slot), dir);
	return dir;
}

static struct owned_dir *dir_add(struct ledger *ledger, uint32_t slot, const struct nt_dir *entry,
				 enum dir_phase phase)
{
	struct owned_dir *dir = xcalloc(1, sizeof(*dir));

	*dir = (struct owned_dir){ .stake.is_dir = true,
				   .path = xstrdup(entry->path),
				   .root_ino = entry->root_ino,
				   .fs = entry->fs,
				   .location = entry->location,
				   .phase = phase };
	account_assign(&dir->stake.account, account_get(ledger, HOLDER_POD, entry->pod_uid));
	stake_bind(ledger, &dir->stake, slot, !ledger->opening);
	HASH_ADD(hh, ledger->dirs, stake.slot, sizeof(slot), dir);
	ledger->intake.at_rest = false;
	return dir;
}

static void dir_free(struct ledger *ledger, struct owned_dir *dir)
{
	HASH_DEL(ledger->dirs, dir);
	stake_bind(ledger, &dir->stake, 0, false);
	account_assign(&dir->stake.account, NULL);
	job_free(&dir->walk);
	free(dir->path);
	free(dir);
}

static void dir_release(struct ledger *ledger, struct owned_dir *dir)
{
	call_release_directory(&ledger->calls, dir->stake.slot);
	dir_free(ledger, dir);
}

static struct nt_dir dir_entry(const struct owned_dir *dir)
{
	struct nt_dir entry = { .root_ino = dir->root_ino,
				.fs = dir->fs,
				.location = dir->location };

	if (dir->phase == DIR_SETTLED)
		entry.state = NT_DIR_WALKED;
	if (dir->phase == DIR_SUPERSEDED)
		entry.state = NT_DIR_SUPERSEDED;
	snprintf(entry.pod_uid, sizeof(entry.pod_uid), "%s", dir->stake.account->id);
	snprintf(entry.path, sizeof(entry.path), "%s", dir->path);
	return entry;
}

static int dir_enter_phase(struct ledger *ledger, struct owned_dir *dir, enum dir_phase phase)
{
	struct nt_dir entry;

	dir->phase = phase;
	ledger->intake.at_rest = false;
	entry = dir_entry(dir);
	return bpf_map_update_elem(ledger->maps.fd[MAP_DIRS], &dir->stake.slot, &entry, BPF_ANY);
}

bool dir_is_volume(const struct owned_dir *dir)
{
	return dir->location == LOCATION_EMPTYDIR &&
	       !strstr(dir->path, "/" EMPTY_DIRS_PARENT "/" EMPTY_DIRS_NAME "/");
}

static bool load_entry(const void *key, const void *value, void *context)
{
	static const enum dir_phase phases[] = {
		[NT_DIR_UNWALKED] = DIR_NEW,
		[NT_DIR_WALKED] = DIR_SETTLED,
		[NT_DIR_SUPERSEDED] = DIR_SUPERSEDED,
	};
	struct nt_dir entry = *(const struct nt_dir *)value;
	uint32_t slot = *(const uint32_t *)key;
	struct ledger *ledger = context;
	struct owned_dir *dir;

	entry.pod_uid[sizeof(entry.pod_uid) - 1] = entry.path[sizeof(entry.path) - 1] = '\0';
	if (slot >= NT_OWNERS || entry.fs >= FS_ROLES || entry.location >= LOCATION_ELSEWHERE ||
	    entry.state >= ARRAY_SIZE(phases))
		return true;
	dir = dir_add(ledger, slot, &entry, phases[entry.state]);
	/* If it was a repair that superseded it, its count is too low until the walk has ended. */
	dir->stake.disowned = dir->phase == DIR_SUPERSEDED && dir_is_volume(dir);
	return true;
}

int dirs_load(struct ledger *ledger)
{
	int r = maps_each(&ledger->maps, MAP_DIRS, load_entry, ledger);

	/* An agent that was killed may have taken a slot and not yet said what for. */
	for (uint32_t slot = 1; r == 0 && slot < NT_OWNERS; slot++) {
		if (ledger->maps.owners[slot].cgroup_id == NT_OWNER_DIRECTORY &&
		    !dirs_find(ledger, slot))
			call_release_directory(&ledger->calls, slot);
	}
	return r;
}

void dirs_collect(struct ledger *ledger)
{
	for (struct claimed *claimed; (claimed = claims_next(&ledger->claims)); free(claimed)) {
		struct owned_dir *dir = dirs_find(ledger, claimed->slot);

		if (claimed->is_new) {
			dir = dir_add(ledger, claimed->slot, &claimed->entry, DIR_NEW);
			dir->recent = claimed->recent;
			dir->repairing = claimed->repairing;
		} else if (dir && dir->root_ino == claimed->entry.root_ino) {
			account_assign(&dir->stake.account,
				       account_get(ledger, HOLDER_POD, claimed->entry.pod_uid));
			dir_enter_phase(ledger, dir, dir->phase);
		}
		ledger->housekeeping_ms = 0;
	}
}

static void dir_replace(struct ledger *ledger, struct owned_dir *dir)
{
	struct nt_dir entry = dir_entry(dir);

	dir->walk = claims_replace_job(&ledger->claims, dir->stake.slot, &entry);
	dir->phase = DIR_REPLACING;
	ledger->intake.at_rest = false;
	worker_submit(&ledger->worker, dir->walk);
}

static void dir_walk_again(struct ledger *ledger, struct owned_dir *dir, enum rewalk rewalk)
{
	dir->rewalk = REWALK_NONE;
	dir->recent = false;
	dir->repairing = true;
	if (rewalk == REWALK_FROM_NOTHING)
		dir_replace(ledger, dir);
	else
		dir_enter_phase(ledger, dir, DIR_NEW);
}

void dirs_walk_again(struct ledger *ledger, bool from_nothing)
{
	enum rewalk rewalk = from_nothing ? REWALK_FROM_NOTHING : REWALK_ADDING;

	for (struct owned_dir *dir = ledger->dirs; dir; dir = dir->hh.next) {
		if (dir->phase == DIR_SETTLED)
			dir_walk_again(ledger, dir, rewalk);
		else if (dir->recent && dir->phase < DIR_SETTLED)
			dir->rewalk = rewalk;
	}
}

bool dir_is_walking(const struct owned_dir *dir)
{
	return !dir->repairing &&
	       (dir->phase == DIR_NEW || (dir->walk && !walk_job_has_passed(dir->walk)));
}

static void dir_advance(struct ledger *ledger, struct owned_dir *dir, bool adopted)
{
	if (dir->phase == DIR_NEW) {
		struct nt_dir entry = dir_entry(dir);

		dir->walk = walk_job_new(&ledger->calls, ledger->host_fd, dir->stake.slot, &entry,
					 dir->recent, &ledger->intake.batched_bytes);
		dir->phase = DIR_WALKING;
		worker_submit(&ledger->worker, dir->walk);
	} else if (dir->phase == DIR_WALKING && job_done(dir->walk)) {
		job_free(&dir->walk);
		dir->phase = DIR_WALKED;
	} else if (dir->phase == DIR_REPLACING && job_done(dir->walk)) {
		job_free(&dir->walk);
		dirs_collect(ledger);
		dir_enter_phase(ledger, dir, DIR_SUPERSEDED);
	} else if (dir->phase == DIR_ADOPTING && adopted) {
		dir_enter_phase(ledger, dir, DIR_SETTLED);
	}
	if (dir->phase == DIR_SETTLED && dir->rewalk)
		dir_walk_again(ledger, dir, dir->rewalk);
}

/* After the walks, so that a file which was unlinked ahead of its walk is found here. */
static void start_adoption(struct ledger *ledger)
{
	struct worker_job *job = adopt_job_new(&ledger->calls, ledger->cgroups_fd);
	bool recent = false, needed = false;
	struct owned_dir *dir;

	/* New pods first and by themselves: theirs is cheap, and what it finds is growth. */
	for (dir = ledger->dirs; dir; dir = dir->hh.next)
		recent |= dir->phase == DIR_WALKED && dir->recent;
	for (dir = ledger->dirs; dir; dir = dir->hh.next) {
		if (dir->phase != DIR_WALKED || dir->recent != recent)
			continue;
		if (!recent || discovery_limit_adoption(dir->stake.account, job)) {
			dir->phase = DIR_ADOPTING;
			needed = true;
		} else {
			dir_enter_phase(ledger, dir, DIR_SETTLED);
		}
	}
	if (needed) {
		ledger->intake.adoption = job;
		worker_submit(&ledger->worker, job);
	} else {
		job_free(&job);
	}
}

/* A directory stays an owner until it is empty, and then nothing can inherit from it. */
static bool dir_has_ended(struct ledger *ledger, struct owned_dir *dir, uint64_t now_ms)
{
	if (dir->walk || stake_live(ledger, &dir->stake, dir->fs))
		dir->empty_ms = 0;
	else if (!dir->empty_ms)
		dir->empty_ms = now_ms;
	/* A running sweep may have been told to empty this slot, so it must not be reused yet. */
	return dir->empty_ms && now_ms >= dir->empty_ms + QUARANTINE_MS &&
	       !(dir->phase == DIR_SUPERSEDED && ledger->sweep.job);
}

void dirs_tick(struct ledger *ledger, uint64_t now_ms)
{
	bool adopted = ledger->intake.adoption && job_done(ledger->intake.adoption);
	bool released = false, walked = false;
	bool old_unsettled = ledger->discovery.behind, at_rest = !ledger->discovery.behind;
	struct owned_dir *dir, *next;

	if (ledger->discovery.behind)
		ledger->intake.first_pass_ms = now_ms;
	else if (ledger->intake.at_rest)
		return;
	if (adopted)
		job_free(&ledger->intake.adoption);
	ledger->intake.unsettled = 0;
	for (dir = ledger->dirs; dir; dir = next) {
		dir_advance(ledger, dir, adopted);
		next = dir->hh.next; /* only now: a repair may have added one */
		if (dir_has_ended(ledger, dir, now_ms)) {
			dir_release(ledger, dir);
			released = true;
			continue;
		}
		at_rest &= dir->phase == DIR_SETTLED && !dir->empty_ms;
		if (dir->phase < DIR_SETTLED) {
			ledger->intake.unsettled++;
			walked |= dir->phase == DIR_WALKED;
			old_unsettled |= !dir->recent;
			if (!dir->recent && dir_is_walking(dir))
				ledger->intake.first_pass_ms = now_ms;
		}
	}
	/* An adoption reads every process, so one does for all that is found at the start. */
	if (walked && !ledger->intake.adoption && !(ledger->discovery.behind && !ledger->seeded))
		start_adoption(ledger);
	if (released)
		accounts_prune(ledger);
	ledger->intake.old_unsettled = old_unsettled;
	ledger->intake.at_rest = at_rest && !ledger->intake.adoption;
	ledger->seeded |= !old_unsettled || now_ms >= ledger->intake.first_pass_ms + SETTLE_WAIT_MS;
}

/* A pod that has left keeps what is being deleted, but not a bare root or one that fills again. */
static bool volume_is_vacated(const struct ledger *ledger, struct owned_dir *dir)
{
	uint64_t live = stake_live(ledger, &dir->stake, dir->fs), fewest = dir->fewest;
	bool has_left = !dir->stake.account->search && dir->phase == DIR_SETTLED;

	dir->fewest = has_left ? live : 0;
	return has_left && (live == 1 || (fewest && live > fewest));
}

void dirs_review_volumes(struct ledger *ledger)
{
	dirs_collect(ledger);
	for (struct owned_dir *dir = ledger->dirs; dir; dir = dir->hh.next) {
		if (dir->stake.disowned || !dir_is_volume(dir))
			continue;
		if (volume_is_vacated(ledger, dir) ||
		    loans_cover(ledger, dir->stake.account, dir->path)) {
			job_free(&dir->walk);
			dir->rewalk = REWALK_NONE;
			dir->stake.disowned = true;
			dir_enter_phase(ledger, dir, DIR_SUPERSEDED);
		}
	}
}

void dirs_date(struct ledger *ledger)
{
	ledger->dating = births_job_new(&ledger->calls, ledger->host_fd);
	for (const struct owned_dir *dir = ledger->dirs; dir; dir = dir->hh.next) {
		const struct holder *holder = dir->stake.account->holder;
		struct nt_dir entry = dir_entry(dir);

		if (holder && holder->fs[dir->fs].undated_ms)
			births_job_add(ledger->dating, holder->key, dir->stake.slot, &entry,
				       stake_live(ledger, &dir->stake, dir->fs),
				       holder->fs[dir->fs].undated_ms);
	}
	worker_submit(&ledger->worker, ledger->dating);
}

void dirs_forget_filesystem(struct ledger *ledger, enum fs_role fs)
{
	struct owned_dir *dir, *next;

	dirs_collect(ledger);
	job_free(&ledger->dating);
	HASH_ITER(hh, ledger->dirs, dir, next) {
		if (dir->fs == fs)
			dir_release(ledger, dir);
	}
}

void dirs_close(struct ledger *ledger)
{
	dirs_collect(ledger);
	job_free(&ledger->intake.adoption);
	job_free(&ledger->dating);
	while (ledger->dirs)
		dir_free(ledger, ledger->dirs);
}
