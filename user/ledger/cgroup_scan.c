#include "ledger/cgroup_scan.h"

#include <bpf/bpf.h>
#include <malloc.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/cgroup_path.h"
#include "host/cgroups.h"

/* A cgroup that is in the tree, or in nt_cgroups, or both. */
struct scanned_cgroup {
	UT_hash_handle hh;
	uint64_t id, parent_id;
	struct owner_slot slot;	 /* once it is removed, this counts for its heir */
	struct account *counted; /* whose counters include its own, or NULL */
	struct nt_cgroup entry;
	uint64_t pending_ns;
	uint64_t removed_ms; /* when we saw that; 0 before */
	unsigned children;   /* that have ended, and are not folded yet */
	unsigned holds;
	bool is_nested; /* below a pod's own */
	bool living, was_living, in_tree, in_map;
};

static struct scanned_cgroup *cgroup_find(const struct cgroup_scan *scan, uint64_t id)
{
	struct scanned_cgroup *cgroup;

	HASH_FIND(hh, scan->table, &id, sizeof(id), cgroup);
	return cgroup;
}

static struct scanned_cgroup *cgroup_get(struct cgroup_scan *scan, uint64_t id)
{
	struct scanned_cgroup *cgroup = cgroup_find(scan, id);

	if (!cgroup) {
		cgroup = xcalloc(1, sizeof(*cgroup));
		cgroup->id = id;
		cgroup->slot.cgroup_new_ms = scan->has_run ? scan->now_ms : 0;
		HASH_ADD(hh, scan->table, id, sizeof(id), cgroup);
	}
	return cgroup;
}

static void cgroup_free(struct cgroup_scan *scan, struct scanned_cgroup *cgroup)
{
	HASH_DEL(scan->table, cgroup);
	slot_bind(scan->slots, &cgroup->slot, 0, false);
	account_assign(&cgroup->slot.account, NULL);
	account_assign(&cgroup->counted, NULL);
	free(cgroup);
}

void cgroup_scan_close(struct cgroup_scan *scan)
{
	while (scan->table)
		cgroup_free(scan, scan->table);
}

static bool is_pod(const struct account *account)
{
	return account && account->kind == HOLDER_POD;
}

/* A cgroup cannot be renamed or moved, so its account is chosen once, when it is first seen. */
static void choose_account(struct cgroup_scan *scan, struct scanned_cgroup *cgroup,
			   const struct cgroup_node *node)
{
	const struct scanned_cgroup *parent = cgroup_find(scan, node->parent_id);
	bool inherited = parent && is_pod(parent->counted);
	struct cgroup_place place;
	struct account *account;

	/* A user with a delegated cgroup can call it anything, and must not pass for a pod. */
	if (cgroup_path_parse(node->path, &place) && (inherited || !node->delegated)) {
		account = account_get(scan->accounts, HOLDER_POD, place.pod_uid);
		cgroup->is_nested = inherited;
		if (!inherited || place.is_container)
			known_pod_add_cgroup(scan->pods, account, node->path, place.is_container,
					     scan->has_run, scan->now_ms);
	} else {
		account = account_get(scan->accounts, HOLDER_CGROUP, node->path);
	}
	account_assign(&cgroup->slot.account, account);
	account_assign(&cgroup->counted, account);
	account_count_cgroup(account, 1);
	cgroup->living = cgroup->was_living = true;
}

static bool note_node(const struct cgroup_node *node, void *context)
{
	struct cgroup_scan *scan = context;
	struct scanned_cgroup *cgroup = cgroup_get(scan, node->id);

	cgroup->in_tree = true;
	if (node->parent_id)
		cgroup->parent_id = node->parent_id;
	if (!cgroup->was_living)
		choose_account(scan, cgroup, node);
	return true;
}

static void note_entry(const void *key, const void *value, void *context)
{
	struct cgroup_scan *scan = context;
	struct scanned_cgroup *cgroup = cgroup_get(scan, *(const uint64_t *)key);

	cgroup->entry = *(const struct nt_cgroup *)value;
	cgroup->in_map = true;
	if (cgroup->entry.parent_id)
		cgroup->parent_id = cgroup->entry.parent_id;
	if (cgroup->entry.removed && !cgroup->removed_ms)
		cgroup->removed_ms = scan->now_ms;
	if (cgroup->entry.owner != cgroup->slot.index)
		slot_bind(scan->slots, &cgroup->slot, cgroup->entry.owner, scan->has_run);
}

