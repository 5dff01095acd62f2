/* One verdict's own copy of the record's bounds. Only a step writes it back. */
#pragma once

#include "growth/bounds.h"

/* Start from { 0 }. A bound stays where it is until it is dropped. */
struct bound_set {
	struct table table;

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

void bound_set_drop(struct bound_set *set, const struct nt_bound *bound);

/* The loop may add bounds, and may drop `each`. */
#define BOUND_SET_EACH(each, set)                                                                  \
	for (struct nt_bound * (each) = (void *)table_next(&(set)->table, NULL), *next_;           \
	     (each) && (next_ = (void *)table_next(&(set)->table, each), true); (each) = next_)

/* Those for the pressure on one gauge, and so no quota. */
#define BOUND_SET_EACH_ON(each, set, id)                                                           \
	BOUND_SET_EACH(each, set)                                                                  \
		if ((each)->gauge == (id) && (each)->kind != NT_BOUND_QUOTA)
