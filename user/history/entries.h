/* The entries of the history: what one holds, which one makes room, and which ones a query wants.
 */
#pragma once

#include <jansson.h>

#include "abi/history_rows.h"
#include "growth/table.h"

/* A namespace or a workload with no more entries of one kind than this loses them by age alone. */
#define FAIR_ENTRIES 32

/* Sets the JSON, and all that follows from it. Where it would not fit, long texts are cut. */
void entry_fill(struct nt_decision *entry, const json_t *fields);

/* The oldest of the most frequent kind; of one namespace, and one workload, if any has a flood. */
const struct nt_decision *entries_most_expendable(const struct table *entries);

/* All zero selects every entry. */
struct entry_filter {
	const char *namespace;
	const char *kind; /* of a workload, in any case */
	const char *name; /* of a workload, or without a kind also of a pod */
	uint64_t since_utc_ms;
};

/* Those that match, by their last time, oldest first. The caller frees the array. */
const struct nt_decision **entries_select(const struct table *entries,
					  const struct entry_filter *filter, size_t *count);
