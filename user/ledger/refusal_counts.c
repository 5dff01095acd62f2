#include "ledger/refusal_counts.h"

#include "base/clock.h"

struct refusal_count {
	uint64_t holder;
	struct refusals refusals;
};

void refusal_counts_open(struct refusal_counts *counts)
{
	counts->table.value_size = sizeof(struct refusal_count);
}

void refusal_counts_close(struct refusal_counts *counts)
{
	table_free(&counts->table);
}

static void note_entry(const void *key, const void *value, void *context)
{
	const struct nt_refusals *entry = value;
	struct refusal_counts *counts = context;
	uint64_t holder = *(const uint64_t *)key;
	struct refusal_count *count = table_get(&counts->table, holder);

	count->holder = holder;
	count->refusals = (struct refusals){ entry->for_limit,
					     { entry->for_pressure[0], entry->for_pressure[1] },
					     entry->last_ns / NS_PER_MS };
}

void refusal_counts_read(struct refusal_counts *counts)
{
	uint64_t total = counts->maps->control ? counts->maps->control->refusals : 0;

	if (total != counts->total &&
	    map_each(counts->maps->fd[CAP_MAP_REFUSALS], note_entry, counts) == 0)
		counts->total = total;
}

void refusal_counts_report(struct refusal_counts *counts, struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->holder_count && table_count(&counts->table); i++) {
		struct holder *holder = &snapshot->holders[i];
		const struct refusal_count *count = table_find(&counts->table, holder->key);

		if (!count)
			continue;
		table_mark(count);
		holder->refusals = count->refusals;
		holder->refusals.last_ms = MIN(count->refusals.last_ms, snapshot->now_ms);
	}
	TABLE_EACH(struct refusal_count, count, &counts->table) {
		if (table_take_mark(count) || caps_bind(counts->caps, count->holder))
			continue;
		bpf_map_delete_elem(counts->maps->fd[CAP_MAP_REFUSALS], &count->holder);
		table_drop(&counts->table, count);
	}
	table_forget_changes(&counts->table);
}
