/* Decisions added up by workload, or by holder where the cause is no pod. */
#pragma once

#include <jansson.h>

#include "base/arena.h"
#include "growth/table.h"
#include "model/snapshot.h"

/* Further workloads are added up in one more row. */
#define SUMMARY_ROWS_MAX 20000

/* In the order of how bad they are. All but the last count pods or cgroups. */
enum summary_count {
	SUMMARY_EVICTED,
	SUMMARY_OBSERVED,
	SUMMARY_UNKNOWN, /* asked for, with no answer yet or ever */
	SUMMARY_CONTAINED,
	SUMMARY_WOULD_CONTAIN,
	SUMMARY_CANNOT_CONTAIN,
	SUMMARY_REFUSED,
	SUMMARY_HELD,
	SUMMARY_COUNTS,
};

struct summary_row {
	const char *namespace, *kind; /* both "" for a holder */
	const char *name;
	uint64_t counts[SUMMARY_COUNTS];
	uint64_t nodes;
	size_t last_node;
	uint64_t largest[FS_RESOURCES];
	char last[32];
	struct strings reasons; /* "over_limit (limit)": the first few */
};

/* Start from { 0 }. */
struct history_summary {
	struct arena arena;
	struct table table;
	const struct summary_row **rows; /* worst first, after history_summary_sort */
	size_t count;
	uint64_t observing_nodes; /* on which a pod would have gone */
	size_t last_observing_node;
};

/* `node` is not 0. All the decisions of a node come before those of the next. */
void history_summary_add(struct history_summary *summary, const json_t *decision, size_t node);
void history_summary_sort(struct history_summary *summary);
void history_summary_free(struct history_summary *summary);

json_t *history_summary_json(const struct history_summary *summary);
