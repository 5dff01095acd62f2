#include "policy/bound_set.h"

void bound_set_load(struct bound_set *set, const struct record *record)
{
	set->table.value_size = sizeof(struct nt_bound);
	FOR_EACH_BOUND(bound, record)
		bound_set_get(set, bound);
}

void bound_set_keep(const struct bound_set *set, struct record *record)
{
	for (const struct nt_bound *bound = bound_next(record, NULL), *next; bound; bound = next) {
		next = bound_next(record, bound);
		if (!bound_set_find(set, bound->owner, bound->gauge, bound->part))
			bound_drop(record, bound);
	}
	BOUND_SET_EACH(bound, set)
		bound_put(record, bound);
}

void bound_set_free(struct bound_set *set)
{
	table_free(&set->table);
}

struct nt_bound *bound_set_find(const struct bound_set *set, uint64_t owner, enum gauge_id gauge,
				unsigned part)
{
	return (struct nt_bound *)table_find(&set->table, bound_key(owner, gauge, part));
}

struct nt_bound *bound_set_get(struct bound_set *set, const struct nt_bound *blank)
{
	return bound_set_find(set, blank->owner, blank->gauge, blank->part)
		       ?: memcpy(table_get(&set->table,
					   bound_key(blank->owner, blank->gauge, blank->part)),
				 blank, sizeof(*blank));
}

void bound_set_drop(struct bound_set *set, const struct nt_bound *bound)
{
	table_drop(&set->table, bound);
}
