/* A pod's inode limit as a quota that the kernel enforces. None of this needs a ranking. */
#pragma once

#include "policy/bound_set.h"
#include "policy/ranking.h"

/* A pod is shown as at its limit for this long after it was, so one that churns there stays so. */
#define QUOTA_MEMORY_MS 60000

/* Adds a cap for each limited pod, and keeps a bound for each that has been at its limit. */
void quotas_apply(const struct policy_context *context, struct bound_set *bounds,
		  struct verdict *verdict);