/* Entries before lanes: time that moves from one to the other meanwhile is late, never double. */
static int read_maps(struct cgroup_scan *scan)
{
	AUTO(free_memory) struct nt_cpu *cpus = NULL;
	int r = map_each(scan->maps->fd[MAP_CGROUPS], note_entry, scan);

	for (struct scanned_cgroup *cgroup = scan->table; cgroup; cgroup = cgroup->hh.next)
		cgroup->pending_ns = 0;
	cpus = maps_read_cpus(scan->maps);
	for (size_t cpu = 0; cpus && cpu < scan->maps->cpu_count; cpu++) {
		for (size_t i = 0; i < NT_CPU_LANES; i++) {
			const struct nt_cpu_lane *lane = &cpus[cpu].lanes[i];
			struct scanned_cgroup *cgroup =
				lane->pending_ns ? cgroup_find(scan, lane->cgroup_id) : NULL;

			if (cgroup)
				cgroup->pending_ns += lane->pending_ns;
		}
	}
	return r;
}

static bool has_ended(const struct scanned_cgroup *cgroup)
{
	return cgroup->removed_ms || (cgroup->was_living && !cgroup->living);
}

/* The nearest ancestor that has not ended. NULL if that is outside our tree and has no entry. */
static const struct scanned_cgroup *heir_of(const struct cgroup_scan *scan,
					    const struct scanned_cgroup *cgroup, uint64_t *id)
{
	do {
		*id = cgroup->parent_id;
		cgroup = cgroup_find(scan, *id);
	} while (cgroup && has_ended(cgroup));
	return cgroup;
}

static void transfer_to_heir(struct cgroup_scan *scan, struct scanned_cgroup *cgroup)
{
	uint64_t heir_id;
	const struct scanned_cgroup *heir = heir_of(scan, cgroup, &heir_id), *seen = cgroup;
	struct account *from = cgroup->slot.account, *to = heir ? heir->slot.account : NULL;

	if (from && from != to && !from->living_cgroups && (cgroup->slot.index || cgroup->holds))
		account_transfer(scan->accounts, from, to);
	account_assign(&cgroup->slot.account, to);

	/* A pod's counters include its ended cgroups, even those that came and went unseen. */
	while (seen && !seen->was_living && has_ended(seen))
		seen = cgroup_find(scan, seen->parent_id);
	account_assign(&cgroup->counted, seen && is_pod(seen->counted) ? seen->counted : NULL);
}

static void settle_ended(struct cgroup_scan *scan)
{
	struct scanned_cgroup *cgroup, *parent;

	for (cgroup = scan->table; cgroup; cgroup = cgroup->hh.next) {
		cgroup->children = 0;
		if (cgroup->living && (!cgroup->in_tree || cgroup->removed_ms)) {
			cgroup->living = false;
			account_count_cgroup(cgroup->slot.account, -1);
		}
	}
	for (cgroup = scan->table; cgroup; cgroup = cgroup->hh.next) {
		if (!has_ended(cgroup))
			continue;
		parent = cgroup_find(scan, cgroup->parent_id);
		if (parent)
			parent->children++;
		transfer_to_heir(scan, cgroup);
	}
}

static struct account_counters counters_of(const struct scanned_cgroup *cgroup, bool ended_too)
{
	const struct nt_cgroup *entry = &cgroup->entry;
	struct account_counters counters = {
		.cpu_ns =
			entry->cpu_ns + cgroup->pending_ns + (ended_too ? entry->ended_cpu_ns : 0),
	};

	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		counters.created[fs] = entry->inodes_created[fs] +
				       (ended_too ? entry->ended_inodes_created[fs] : 0);
	return counters;
}

static bool fold(struct cgroup_scan *scan, struct scanned_cgroup *cgroup)
{
	const struct scanned_cgroup *parent = cgroup_find(scan, cgroup->parent_id);

	if (parent && parent->living && !parent->in_map)
		call_add_cgroup(scan->maps, parent->id, parent->parent_id);
	if (!call_fold(scan->maps, cgroup->id, cgroup->parent_id, cgroup->entry.cpu_ns,
		       cgroup->pending_ns))
		return false;
	if (cgroup->counted && (!parent || parent->counted != cgroup->counted))
		account_carry(cgroup->counted, counters_of(cgroup, true));
	return true;
}

