/* What the bounds make of the real verdict: its caps, its rows' `containment`, and its hold. */
#pragma once

#include "policy/bound_set.h"
#include "policy/judgement.h"

/* Quotas are among them. A gauge that has anything to show is ranked. */
void containment_show(const struct eviction_policy *policy, const struct snapshot *snapshot,
		      struct judgement *real, struct bound_set *bounds);
