/*
 * The alarm rings in the middle of a fallocate(), when nobody knows how large that will be, or
 * whether its file will stay. So what a leap takes under the hard threshold has to last before it
 * counts. A wait goes on past its time only while use falls, and ends in a verdict, so further
 * leaps shield no leak.
 */
#pragma once

#include "abi/record_rows.h"
#include "model/verdict.h"

/* Sets `leap_ms` and `late_ms`. The verdict must have its thresholds. */
void leap_wait_advance(struct nt_pressure *timers, struct gauge_verdict *verdict);
