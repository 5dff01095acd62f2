/* The settings of inode eviction. config/option_table.c has their flags and defaults. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/util.h"
#include "model/verdict.h"

/* The kubelet's own default for both inode signals. */
#define KUBELET_STOCK_PERCENT 5

/* So many inodes plus a share of the filesystem. All zero is no amount: nothing is under it. */
struct amount {
	uint64_t count;
	float share; /* 0 to 1; a float because the kubelet's rounding depends on it */
};

/* These three are by signal: FS_NODE is nodefs.inodesFree, and FS_IMAGE imagefs.inodesFree. */
struct signal_amounts {
	struct amount of[FS_ROLES];
	bool follows;	  /* they are derived from the kubelet's, and `of` is unused */
	unsigned ignored; /* a bit for each signal given that only the kubelet handles */
};

struct signal_periods {
	uint64_t ms[FS_ROLES];
	bool given[FS_ROLES];
	unsigned ignored;
};

/* An amount is zero where the kubelet has no such threshold, and all are until they are read. */
struct kubelet_thresholds {
	enum kubelet_source source;
	struct amount hard[FS_ROLES];
	struct amount soft[FS_ROLES];
	uint64_t image_minimum_age_ms; /* imageMinimumGCAge */
};

struct eviction_config {
	struct signal_amounts hard;
	struct signal_amounts soft;
	struct signal_periods soft_grace;
	struct signal_amounts reclaim;
	int64_t max_pod_grace_s; /* negative: the pod's own */
	uint64_t transition_ms;

	/* From --kubelet-inodes-free, or else the latest reading, which changes between steps. */
	struct kubelet_thresholds kubelet;

	uint64_t horizon_ms; /* 0: no freezing */
	struct amount min_victim_share;
	uint64_t pod_inode_limit; /* 0: none */
	bool evict_writers;

	/* The strings are borrowed, and may be NULL. */
	int64_t protect_priority;
	const char *protect_namespaces; /* "a,b" */
	const char *protect_label;	/* "key" or "key=value", or a list of them */
};

static inline uint64_t amount_of(struct amount amount, uint64_t capacity)
{
	if (amount.share >= 1)
		return amount.count + capacity;
	return amount.count + (uint64_t)((double)capacity * (double)amount.share);
}
