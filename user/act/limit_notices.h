/*
 * Tells a pod's owners that it nears its limit, or that its Namespace has one that is not valid.
 * Tenants decide how often that happens, so these notices have an allowance of their own.
 */
#pragma once

#include "kube/events.h"
#include "policy/eviction_config.h"

#define LIMIT_NEAR_PERCENT  80
#define LIMIT_CLEAR_PERCENT 70 /* under this a pod can cross again */

/* Start with the first two set and the rest zero. */
struct limit_notices {
	const struct eviction_config *config;
	struct kube_events *events; /* NULL: the log alone */
	struct limit_notice *given;
	size_t given_count;
	uint64_t spent_until_ms;
};

/* Whether a limit's notices are Events too: so, if some action goes by it. */
static inline bool limit_has_events(bool evicts, const struct snapshot *snapshot,
				    enum fs_resource resource)
{
	return evicts || (resource == FS_INODES && snapshot->contain != CONTAIN_OFF);
}

void limit_notices_give(struct limit_notices *notices, const struct snapshot *snapshot);
void limit_notices_free(struct limit_notices *notices);
