/* Thresholds and their timers, as the kubelet runs them. Nothing here looks at who holds what. */
#pragma once

#include "model/verdict.h"
#include "policy/eviction_config.h"

/* How long a threshold stays fired for want of the minimum reclaim alone. */
#define RECLAIM_PATIENCE_MS 300000

/* What the hard trigger gives. Zero would delete the Pod before it had stopped. */
#define URGENT_GRACE_S 1

/*
 * Moves `timers` on to the snapshot, and starts `verdict` afresh with the pressure, the thresholds,
 * and the hard or soft trigger. A filesystem without a fixed number of inodes is never short.
 * `watched` says that this agent has assessed the gauge before.
 */
void pressure_assess(const struct eviction_config *config, const struct snapshot *snapshot,
		     enum gauge_id id, bool watched, struct nt_pressure *timers,
		     struct gauge_verdict *verdict);

/* Runs the transition period, once it is known whether the pressure is `routine`. */
void pressure_conclude(const struct eviction_config *config, struct nt_pressure *timers,
		       struct gauge_verdict *verdict);

uint64_t pressure_minimum_reclaim(const struct eviction_config *config,
				  const struct snapshot *snapshot, enum gauge_id id);

/* What is free above the next of the kubelet's thresholds or, under them all, above zero. */
uint64_t pressure_room(const struct gauge_verdict *verdict);

/* How long `rate` a second takes to use up `amount`; NEVER_MS if it is not rising. */
uint64_t pressure_time_ms(uint64_t amount, double rate);

/* Until the room is gone, at the speed of this moment. */
uint64_t pressure_time_left_ms(const struct gauge_verdict *verdict);

/* Too little to be a cause, and more than everyday work. The verdict must have its `need`. */
uint64_t pressure_small_gain(const struct gauge_verdict *verdict);

/* Whether the room above the kubelet's hard threshold is nearly gone. It needs `need` too. */
bool pressure_is_last_moment(const struct gauge_verdict *verdict);

/* Whether no more than a small gain is left above the kubelet's hard threshold, at any speed. */
bool pressure_room_is_gone(const struct gauge_verdict *verdict);

/* The time to stop that a pod gets under a trigger. */
int64_t pressure_grace_s(const struct eviction_config *config, enum trigger trigger,
			 const struct pod *pod);

/* Once less than this is free, which is not so yet, the next look is due at once. 0 for none. */
uint64_t pressure_alarm_line(const struct gauge_verdict *verdict);

/* How long it is safe not to look at this gauge otherwise. */
unsigned pressure_next_look_ms(const struct gauge_verdict *verdict);
