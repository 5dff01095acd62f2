#include "ledger/cgroup_table.h"

#include <bpf/bpf.h>
#include <malloc.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"

struct entry_reading {
	struct cgroup_table *table;
	uint64_t now_ms;
};

struct known_cgroup *known_cgroup_find(const struct cgroup_table *table, uint64_t id)
{
	struct known_cgroup *cgroup;

	HASH_FIND(hh, table->by_id, &id, sizeof(id), cgroup);
	return cgroup;
}

struct known_cgroup *known_cgroup_get(struct cgroup_table *table, uint64_t id, uint64_t now_ms)
{
	struct known_cgroup *cgroup = known_cgroup_find(table, id);

	if (!cgroup) {
		cgroup = xcalloc(1, sizeof(*cgroup));
		cgroup->id = id;
		cgroup->slot.cgroup_new_ms = table->is_filled ? now_ms : 0;
		HASH_ADD(hh, table->by_id, id, sizeof(id), cgroup);
		table->most_cgroups = MAX(table->most_cgroups, cgroup_table_count(table));
	}
	return cgroup;
}

void known_cgroup_move(struct known_cgroup *cgroup, struct known_cgroup **list)
{
	if (cgroup->list)
		DL_DELETE(*cgroup->list, cgroup);
	cgroup->list = list;
	if (list)
		DL_PREPEND(*list, cgroup);
}

void known_cgroup_free(struct cgroup_table *table, struct known_cgroup *cgroup)
{
	HASH_DEL(table->by_id, cgroup);
	known_cgroup_move(cgroup, NULL);
	slot_bind(table->slots, &cgroup->slot, 0, false);
	account_assign(&cgroup->slot.account, NULL);
	account_assign(&cgroup->counted, NULL);
	free(cgroup->name);
	free(cgroup);
}

void cgroup_table_close(struct cgroup_table *table)
{
	while (table->by_id)
		known_cgroup_free(table, table->by_id);
}

void known_cgroup_note_gone(struct cgroup_table *table, struct known_cgroup *cgroup)
{
	if (cgroup->list != &table->ending && cgroup->list != &table->ended)
		known_cgroup_move(cgroup, &table->ending);
}

bool known_cgroup_has_ended(const struct known_cgroup *cgroup)
{
	return cgroup->removed_ms || (cgroup->was_living && !cgroup->living);
}

bool known_cgroup_counts_for_pod(const struct known_cgroup *cgroup)
{
	return cgroup->counted && cgroup->counted->kind == HOLDER_POD;
}

static struct known_cgroup *take_entry(struct cgroup_table *table, uint64_t id,
				       const struct nt_cgroup *entry, uint64_t now_ms)
{
	struct known_cgroup *cgroup = known_cgroup_get(table, id, now_ms);

	cgroup->entry = *entry;
	cgroup->pending_ns = 0;
	cgroup->in_map = true;
	if (entry->parent_id)
		cgroup->parent_id = entry->parent_id;
	if (entry->removed && !cgroup->removed_ms) {
		cgroup->removed_ms = now_ms;
		known_cgroup_note_gone(table, cgroup);
	}
	if (entry->owner != cgroup->slot.index) {
		slot_bind(table->slots, &cgroup->slot, entry->owner, table->is_filled);
		table->slots_found += entry->owner != 0;
		if (cgroup->list == &table->slotless)
			known_cgroup_move(cgroup, NULL);
	}
	return cgroup;
}

struct known_cgroup *cgroup_table_read_entry(struct cgroup_table *table, uint64_t id,
					     uint64_t now_ms)
{
	struct nt_cgroup entry;

	if (bpf_map_lookup_elem(table->maps->fd[MAP_CGROUPS], &id, &entry) < 0)
		return NULL;
	return take_entry(table, id, &entry, now_ms);
}

static void note_entry(const void *key, const void *value, void *context)
{
	const struct entry_reading *reading = context;

	take_entry(reading->table, *(const uint64_t *)key, value, reading->now_ms);
}

int cgroup_table_read_entries(struct cgroup_table *table, uint64_t now_ms)
{
	return map_each(table->maps->fd[MAP_CGROUPS], note_entry,
			&(struct entry_reading){ table, now_ms });
}

