#include "ledger/cgroup_scan.h"

#include <malloc.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/cgroup_path.h"
#include "host/cgroups.h"
#include "ledger/accounts.h"
#include "ledger/discovery.h"
#include "ledger/stakes.h"

struct visit {
	struct ledger *ledger;
	uint64_t now_ms;
};

struct member *census_find(const struct ledger *ledger, uint64_t id)
{
	struct member *member;

	HASH_FIND(hh, ledger->members, &id, sizeof(id), member);
	return member;
}

static struct member *member_get(struct ledger *ledger, uint64_t id)
{
	struct member *member = census_find(ledger, id);

	if (!member) {
		member = xcalloc(1, sizeof(*member));
		member->id = id;
		HASH_ADD(hh, ledger->members, id, sizeof(id), member);
	}
	return member;
}

static void member_free(struct ledger *ledger, struct member *member)
{
	HASH_DEL(ledger->members, member);
	ledger->census.removed -= member->removed_ms != 0;
	stake_bind(ledger, &member->stake, 0, false);
	account_assign(&member->stake.account, NULL);
	account_assign(&member->counted, NULL);
	free(member);
}

static void member_note_removed(struct ledger *ledger, struct member *member, uint64_t now_ms)
{
	if (member->removed_ms)
		return;
	member->removed_ms = now_ms;
	ledger->census.removed++;
}

static bool is_pod(const struct account *account)
{
	return account && account->kind == HOLDER_POD;
}

/* A cgroup cannot be renamed or moved, so this is settled when it is first seen. */
static void member_place(const struct visit *visit, struct member *member,
			 const struct cgroup_node *node)
{
	const struct member *parent = census_find(visit->ledger, node->parent_id);
	bool inherited = parent && is_pod(parent->counted);
	struct cgroup_place place;
	struct account *account;

	/* A user with a delegated cgroup can call it anything, and must not pass for a pod. */
	if (cgroup_path_parse(node->path, &place) && (inherited || !node->delegated)) {
		account = account_get(visit->ledger, HOLDER_POD, place.pod_uid);
		if (!inherited || place.is_container)
			discovery_note_cgroup(visit->ledger, account, node->path,
					      place.is_container, visit->now_ms);
	} else {
		account = account_get(visit->ledger, HOLDER_CGROUP, node->path);
	}
	account_assign(&member->stake.account, account);
	account_assign(&member->counted, account);
	account->living_cgroups++;
	member->living = member->was_living = true;
}

static bool note_node(const struct cgroup_node *node, void *context)
{
	const struct visit *visit = context;
	struct member *member = member_get(visit->ledger, node->id);

	member->in_tree = true;
	if (node->parent_id)
		member->parent_id = node->parent_id;
	if (!member->was_living)
		member_place(visit, member, node);
	return true;
}

static int scan_tree(struct visit *visit)
{
	struct ledger *ledger = visit->ledger;

	for (struct member *member = ledger->members; member; member = member->hh.next)
		member->in_tree = false;
	return cgroups_scan(ledger->cgroups_fd, "/", note_node, visit);
}

static bool note_entry(const void *key, const void *value, void *context)
{
	const struct visit *visit = context;
	struct member *member = member_get(visit->ledger, *(const uint64_t *)key);

	member->entry = *(const struct nt_cgroup *)value;
	member->in_map = true;
	if (member->entry.parent_id)
		member->parent_id = member->entry.parent_id;
	if (member->entry.removed)
		member_note_removed(visit->ledger, member, visit->now_ms);
	if (member->entry.owner != member->stake.slot)
		stake_bind(visit->ledger, &member->stake, member->entry.owner,
			   !visit->ledger->opening);
	return true;
}

