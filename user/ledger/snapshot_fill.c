#include "ledger/snapshot_fill.h"

#include "base/alloc.h"
#include "ledger/births_job.h"
#include "ledger/capacity.h"
#include "ledger/cgroup_scan.h"
#include "ledger/dirs.h"
#include "ledger/repair.h"
#include "ledger/stakes.h"

/* Accounts that only linger until their quarantine ends never get one. */
static struct holder *holder_of(struct snapshot *snapshot, struct account *account)
{
	struct holder *holder = account->holder;

	if (holder)
		return holder;
	holder = account->holder = &snapshot->holders[snapshot->holder_count++];
	*holder = (struct holder){ .kind = account->kind,
				   .id = account->id,
				   .key = account->key,
				   .running = account->living_cgroups > 0,
				   .cpu_ns = account->counters.cpu_ns };
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
		holder->fs[fs].created = account->counters.created[fs];
		for (enum part part = 0; part < PARTS; part++) {
			holder->fs[fs].growth[part].gained = account->gained[fs][part];
			account->gained[fs][part] = 0;
		}
	}
	return holder;
}

/* Older inodes that a walk could not take in say nothing of a holder that makes no new ones. */
static uint64_t overflow_hidden(const struct overflow *overflow)
{
	return overflow->most ? overflow->most - overflow->least + overflow->unwalked : 0;
}

static uint64_t add_dir(struct ledger *ledger, const struct owned_dir *dir)
{
	const struct overflow *overflow = &dir->stake.overflow[dir->fs];
	uint64_t live = stake_live(ledger, &dir->stake, dir->fs) + overflow->least;
	struct holder *holder;
	struct holding *holding;

	if (!live || dir->stake.disowned)
		return 0;
	holder = holder_of(&ledger->snapshot, dir->stake.account);
	holder->walking |= dir_is_walking(dir);
	holding = &holder->fs[dir->fs];
	holding->inodes[dir->location] += live;
	holding->hidden[PART_OWN] += overflow_hidden(overflow);
	if (live > holding->largest_dir_inodes) {
		holding->largest_dir = dir->path;
		holding->largest_dir_inodes = live;
		holding->largest_dir_location = dir->location;
	}
	return live;
}

static void add_member(struct ledger *ledger, const struct member *member,
		       uint64_t attributed[FS_ROLES])
{
	struct holder *holder = holder_of(&ledger->snapshot, member->stake.account);

	holder->is_self |= member->id == ledger->fs[FS_NODE].reading.probe.caller_cgroup_id;
	for (enum fs_role fs = 0; fs < FS_ROLES && member->stake.slot; fs++) {
		const struct overflow *overflow = &member->stake.overflow[fs];
		uint64_t live = stake_live(ledger, &member->stake, fs) + overflow->least;

		holder->fs[fs].hidden[PART_ELSEWHERE] += overflow_hidden(overflow);
		/* They may be in a directory of its own for which there was no room either. */
		if (holder->kind == HOLDER_POD)
			holder->fs[fs].hidden[PART_OWN] += overflow->most;
		holder->fs[fs].inodes[LOCATION_ELSEWHERE] += live;
		attributed[fs] += live;
	}
}

static struct filesystem describe(const struct watched_fs *fs, uint64_t attributed)
{
	if (!fs->present)
		return (struct filesystem){ .type = "", .path = "" };
	return (struct filesystem){
		.present = true,
		.counted = fs->counted,
		.problem = *fs->problem.text ? fs->problem.text : NULL,
		.blocks_full = fs->reading.usage.blocks_full,
		.type = fs->reading.probe.type,
		.path = fs->path,
		.inodes = fs->reading.usage.inodes,
		.inodes_free = fs->reading.usage.inodes_free,
		.unattributed = fs->used - MIN(attributed, fs->used),
		.counts_anew = fs->counts_anew,
		.used_growth.gained = fs->used_gained,
		.unattributed_growth.gained = fs->unattributed_gained,
	};
}

static void add_holders(struct ledger *ledger, uint64_t attributed[FS_ROLES])
{
	struct snapshot *snapshot = &ledger->snapshot;

	snapshot->holders = xreallocarray(snapshot->holders, HASH_COUNT(ledger->accounts),
					  sizeof(*snapshot->holders));
	for (struct account *account = ledger->accounts; account; account = account->hh.next)
		account->holder = NULL;
	for (const struct member *member = ledger->members; member; member = member->hh.next) {
		if (member->stake.account)
			add_member(ledger, member, attributed);
	}
	for (const struct owned_dir *dir = ledger->dirs; dir; dir = dir->hh.next)
		attributed[dir->fs] += add_dir(ledger, dir);
}

/* What is hidden has no owner, or counts as the pod's `elsewhere`. A whole repair ends all doubt.
 */
static void limit_hidden(const struct ledger *ledger, struct snapshot *snapshot)
{
	const volatile struct nt_control *control = ledger->maps.control;
	bool is_full = control->lost.inodes_full != control->repaired.inodes_full;

	for (size_t i = 0; i < snapshot->holder_count && control->lost.inodes_full; i++) {
		for (enum fs_role role = 0; role < FS_ROLES; role++) {
			struct holding *holding = &snapshot->holders[i].fs[role];
			uint64_t most = is_full ? snapshot->fs[role].unattributed : 0;

			holding->hidden[PART_ELSEWHERE] =
				MIN(holding->hidden[PART_ELSEWHERE], most);
			most += is_full ? holding->inodes[LOCATION_ELSEWHERE] : 0;
			holding->hidden[PART_OWN] = MIN(holding->hidden[PART_OWN], most);
		}
	}
}

/* A volume from the pins may hold what another pod wrote while no agent ran. */
static void doubt_volumes(const struct ledger *ledger, struct snapshot *snapshot)
{
	const struct owned_dir *dir = ledger->discovery.loans_known ? NULL : ledger->dirs;

	for (; dir; dir = dir->hh.next)
		if (dir_is_volume(dir) && !dir->stake.disowned)
			snapshot->fs[dir->fs].doubt += stake_live(ledger, &dir->stake, dir->fs);
}

void report_build(struct ledger *ledger, uint64_t now_ms)
{
	struct snapshot *snapshot = &ledger->snapshot;
	uint64_t attributed[FS_ROLES] = {};

	if (snapshot->dated)
		job_free(&ledger->dating);
	*snapshot = (struct snapshot){
		.now_ms = now_ms,
		.holders = snapshot->holders,
		.bequests = ledger->bequests,
		.bequest_count = ledger->bequest_count,
		.dated = ledger->dating && job_done(ledger->dating),
		.searched = !ledger->discovery.behind,
		.seeded = ledger->seeded,
		.most_inodes = capacity_most_inodes(ledger),
	};
	ledger->bequest_count = 0;
	if (snapshot->dated)
		snapshot->births = births_job_result(ledger->dating, &snapshot->births_count);
	add_holders(ledger, attributed);
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		struct watched_fs *fs = &ledger->fs[role];

		snapshot->fs[role] = describe(fs, attributed[role]);
		fs->used_gained = fs->unattributed_gained = 0;
		fs->counts_anew = false;
	}
	limit_hidden(ledger, snapshot);
	repair_report(ledger, snapshot);
	doubt_volumes(ledger, snapshot);
}
