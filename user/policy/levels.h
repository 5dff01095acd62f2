/* Where the thresholds of one filesystem lie: the kubelet's, and ours, which follow them. */
#pragma once

#include "base/buffer.h"
#include "model/verdict.h"
#include "policy/eviction_config.h"

/* Ours, by signal. Zero where one is off, or its signal does not apply to the filesystem. */
struct levels {
	struct amount hard[FS_ROLES];
	struct amount soft[FS_ROLES];
};

/* While there is no imagefs, its signal applies to nodefs too. */
static inline bool signal_applies(const struct snapshot *snapshot, enum fs_role signal,
				  enum fs_role role)
{
	return signal == role || !snapshot->gauges[signal].present;
}

/* Fills in the thresholds of a verdict whose `role` and `total` are set. */
struct levels levels_assess(const struct eviction_config *config, const struct snapshot *snapshot,
			    struct gauge_verdict *verdict);

/* The hard threshold beside a kubelet as it ships. */
uint64_t levels_stock_hard(uint64_t total);

/* Whether the kubelet may evict before our hard threshold fires. */
bool levels_are_behind(const struct gauge_verdict *verdict);

/* Ours and the kubelet's in words, with where they came from. */
void levels_describe(const struct gauge_verdict *verdict, struct buffer *out);

const char *kubelet_source_name(enum kubelet_source source);