/* Children go first, so every removed cgroup keeps a path to its heir, across restarts too. */
static void fold_ended(struct cgroup_scan *scan, bool sweeping, uint64_t now_ms)
{
	struct scanned_cgroup *cgroup, *next;

	scan->fold_ms = 0;
	HASH_ITER(hh, scan->table, cgroup, next) {
		if (!has_ended(cgroup) || cgroup->children || cgroup->holds ||
		    slot_total(&cgroup->slot))
			continue;
		scan->fold_ms = now_ms + QUARANTINE_MS / 2;
		/* A running sweep may move inodes from or to this slot. */
		if (cgroup->slot.index && sweeping)
			continue;
		/* The kernel marks an entry within microseconds, unless nt_cgroups was full. */
		if (!cgroup->removed_ms)
			cgroup->removed_ms = now_ms;
		if (now_ms >= cgroup->removed_ms + QUARANTINE_MS &&
		    (!cgroup->in_map || fold(scan, cgroup)))
			cgroup_free(scan, cgroup);
	}
}

size_t cgroup_scan_count(const struct cgroup_scan *scan)
{
	return HASH_COUNT(scan->table);
}

void cgroup_scan_each_living(const struct cgroup_scan *scan,
			     void (*visit)(uint64_t id, const struct account *, void *context),
			     void *context)
{
	for (const struct scanned_cgroup *cgroup = scan->table; cgroup; cgroup = cgroup->hh.next)
		if (cgroup->living)
			visit(cgroup->id, cgroup->slot.account, context);
}

void cgroup_scan_each_topmost(const struct cgroup_scan *scan,
			      void (*visit)(uint64_t id, const struct account *, void *context),
			      void *context)
{
	for (const struct scanned_cgroup *cgroup = scan->table; cgroup; cgroup = cgroup->hh.next)
		if (cgroup->living && !cgroup->is_nested)
			visit(cgroup->id, cgroup->slot.account, context);
}

/* After a burst of cgroups the allocator would keep their memory for good. */
static void give_back_memory(struct cgroup_scan *scan)
{
	const size_t worthwhile = 1000;
	size_t count = cgroup_scan_count(scan);

	scan->most_cgroups = MAX(scan->most_cgroups, count);
	if (scan->most_cgroups > 2 * count + worthwhile) {
		scan->most_cgroups = count;
		malloc_trim(0);
	}
}

bool cgroup_scan_is_due(const struct cgroup_scan *scan, uint64_t now_ms)
{
	const volatile struct nt_control *control = scan->maps->control;

	return scan->tree_epoch != control->tree_epoch ||
	       scan->owner_epoch != control->owner_epoch ||
	       (scan->fold_ms && now_ms >= scan->fold_ms);
}

int cgroup_scan_run(struct cgroup_scan *scan, bool sweeping, uint64_t now_ms)
{
	const volatile struct nt_control *control = scan->maps->control;
	uint64_t tree_epoch = control->tree_epoch, owner_epoch = control->owner_epoch;
	uint64_t started_ms = clock_now_ms();
	int r = 0;

	scan->now_ms = now_ms;
	if (!scan->has_run || tree_epoch != scan->tree_epoch) {
		for (struct scanned_cgroup *cgroup = scan->table; cgroup; cgroup = cgroup->hh.next)
			cgroup->in_tree = false;
		r = cgroups_scan(scan->cgroups_fd, "/", note_node, scan);
	}
	if (r == 0)
		r = read_maps(scan);
	/* After a failure the epochs stay behind, so nothing is concluded and it is tried again. */
	if (r == 0) {
		scan->has_run = true;
		scan->tree_epoch = tree_epoch;
		scan->owner_epoch = owner_epoch;
		settle_ended(scan);
		slots_sample(scan->slots, now_ms);
		fold_ended(scan, sweeping, now_ms);
		accounts_prune(scan->accounts);
		give_back_memory(scan);
	}
	scan->pace.cost_ms = clock_now_ms() - started_ms;
	scan->pace.ended_ms = now_ms + scan->pace.cost_ms;
	return r;
}

