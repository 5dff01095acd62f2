/* Measures climbs: the steady gains by which holders are blamed. */
#pragma once

#include "model/verdict.h"

/* Fills in `climb` and `blame`, of the group and of each of its members. */
void climb_measure(const struct gauge_verdict *verdict, struct group *group);

/* Whether it is large enough for a cause, or has lasted long enough to say what comes next. */
bool climb_is_significant(const struct gauge_verdict *verdict, const struct climb *climb);