void cgroup_table_read_lanes(struct cgroup_table *table)
{
	AUTO(free_memory) struct nt_cpu *cpus = maps_read_cpus(table->maps);

	for (size_t cpu = 0; cpus && cpu < table->maps->cpu_count; cpu++) {
		for (size_t i = 0; i < NT_CPU_LANES; i++) {
			const struct nt_cpu_lane *lane = &cpus[cpu].lanes[i];
			struct known_cgroup *cgroup =
				lane->pending_ns ? known_cgroup_find(table, lane->cgroup_id) : NULL;

			if (cgroup && cgroup->in_map)
				cgroup->pending_ns += lane->pending_ns;
		}
	}
}

struct account_counters known_cgroup_counters(const struct known_cgroup *cgroup, bool ended_too)
{
	const struct nt_cgroup *entry = &cgroup->entry;
	const struct nt_wait *waits = &cgroup->waits;
	struct account_counters counters = {
		.cpu_ns =
			entry->cpu_ns + cgroup->pending_ns + (ended_too ? entry->ended_cpu_ns : 0),
	};

	counters.wait_ns = waits->own.wait_ns + (ended_too ? waits->ended.wait_ns : 0);
	counters.throttled_ns =
		waits->own.throttled_ns + (ended_too ? waits->ended.throttled_ns : 0);
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		counters.created[fs] = entry->inodes_created[fs] +
				       (ended_too ? entry->ended_inodes_created[fs] : 0);
	return counters;
}

static void note_waits(const void *key, const void *value, void *context)
{
	struct cgroup_table *table = context;
	struct known_cgroup *cgroup = known_cgroup_find(table, *(const uint64_t *)key);

	table->wait_entries++;
	if (cgroup)
		cgroup->waits = *(const struct nt_wait *)value;
	/* 0.1.0 folds a cgroup and leaves this behind. */
	else if (bpf_map_lookup_elem(table->maps->fd[MAP_CGROUPS], key, &(struct nt_cgroup){}) < 0)
		bpf_map_delete_elem(table->maps->fd[MAP_WAITS], key);
}

static void sum_counters(const struct cgroup_table *table)
{
	for (const struct known_cgroup *cgroup = table->by_id; cgroup; cgroup = cgroup->hh.next)
		if (cgroup->counted)
			account_add_reading(
				cgroup->counted,
				known_cgroup_counters(cgroup, known_cgroup_counts_for_pod(cgroup)));
	accounts_end_reading(table->accounts);
}

void cgroup_table_read_counters(struct cgroup_table *table, uint64_t now_ms)
{
	table->wait_entries = 0;
	if (cgroup_table_read_entries(table, now_ms) < 0 ||
	    map_each(table->maps->fd[MAP_WAITS], note_waits, table) < 0)
		return;
	cgroup_table_read_lanes(table);
	sum_counters(table);
}

void cgroup_table_read_created(struct cgroup_table *table, uint64_t now_ms)
{
	if (cgroup_table_read_entries(table, now_ms) == 0)
		sum_counters(table);
}

size_t cgroup_table_count(const struct cgroup_table *table)
{
	return HASH_COUNT(table->by_id);
}

void cgroup_table_give_back_memory(struct cgroup_table *table)
{
	const size_t worthwhile = 1000;
	size_t count = cgroup_table_count(table);

	if (table->most_cgroups > 2 * count + worthwhile) {
		table->most_cgroups = count;
		malloc_trim(0);
	}
}

void cgroup_table_each_living(const struct cgroup_table *table, cgroup_visit *visit, void *context)
{
	for (const struct known_cgroup *cgroup = table->by_id; cgroup; cgroup = cgroup->hh.next)
		if (cgroup->living)
			visit(cgroup->id, cgroup->slot.account, context);
}

void cgroup_table_each_topmost(const struct cgroup_table *table, cgroup_visit *visit, void *context)
{
	for (const struct known_cgroup *cgroup = table->by_id; cgroup; cgroup = cgroup->hh.next)
		if (cgroup->living && !cgroup->is_nested)
			visit(cgroup->id, cgroup->slot.account, context);
}

void cgroup_table_report(const struct cgroup_table *table, uint64_t self_id,
			 struct snapshot *snapshot)
{
	for (const struct known_cgroup *cgroup = table->by_id; cgroup; cgroup = cgroup->hh.next) {
		if (!cgroup->slot.account)
			continue;
		account_holder(cgroup->slot.account, snapshot)->is_self |= cgroup->id == self_id;
		for (enum gauge_id id = 0; id < GAUGES; id++)
			slot_report(&cgroup->slot, id, LOCATION_ELSEWHERE, snapshot);
	}
}
