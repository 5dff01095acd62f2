#include "ledger/cgroup_heirs.h"

#include <bpf/bpf.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"

/* NULL if the heir is outside our tree and has no entry. */
static struct known_cgroup *heir_of(const struct cgroup_table *table,
				    const struct known_cgroup *cgroup, uint64_t *id)
{
	struct known_cgroup *heir;

	do {
		*id = cgroup->parent_id;
		cgroup = heir = known_cgroup_find(table, *id);
	} while (heir && known_cgroup_has_ended(heir));
	return heir;
}

static void transfer_to_heir(struct cgroup_table *table, struct known_cgroup *cgroup)
{
	uint64_t heir_id;
	struct known_cgroup *heir = heir_of(table, cgroup, &heir_id);
	struct account *from = cgroup->slot.account, *to = heir ? heir->slot.account : NULL;
	const struct known_cgroup *seen = cgroup;

	if (heir)
		heir->is_heir = true;
	if (from && from != to && !from->living_cgroups && (cgroup->slot.index || cgroup->holds))
		account_transfer(table->accounts, from, to);
	account_assign(&cgroup->slot.account, to);

	/* A pod's counters include its ended cgroups, even those that came and went unseen. */
	while (seen && !seen->was_living && known_cgroup_has_ended(seen))
		seen = known_cgroup_find(table, seen->parent_id);
	account_assign(&cgroup->counted,
		       seen && known_cgroup_counts_for_pod(seen) ? seen->counted : NULL);
}

void cgroup_heirs_settle(struct cgroup_table *table, bool anew)
{
	struct known_cgroup *cgroup;

	DL_FOREACH(table->ending, cgroup)
		anew |= cgroup->is_heir;
	for (cgroup = anew ? table->ended : NULL; cgroup; cgroup = cgroup->next)
		transfer_to_heir(table, cgroup);
	while ((cgroup = table->ending)) {
		transfer_to_heir(table, cgroup);
		known_cgroup_move(cgroup, &table->ended);
	}
}

static void count_children(struct cgroup_table *table)
{
	struct known_cgroup *lists[] = { table->ended, table->ending }, *cgroup;

	DL_FOREACH(table->ended, cgroup)
		cgroup->children = 0;
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		DL_FOREACH(lists[i], cgroup) {
			struct known_cgroup *parent = known_cgroup_find(table, cgroup->parent_id);

			if (parent && parent->list == &table->ended)
				parent->children++;
		}
	}
}

static bool fold(struct cgroup_table *table, struct known_cgroup *cgroup)
{
	const struct known_cgroup *parent = known_cgroup_find(table, cgroup->parent_id);

	if (parent && parent->living && !parent->in_map)
		call_add_cgroup(table->maps, parent->id, parent->parent_id);
	bpf_map_lookup_elem(table->maps->fd[MAP_WAITS], &cgroup->id, &cgroup->waits);
	if (!call_fold(table->maps, cgroup->id, cgroup->parent_id, cgroup->entry.cpu_ns,
		       cgroup->pending_ns))
		return false;
	if (cgroup->counted && (!parent || parent->counted != cgroup->counted))
		account_carry(cgroup->counted, known_cgroup_counters(cgroup, true));
	return true;
}

/* Children go first, so every removed cgroup keeps a path to its heir, across restarts too. */
static bool may_fold(const struct known_cgroup *cgroup, bool sweeping)
{
	/* A running sweep may move inodes from or to its slot. */
	return !cgroup->children && !cgroup->holds && !slot_total(&cgroup->slot) &&
	       !(cgroup->slot.index && sweeping);
}

bool cgroup_heirs_fold(struct cgroup_table *table, bool sweeping, uint64_t whole_ms,
		       uint64_t now_ms)
{
	AUTO(free_memory) struct known_cgroup **ready = NULL;
	struct known_cgroup *cgroup;
	bool freed_slot = false;
	size_t count = 0;

	count_children(table);
	DL_FOREACH(table->ended, cgroup) {
		uint32_t sampled_slot = cgroup->slot.index;

		if (!may_fold(cgroup, sweeping))
			continue;
		/* The kernel marks an entry within microseconds, unless nt_cgroups was full. */
		cgroup->removed_ms = cgroup->removed_ms ?: now_ms;
		if (now_ms < cgroup->removed_ms + QUARANTINE_MS || cgroup->removed_ms > whole_ms)
			continue;
		cgroup_table_read_entry(table, cgroup->id, now_ms);
		if (cgroup->slot.index == sampled_slot)
			*APPEND(ready, count) = cgroup;
	}
	if (count)
		cgroup_table_read_lanes(table);
	for (size_t i = 0; i < count; i++) {
		if (ready[i]->in_map && !fold(table, ready[i]))
			continue;
		freed_slot |= ready[i]->slot.index != 0;
		known_cgroup_free(table, ready[i]);
	}
	cgroup_table_give_back_memory(table);
	return freed_slot;
}

static bool is_orphan(const struct known_cgroup *cgroup, uint64_t now_ms)
{
	return cgroup->removed_ms && now_ms >= cgroup->removed_ms + QUARANTINE_MS &&
	       slot_total(&cgroup->slot);
}

struct cgroup_orphans cgroup_heirs_count_orphans(const struct cgroup_table *table, uint64_t now_ms)
{
	struct cgroup_orphans orphans = {};

	for (const struct known_cgroup *cgroup = table->ended; cgroup; cgroup = cgroup->next) {
		if (is_orphan(cgroup, now_ms)) {
			orphans.count++;
			orphans.longest_ms = MAX(orphans.longest_ms, now_ms - cgroup->removed_ms);
		}
	}
	return orphans;
}

static uint32_t heir_slot(const struct cgroup_table *table, const struct known_cgroup *cgroup)
{
	uint64_t id;
	const struct known_cgroup *heir = heir_of(table, cgroup, &id);

	if (heir && heir->slot.index)
		return heir->slot.index;
	if (!id)
		return 0;
	call_add_cgroup(table->maps, id, heir ? heir->parent_id : 0);
	return call_claim_for_cgroup(table->maps, id);
}

void cgroup_heirs_name(const struct cgroup_table *table, uint16_t *heirs, uint64_t now_ms)
{
	for (const struct known_cgroup *cgroup = table->ended; cgroup; cgroup = cgroup->next)
		if (is_orphan(cgroup, now_ms))
			heirs[cgroup->slot.index] = (uint16_t)heir_slot(table, cgroup);
}

uint32_t cgroup_heirs_slot(const struct cgroup_table *table, uint64_t id)
{
	const struct known_cgroup *cgroup = known_cgroup_find(table, id);

	return cgroup ? heir_slot(table, cgroup) : 0;
}

struct cgroup_fate cgroup_heirs_fate(const struct cgroup_table *table, uint64_t id)
{
	const struct known_cgroup *cgroup = known_cgroup_find(table, id);
	struct cgroup_fate fate = { 0 };
	struct nt_cgroup entry;

	if (!cgroup) {
		fate.has_ended = bpf_map_lookup_elem(table->maps->fd[MAP_CGROUPS], &id, &entry) < 0;
		return fate;
	}
	fate.has_ended = known_cgroup_has_ended(cgroup);
	fate.account = cgroup->slot.account;
	if (fate.has_ended)
		heir_of(table, cgroup, &fate.heir_id);
	return fate;
}

bool cgroup_heirs_hold(struct cgroup_table *table, uint64_t id, int change)
{
	struct known_cgroup *cgroup = known_cgroup_find(table, id);

	if (cgroup)
		cgroup->holds += (unsigned)change;
	return cgroup;
}
