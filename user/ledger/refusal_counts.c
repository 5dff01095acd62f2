#include "ledger/refusal_counts.h"

#include "base/alloc.h"

struct refusal_count {
	UT_hash_handle hh;
	uint64_t holder;
	struct refusals refusals;
	bool has_holder;
};

static struct refusal_count *count_find(const struct refusal_counts *counts, uint64_t holder)
{
	struct refusal_count *count;

	HASH_FIND(hh, counts->table, &holder, sizeof(holder), count);
	return count;
}

static void count_free(struct refusal_counts *counts, struct refusal_count *count)
{
	HASH_DEL(counts->table, count);
	free(count);
}

void refusal_counts_close(struct refusal_counts *counts)
{
	while (counts->table)
		count_free(counts, counts->table);
}

static void note_entry(const void *key, const void *value, void *context)
{
	const struct nt_refusals *entry = value;
	struct refusal_counts *counts = context;
	struct refusal_count *count = count_find(counts, *(const uint64_t *)key);

	if (!count) {
		count = xcalloc(1, sizeof(*count));
		count->holder = *(const uint64_t *)key;
		HASH_ADD(hh, counts->table, holder, sizeof(count->holder), count);
	}
	count->refusals = (struct refusals){ entry->for_limit,
					     { entry->for_pressure[0], entry->for_pressure[1] },
					     entry->last_ns / 1000000 };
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
	struct refusal_count *count, *next;

	for (size_t i = 0; i < snapshot->holder_count && counts->table; i++) {
		struct holder *holder = &snapshot->holders[i];

		count = count_find(counts, holder->key);
		if (!count)
			continue;
		count->has_holder = true;
		holder->refusals = count->refusals;
		holder->refusals.last_ms = MIN(count->refusals.last_ms, snapshot->now_ms);
	}
	HASH_ITER(hh, counts->table, count, next) {
		if (count->has_holder || caps_bind(counts->caps, count->holder)) {
			count->has_holder = false;
			continue;
		}
		bpf_map_delete_elem(counts->maps->fd[CAP_MAP_REFUSALS], &count->holder);
		count_free(counts, count);
	}
}
