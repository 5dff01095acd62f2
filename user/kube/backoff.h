/* How long to wait after a failure, spread out so that a fleet does not come back in step. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define BACKOFF_FIRST_MS 500
#define BACKOFF_MAX_MS	 15000
#define BACKOFF_RESET_MS 120000
#define BACKOFF_QUIET_MS 300000

/* Start from { 0 }. */
struct backoff {
	uint64_t until_ms; /* try again no sooner */
	unsigned step_ms;
	uint64_t quiet_until_ms;
};

/*
 * Waits between one and two steps, on top of what Retry-After asks. The step doubles each time,
 * and starts over once BACKOFF_RESET_MS have passed without a failure.
 */
void backoff_fail(struct backoff *backoff, unsigned retry_after_s);

/* Whether to log this failure: true at most once in BACKOFF_QUIET_MS. */
bool backoff_should_log(struct backoff *backoff);

/* A random number below `limit`, or 0 if that is 0. */
uint32_t jitter(uint32_t limit);

/* The milliseconds until `when_ms`: 0 if it has come, and a minute at most. */
unsigned time_until(uint64_t when_ms, uint64_t now_ms);
