/* The clock behind every timer. It never jumps, whatever happens to the wall clock. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS UINT64_C(1000000)

static inline uint64_t clock_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* For calls that wait until a time of CLOCK_MONOTONIC. */
static inline struct timespec clock_deadline(uint64_t wait_ms)
{
	uint64_t ms = clock_now_ms() + wait_ms;

	return (struct timespec){ (time_t)(ms / 1000), (long)(ms % 1000) * 1000000 };
}

/* Periodic work falls on whole seconds, so that an idle agent wakes once for all of it. */
#define BEAT_MS 1000

static inline uint64_t beat_after(uint64_t ms)
{
	return ms - ms % BEAT_MS + BEAT_MS;
}
