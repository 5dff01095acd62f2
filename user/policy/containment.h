/*
 * Containment from step to step. A contained leak stops climbing, so it is not judged again: it
 * stays contained until `hard` ends, or the settings no longer allow it.
 */
#pragma once

#include "policy/containable.h"
#include "policy/judgement.h"

/* Moves the bounds on by a judgement of `snapshot`, which may be a projection. */
void containment_decide(const struct eviction_policy *policy, const struct snapshot *snapshot,
			const struct judgement *judgement, struct bound_set *bounds);
