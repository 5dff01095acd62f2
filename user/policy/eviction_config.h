/* The settings of eviction. config/option_table.c has their flags and defaults. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"
#include "model/verdict.h"

/* So many inodes or bytes, plus a share of the filesystem. All zero is no amount: nothing is under
 * it. */
struct amount {
	uint64_t count;
	float share; /* 0 to 1; a float because the kubelet's rounding depends on it */
};

/* These are by signal, which has the number of its gauge: NODE_BYTES is nodefs.available. */
struct signal_amounts {
	struct amount of[GAUGES];
	bool follows[GAUGES]; /* it is derived from the kubelet's, and `of` is unused */
	unsigned ignored;     /* a bit for each signal given that only the kubelet handles */
};

struct signal_periods {
	uint64_t ms[GAUGES];
	bool given[GAUGES];
	unsigned ignored;
};

/* An amount is zero where the kubelet has no such threshold, and all are until they are read. */
struct kubelet_thresholds {
	enum kubelet_source source;
	struct amount hard[GAUGES];
	struct amount soft[GAUGES];
	uint64_t image_minimum_age_ms; /* imageMinimumGCAge */
	bool keeps_images; /* imageGCHighThresholdPercent is 100, which turns its clean-up off */
};

#define KUBELET_THRESHOLDS_UNREAD ((struct kubelet_thresholds){ .image_minimum_age_ms = 120000 })

/* The kubelet's own default for a hard threshold. */
static inline unsigned kubelet_stock_percent(enum gauge_id signal)
{
	return signal == NODE_BYTES ? 10 : signal == IMAGE_BYTES ? 15 : 5;
}

struct optional_amount {
	bool given;
	struct amount amount;
};

struct eviction_config {
	struct signal_amounts hard;
	struct signal_amounts soft;
	struct signal_periods soft_grace;
	struct signal_amounts reclaim;
	int64_t max_pod_grace_s; /* negative: the pod's own */
	uint64_t transition_ms;

	struct kubelet_thresholds kubelet; /* the latest reading, which changes between steps */
	struct optional_amount kubelet_inodes_free; /* replaces what that says of inodes */

	uint64_t horizon_ms; /* 0: no freezing */
	struct amount min_victim_share;
	uint64_t pod_limit[FS_RESOURCES]; /* 0: none */
	bool evict_writers;
	bool evict_daemonsets;
	bool observes; /* there is no --enforce=evict; a snapshot tells of --enforce=contain */

	uint64_t contain_cgroups_key; /* hash_text() of --contain-cgroups, to tell that it has
					 changed */

	/* The strings are borrowed, and may be NULL. */
	int64_t protect_priority;
	const char *enforce_namespaces; /* "a,b". NULL is all, and "" none */
	const char *protect_namespaces; /* "a,b" */
	const char *protect_label;	/* "key" or "key=value", or a list of them */
};

static inline uint64_t amount_of(struct amount amount, uint64_t capacity)
{
	if (amount.share >= 1)
		return amount.count + capacity;
	return amount.count + (uint64_t)((double)capacity * (double)amount.share);
}
