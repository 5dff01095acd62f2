/* Measures climbs: the steady gains by which holders are blamed. */
#pragma once

#include "model/verdict.h"

/* Fills in `climb` and `blame`, of the group and of each of its members. */
void climb_measure(const struct gauge_verdict *verdict, struct group *group);
