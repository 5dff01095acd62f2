/* One verdict's own copy of the record's bounds. Only a step writes it back. */
#pragma once

#include "growth/bounds.h"

/* Start from { 0 }. A bound stays where it is until the set is freed. */
struct bound_set {
	struct nt_bound **bounds;
	size_t count;
	struct arena arena;

	/* A containment waits for these. */
	bool awaits_walk[GAUGES], awaits_search[GAUGES], awaits_exact[GAUGES];
};

void bound_set_load(struct bound_set *set, const struct record *record);
void bound_set_keep(const struct bound_set *set, struct record *record);
void bound_set_free(struct bound_set *set);

struct nt_bound *bound_set_find(const struct bound_set *set, uint64_t owner, enum gauge_id gauge,
				unsigned part);

/* Adds `blank` unless there is one for its owner, gauge and part. */
struct nt_bound *bound_set_get(struct bound_set *set, const struct nt_bound *blank);

/* The last one takes its place in `bounds`. */
void bound_set_drop(struct bound_set *set, const struct nt_bound *bound);

/* The loop may add bounds, which it does not visit, and may drop `each`. */
#define BOUND_SET_EACH(each, set)                                                                  \
	for (size_t at_ = (set)->count; at_--;)                                                    \
		for (struct nt_bound * (each) = (set)->bounds[at_]; (each); (each) = NULL)
