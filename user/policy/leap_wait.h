/*
 * The alarm rings in the middle of a fallocate(), when nobody knows how large that will be, or
 * whether its file will stay. So what a leap takes under the hard threshold has to last before it
 * counts. A wait goes on past its time only while use falls, and ends in a verdict, so further
 * leaps shield no leak.
 */
#pragma once

#include "growth/record.h"
#include "model/verdict.h"

/*
 * Sets `leap_ms` and `late_ms` of a verdict that has its thresholds. `room_ms` is how long the room
 * lasts at the steady speed. Use that moves by less than `noise` is still.
 */
void leap_wait_advance(struct nt_pressure *timers, struct gauge_verdict *verdict, uint64_t room_ms,
		       uint64_t noise);
