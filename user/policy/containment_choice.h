/* The rule of containment: which leaks that eviction cannot end get no more inodes. */
#pragma once

#include "policy/containable.h"

/* For a ranked gauge under `hard`. It only adds to those that are contained. */
void containment_choose(const struct containment_case *real);
