#include "growth/leap.h"

#include <math.h>

#include "base/util.h"
#include "growth/series.h"

/* A leap is so many times what the steady speed would have gained. */
#define LEAP_FACTOR 4

/* It is at least so large, which is well under an extent of ext4. */
#define LEAP_BYTES (8 << 20)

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

static void compare(struct leap_watch *watch, struct leap_gain gain, double rate)
{
	double seconds = (double)MAX(gain.to_ms - gain.from_ms, NT_TICK_MS) / 1000;

	if ((double)gain.bytes >= fmax(LEAP_FACTOR * rate * seconds, LEAP_BYTES))
		watch->found.last_ms = gain.to_ms;
}

void leap_watch_use(struct leap_watch *watch, struct leap_gain gain)
{
	double rate = 0;

	for (size_t i = 0; i < LEAP_SPANS; i++)
		rate = fmax(rate,
			    steady_rate(&watch->paces[i], gain.series, gain.from_ms, spans_ms[i]));
	watch->found.steady_rate = rate;
	compare(watch, gain, rate);
}

void leap_watch_holder(struct leap_watch *watch, struct leap_gain gain)
{
	if (gain.bytes >= LEAP_BYTES)
		compare(watch, gain, series_peak_rate(gain.series, gain.from_ms));
}
