/*
 * Tells a pod's owners that it nears its limit, or that its Namespace has one that is not valid.
 * Tenants decide how often that happens, so these notices have an allowance of their own.
 */
#pragma once

#include "kube/events.h"
#include "policy/eviction_config.h"

#define LIMIT_NEAR_PERCENT  80
#define LIMIT_CLEAR_PERCENT 70 /* under this a pod can cross again */

/* The rest wait for their turn. */
#define LIMIT_NOTICES_AT_ONCE 10
#define LIMIT_NOTICE_PACE_MS  1000

/* Start with the first two set and the rest zero. */
struct limit_notices {
	const struct eviction_config *config;
	struct kube_events *events; /* NULL: the log alone */
	struct limit_notice *given;
	size_t given_count;
	uint64_t spent_until_ms;
};

void limit_notices_give(struct limit_notices *notices, const struct snapshot *snapshot);
void limit_notices_free(struct limit_notices *notices);