/* Entries before lanes: time that moves from one to the other meanwhile is late, never double. */
static int read_maps(struct visit *visit)
{
	struct ledger *ledger = visit->ledger;
	AUTO(free_memory) struct nt_cpu *cpus = NULL;
	int r = maps_each(&ledger->maps, MAP_CGROUPS, note_entry, visit);

	for (struct member *member = ledger->members; member; member = member->hh.next)
		member->pending_ns = 0;
	cpus = maps_read_cpus(&ledger->maps);
	for (size_t cpu = 0; cpus && cpu < ledger->maps.cpu_count; cpu++) {
		for (size_t i = 0; i < NT_CPU_LANES; i++) {
			const struct nt_cpu_lane *lane = &cpus[cpu].lanes[i];
			struct member *member =
				lane->pending_ns ? census_find(ledger, lane->cgroup_id) : NULL;

			if (member)
				member->pending_ns += lane->pending_ns;
		}
	}
	return r;
}

static bool has_ended(const struct member *member)
{
	return member->removed_ms || (member->was_living && !member->living);
}

/* The nearest ancestor that has not ended. NULL if that is outside our tree and has no entry. */
static struct member *heir_of(const struct ledger *ledger, const struct member *member,
			      uint64_t *id)
{
	struct member *heir;

	do {
		*id = member->parent_id;
		member = heir = census_find(ledger, *id);
	} while (heir && has_ended(heir));
	return heir;
}

/* A pod's counters include its ended cgroups, even those that came and went unseen. */
static struct account *ended_counted_for(const struct ledger *ledger, const struct member *member)
{
	while (member && !member->was_living && has_ended(member))
		member = census_find(ledger, member->parent_id);
	return member && is_pod(member->counted) ? member->counted : NULL;
}

static void member_bequeath(struct ledger *ledger, struct member *member)
{
	uint64_t heir_id;
	const struct member *heir = heir_of(ledger, member, &heir_id);
	struct account *from = member->stake.account, *to = heir ? heir->stake.account : NULL;

	if (from && from != to && !from->living_cgroups && member->stake.slot)
		account_bequeath(ledger, from, to);
	account_assign(&member->stake.account, to);
	account_assign(&member->counted, ended_counted_for(ledger, member));
}

static void settle_members(struct ledger *ledger)
{
	struct member *member;

	for (member = ledger->members; member; member = member->hh.next) {
		member->children = 0;
		if (member->living && (!member->in_tree || member->removed_ms)) {
			member->living = false;
			member->stake.account->living_cgroups--;
			ledger->discovery.due_ms = 0; /* a pod's search may have ended */
		}
	}
	for (member = ledger->members; member; member = member->hh.next) {
		struct member *parent =
			has_ended(member) ? census_find(ledger, member->parent_id) : NULL;

		if (parent)
			parent->children++;
		if (has_ended(member))
			member_bequeath(ledger, member);
	}
}

static void counters_add(struct counters *sum, const struct member *member, bool ended_too)
{
	sum->cpu_ns += member->entry.cpu_ns + member->pending_ns +
		       (ended_too ? member->entry.ended_cpu_ns : 0);
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		sum->created[fs] += member->entry.inodes_created[fs] +
				    (ended_too ? member->entry.ended_inodes_created[fs] : 0);
}

static bool member_fold(struct ledger *ledger, struct member *member)
{
	const struct member *parent = census_find(ledger, member->parent_id);

	if (parent && parent->living && !parent->in_map)
		call_add_cgroup(&ledger->calls, parent->id, parent->parent_id);
	if (!call_fold(&ledger->calls, member->id, member->parent_id, member->entry.cpu_ns,
		       member->pending_ns))
		return false;
	if (member->counted && (!parent || parent->counted != member->counted))
		counters_add(&member->counted->carried, member, true);
	return true;
}

