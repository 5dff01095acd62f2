/* The agent's own counters, as tables that the next agent takes over. */
#pragma once

#include <jansson.h>

#include "abi/history_rows.h"
#include "base/util.h"
#include "growth/table.h"

/*
 * The series of decisions_total that may name a workload. Past either limit, one that has been idle
 * for a day makes room. If none has, the decision counts under OTHERS_LABEL.
 */
#define SERIES_MAX		 256
#define SERIES_PER_NAMESPACE_MAX 32
#define SERIES_IDLE_MS		 (24 * 3600 * 1000)
#define OTHERS_LABEL		 "(other)"

/* Names of totals. These take the resource, trigger and result; the result; and nothing. */
#define TOTAL_EVICTIONS "evictions %s %s %s"
#define TOTAL_REMOVALS	"images %s"
#define TOTAL_SKIPPED	"skipped objects"

struct decision_counters {
	struct table sums;   /* struct nt_sum */
	struct table totals; /* struct nt_total */
};

/* Adds one decision, given by its fields, to every counter that it belongs in. */
void counters_add(struct decision_counters *counters, const json_t *fields, uint64_t now_ms,
		  uint64_t utc_ms);

/* By name. One that was never written is 0. */
uint64_t total_read(const struct decision_counters *counters, const char *format, ...) PRINTF(2, 3);
__u64 *total_edit(struct decision_counters *counters, const char *format, ...) PRINTF(2, 3);
