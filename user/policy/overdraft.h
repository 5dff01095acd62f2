/*
 * A holder that only would have been contained grows on. What it has made since is taken for free,
 * and for no gain, so that the same holders are named as if it had been.
 */
#pragma once

#include "policy/containable.h"

/* Sets each group's `overdraft`, and returns how much more would be free. */
uint64_t overdrafts_measure(const struct containment_case *of);
