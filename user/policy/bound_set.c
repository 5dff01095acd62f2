#include "policy/bound_set.h"

static struct nt_bound *bound_set_add(struct bound_set *set, const struct nt_bound *bound)
{
	struct nt_bound *copy =
		memcpy(arena_alloc(&set->arena, sizeof(*copy)), bound, sizeof(*copy));

	// NOLINTNEXTLINE(bugprone-sizeof-expression): an array of pointers
	*ARENA_APPEND(&set->arena, set->bounds, set->count) = copy;
	return copy;
}

void bound_set_load(struct bound_set *set, const struct record *record)
{
	FOR_EACH_BOUND(bound, record)
		bound_set_add(set, bound);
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
	arena_free(&set->arena);
}

struct nt_bound *bound_set_find(const struct bound_set *set, uint64_t owner, enum gauge_id gauge,
				unsigned part)
{
	BOUND_SET_EACH(bound, set)
		if (bound->owner == owner && bound->gauge == gauge && bound->part == part)
			return bound;
	return NULL;
}

struct nt_bound *bound_set_get(struct bound_set *set, const struct nt_bound *blank)
{
	return bound_set_find(set, blank->owner, blank->gauge, blank->part)
		       ?: bound_set_add(set, blank);
}

void bound_set_drop(struct bound_set *set, const struct nt_bound *bound)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->bounds[i] == bound)
			set->bounds[i] = set->bounds[--set->count];
}