/* Children go first, so every removed cgroup keeps a path to its heir, across restarts too. */
static void fold_members(struct ledger *ledger, uint64_t now_ms)
{
	struct member *member, *next;

	ledger->census.fold_ms = 0;
	HASH_ITER(hh, ledger->members, member, next) {
		if (!has_ended(member) || member->children ||
		    !stake_is_empty(ledger, &member->stake))
			continue;
		ledger->census.fold_ms = now_ms + QUARANTINE_MS / 2;
		/* A running sweep may move inodes from or to this slot. */
		if (member->stake.slot && ledger->sweep.job)
			continue;
		/* The kernel marks an entry within microseconds, unless nt_cgroups was full. */
		member_note_removed(ledger, member, now_ms);
		if (now_ms >= member->removed_ms + QUARANTINE_MS &&
		    (!member->in_map || member_fold(ledger, member)))
			member_free(ledger, member);
	}
}

/* After a burst of cgroups the allocator would keep their memory for good. */
static void give_back_memory(struct ledger *ledger)
{
	const size_t worthwhile = 1000;
	size_t members = HASH_COUNT(ledger->members);

	ledger->census.most_members = MAX(ledger->census.most_members, members);
	if (ledger->census.most_members > 2 * members + worthwhile) {
		ledger->census.most_members = members;
		malloc_trim(0);
	}
}

bool census_is_due(const struct ledger *ledger, uint64_t now_ms)
{
	return ledger->census.tree_epoch != ledger->maps.control->tree_epoch ||
	       ledger->census.owner_epoch != ledger->maps.control->owner_epoch ||
	       (ledger->census.fold_ms && now_ms >= ledger->census.fold_ms);
}

int census_take(struct ledger *ledger, uint64_t now_ms)
{
	uint64_t tree_epoch = ledger->maps.control->tree_epoch,
		 owner_epoch = ledger->maps.control->owner_epoch;
	struct visit visit = { .ledger = ledger, .now_ms = now_ms };
	uint64_t started_ms = clock_now_ms();
	int r = 0;

	if (ledger->opening || tree_epoch != ledger->census.tree_epoch)
		r = scan_tree(&visit);
	if (r == 0)
		r = read_maps(&visit);
	/* After a failure the epochs stay behind, so nothing is concluded and it is tried again. */
	if (r == 0) {
		ledger->census.tree_epoch = tree_epoch;
		ledger->census.owner_epoch = owner_epoch;
		settle_members(ledger);
		stakes_sample(ledger, now_ms);
		fold_members(ledger, now_ms);
		accounts_prune(ledger);
		give_back_memory(ledger);
	}
	ledger->census.pace.cost_ms = clock_now_ms() - started_ms;
	ledger->census.pace.ended_ms = now_ms + ledger->census.pace.cost_ms;
	return r;
}

void census_read_counters(struct ledger *ledger, uint64_t now_ms)
{
	struct visit visit = { .ledger = ledger, .now_ms = now_ms };
	struct account *account;

	if (read_maps(&visit) < 0)
		return;
	for (account = ledger->accounts; account; account = account->hh.next)
		account->sum = account->carried;
	for (const struct member *member = ledger->members; member; member = member->hh.next) {
		if (member->counted)
			counters_add(&member->counted->sum, member, is_pod(member->counted));
	}
	for (account = ledger->accounts; account; account = account->hh.next) {
		/* A reading can be a few milliseconds late, and a counter must not fall. */
		account->sum.cpu_ns = MAX(account->sum.cpu_ns, account->counters.cpu_ns);
		account->counters = account->sum;
	}
}

uint32_t census_heir_slot(struct ledger *ledger, const struct member *member)
{
	uint64_t id;
	const struct member *heir = heir_of(ledger, member, &id);

	if (heir && heir->stake.slot)
		return heir->stake.slot;
	if (!id)
		return 0;
	call_add_cgroup(&ledger->calls, id, heir ? heir->parent_id : 0);
	return call_claim_for_cgroup(&ledger->calls, id);
}

void census_close(struct ledger *ledger)
{
	while (ledger->members)
		member_free(ledger, ledger->members);
}
