#include "growth/leap.h"

#include <math.h>

#include "base/util.h"
#include "growth/series.h"

/* A leap is so many times what the steady speed would have gained, and at least so large. */
#define LEAP_FACTOR 4
#define LEAP_BYTES  (1 << 20)

/* The short one shows a leak that has just begun, and the long ones a writer that pauses. */
static const uint64_t spans_ms[LEAP_SPANS] = { NT_TICK_MS, 128, 512 };

/* The lower speed of two spans that do not overlap, since one may be that of another leap. */
static double steady_rate(struct leap_pace *pace, const struct nt_series *series, uint64_t now_ms,
			  uint64_t span_ms)
{
	double rate = series_rate(series, now_ms, (double)span_ms);

	if (now_ms >= pace->later_ms + span_ms)
		*pace = (struct leap_pace){ pace->later, rate, now_ms };
	return fmin(rate, pace->earlier);
}

void leap_watch_sample(struct leap_watch *watch, const struct nt_series *series, int64_t gain,
		       uint64_t from_ms, uint64_t to_ms)
{
	double rate = 0, seconds = (double)MAX(to_ms - from_ms, NT_TICK_MS) / 1000;

	for (size_t i = 0; i < LEAP_SPANS; i++)
		rate = fmax(rate, steady_rate(&watch->paces[i], series, from_ms, spans_ms[i]));
	if ((double)gain >= fmax(LEAP_FACTOR * rate * seconds, LEAP_BYTES))
		watch->seen_ms = to_ms;
}
