/* Where the thresholds of one gauge lie: the kubelet's, and ours, which follow them. */
#pragma once

#include "base/buffer.h"
#include "model/verdict.h"
#include "policy/eviction_config.h"

/* Ours, by the role in their signal. Zero where one is off, or does not apply to the gauge. */
struct levels {
	struct amount hard[FS_ROLES];
	struct amount soft[FS_ROLES];
	uint64_t stock_hard; /* the hard one beside a kubelet as it ships */
};

/* While there is no imagefs, its signal applies to nodefs too. */
static inline bool signal_applies(const struct snapshot *snapshot, enum gauge_id signal,
				  enum gauge_id id)
{
	return signal == id ||
	       (gauge_resource(signal) == gauge_resource(id) && !snapshot->gauges[signal].present);
}

/* Fills in the thresholds of a verdict whose `id` and `total` are set. */
struct levels levels_assess(const struct eviction_config *config, const struct snapshot *snapshot,
			    struct gauge_verdict *verdict);

/* Whether it is known to have no threshold on this gauge. */
bool levels_kubelet_has_none(const struct gauge_verdict *verdict);

/* Whether the kubelet may evict before our hard threshold fires. Bytes may be left to it. */
bool levels_are_behind(const struct gauge_verdict *verdict);

/* Ours and the kubelet's in words, with where they came from. */
void levels_describe(const struct gauge_verdict *verdict, struct buffer *out);

const char *kubelet_source_name(enum kubelet_source source);
