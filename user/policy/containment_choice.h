/* The rule of containment: which leaks that eviction cannot end get no more inodes. */
#pragma once

#include "policy/containable.h"

/* Contains those whose climbs make them a leak. For a ranked gauge under `hard`. */
void containment_choose(const struct containment_case *of);

/* The group or volume with the greatest climb, if that is enough for a cause. */
const struct group *containment_first_leak(const struct gauge_verdict *verdict);

/* Whether it is too early to judge this leak, or unused images go first. */
bool containment_is_in_doubt(const struct containment_case *of, const struct group *leak);