void cgroup_scan_read_counters(struct cgroup_scan *scan, uint64_t now_ms)
{
	scan->now_ms = now_ms;
	if (read_maps(scan) < 0)
		return;
	for (const struct scanned_cgroup *cgroup = scan->table; cgroup; cgroup = cgroup->hh.next)
		if (cgroup->counted)
			account_add_reading(cgroup->counted,
					    counters_of(cgroup, is_pod(cgroup->counted)));
	accounts_end_reading(scan->accounts);
}

static bool is_orphan(const struct scanned_cgroup *cgroup, uint64_t now_ms)
{
	return cgroup->removed_ms && now_ms >= cgroup->removed_ms + QUARANTINE_MS &&
	       slot_total(&cgroup->slot);
}

struct cgroup_orphans cgroup_scan_check_orphans(struct cgroup_scan *scan, uint64_t now_ms)
{
	struct cgroup_orphans orphans = {};

	for (const struct scanned_cgroup *cgroup = scan->table; cgroup; cgroup = cgroup->hh.next) {
		if (is_orphan(cgroup, now_ms)) {
			orphans.count++;
			orphans.longest_ms = MAX(orphans.longest_ms, now_ms - cgroup->removed_ms);
		} else if (cgroup->removed_ms && !cgroup->children && !cgroup->holds &&
			   !slot_total(&cgroup->slot)) {
			scan->fold_ms = scan->fold_ms ?: now_ms;
		}
	}
	return orphans;
}

static uint32_t heir_slot(const struct cgroup_scan *scan, const struct scanned_cgroup *cgroup)
{
	uint64_t id;
	const struct scanned_cgroup *heir = heir_of(scan, cgroup, &id);

	if (heir && heir->slot.index)
		return heir->slot.index;
	if (!id)
		return 0;
	call_add_cgroup(scan->maps, id, heir ? heir->parent_id : 0);
	return call_claim_for_cgroup(scan->maps, id);
}

void cgroup_scan_name_heirs(const struct cgroup_scan *scan, uint16_t *heirs, uint64_t now_ms)
{
	for (const struct scanned_cgroup *cgroup = scan->table; cgroup; cgroup = cgroup->hh.next)
		if (is_orphan(cgroup, now_ms))
			heirs[cgroup->slot.index] = (uint16_t)heir_slot(scan, cgroup);
}

uint32_t cgroup_scan_heir_slot(const struct cgroup_scan *scan, uint64_t id)
{
	const struct scanned_cgroup *cgroup = cgroup_find(scan, id);

	return cgroup ? heir_slot(scan, cgroup) : 0;
}

struct cgroup_fate cgroup_scan_fate(const struct cgroup_scan *scan, uint64_t id)
{
	const struct scanned_cgroup *cgroup = cgroup_find(scan, id);
	struct cgroup_fate fate = { 0 };
	struct nt_cgroup entry;

	if (!cgroup)
		return (struct cgroup_fate){ .has_ended = bpf_map_lookup_elem(
								  scan->maps->fd[MAP_CGROUPS], &id,
								  &entry) < 0 };
	fate.has_ended = has_ended(cgroup);
	fate.account = cgroup->slot.account;
	if (fate.has_ended)
		heir_of(scan, cgroup, &fate.heir_id);
	return fate;
}

bool cgroup_scan_hold(struct cgroup_scan *scan, uint64_t id, int change)
{
	struct scanned_cgroup *cgroup = cgroup_find(scan, id);

	if (cgroup)
		cgroup->holds += (unsigned)change;
	return cgroup;
}

void cgroup_scan_note_swept(struct cgroup_scan *scan, uint64_t now_ms)
{
	scan->fold_ms = now_ms;
}

void cgroup_scan_report(const struct cgroup_scan *scan, uint64_t self_id, struct snapshot *snapshot)
{
	for (const struct scanned_cgroup *cgroup = scan->table; cgroup; cgroup = cgroup->hh.next) {
		if (!cgroup->slot.account)
			continue;
		account_holder(cgroup->slot.account, snapshot)->is_self |= cgroup->id == self_id;
		for (enum gauge_id id = 0; id < GAUGES; id++)
			slot_report(&cgroup->slot, id, LOCATION_ELSEWHERE, snapshot);
	}
}
