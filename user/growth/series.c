/*
 * Tick n is kept at the level of its trailing zero bits. A level has room for its last four ticks,
 * and the top one for eight. So the last eight multiples of any period are always there, and no
 * instant is stored twice.
 */
#include "growth/series.h"

#include <math.h>

#include "base/util.h"

/* Added to every time, so that those before boot have a tick too. */
#define BOOT_MS (INT64_C(1) << 36)

static int64_t tick_of(int64_t ms)
{
	return (ms + BOOT_MS) / NT_TICK_MS;
}

static int64_t time_of(int64_t tick)
{
	return tick * NT_TICK_MS - BOOT_MS;
}

static unsigned slot_of(int64_t tick)
{
	unsigned level = (unsigned)__builtin_ctzll((uint64_t)tick);

	if (level >= NT_LEVELS)
		return 4 * NT_LEVELS + (unsigned)(tick >> NT_LEVELS) % 8;
	return 4 * level + (unsigned)(tick >> (level + 1)) % 4;
}

/* The instant that a slot stands for, in a series that has been brought up to `at_ms`. */
static int64_t slot_time(unsigned slot, uint64_t at_ms)
{
	unsigned level = MIN(slot / 4, NT_LEVELS);
	int64_t newest = tick_of((int64_t)at_ms) >> level, place = slot - 4 * level;

	if (level == NT_LEVELS)
		return time_of((newest - (newest - place) % 8) << level);
	return time_of((newest - (newest - (2 * place + 1)) % 8) << level);
}

/* What had been gained by then. */
static double series_at(const struct nt_series *series, double ms)
{
	int64_t newest = tick_of((int64_t)series->at_ms), tick, before, after;
	double from, to, end_ms;
	unsigned level = 0;

	if (ms >= (double)series->at_ms)
		return (double)series->gained;
	ms = MAX(ms, (double)((int64_t)series->at_ms - SERIES_REACH_MS));
	tick = tick_of((int64_t)floor(ms));
	if (newest - tick >= 8)
		level = 61 - (unsigned)__builtin_clzll((uint64_t)(newest - tick));
	level += (newest >> level) - (tick >> level) >= 8;

	before = tick >> level << level;
	after = before + (INT64_C(1) << level);
	from = (double)series->past[slot_of(before)];
	to = (double)(after <= newest ? series->past[slot_of(after)] : series->gained);
	end_ms = (double)MIN(time_of(after), (int64_t)series->at_ms);
	return from +
	       (to - from) * (ms - (double)time_of(before)) / (end_ms - (double)time_of(before));
}

void series_add(struct nt_series *series, int64_t gain, uint64_t from_ms, uint64_t to_ms)
{
	/* No tick of a level above the highest bit that differs has come meanwhile. */
	uint64_t passed = (uint64_t)(tick_of((int64_t)series->at_ms) ^ tick_of((int64_t)to_ms));
	unsigned levels = passed ? 64 - (unsigned)__builtin_clzll(passed) : 0;

	for (unsigned slot = 0; slot < (levels > NT_LEVELS ? NT_INSTANTS : 4 * levels); slot++) {
		int64_t ms = slot_time(slot, to_ms);
		double share = 1;

		if (ms <= (int64_t)series->at_ms)
			continue;
		if (ms < (int64_t)to_ms)
			share = (double)MAX(ms - (int64_t)from_ms, 0) /
				(double)MAX(to_ms - from_ms, 1);
		series->past[slot] = series->gained + llround(share * (double)gain);
	}
	series->at_ms = to_ms;
	series->gained += gain;
}

void series_backdate(struct nt_series *series, int64_t gain, int64_t from_ms, int64_t to_ms)
{
	int64_t end_ms = MIN(to_ms, (int64_t)series->at_ms);

	for (unsigned slot = 0; slot < NT_INSTANTS && from_ms <= end_ms; slot++) {
		int64_t ms = slot_time(slot, series->at_ms);

		if (ms < end_ms)
			series->past[slot] -=
				from_ms == to_ms ? gain
						 : llround((double)gain *
							   (double)(end_ms - MAX(ms, from_ms)) /
							   (double)(to_ms - from_ms));
	}
}

void series_flatten(struct nt_series *series, const struct nt_guess *guess)
{
	for (unsigned slot = 0; slot < NT_INSTANTS; slot++)
		if (slot_time(slot, series->at_ms) < (int64_t)guess->until_ms)
			series->past[slot] +=
				MAX(MIN(guess->gained - series->past[slot], guess->gain), 0);
}

void series_scale(struct nt_series *series, double factor)
{
	for (unsigned slot = 0; slot < NT_INSTANTS; slot++)
		series->past[slot] = llround((double)series->past[slot] * factor);
	series->gained = llround((double)series->gained * factor);
}

void series_merge(struct nt_series *into, const struct nt_series *from)
{
	if (into->at_ms < from->at_ms)
		series_add(into, 0, into->at_ms, from->at_ms);
	for (unsigned slot = 0; slot < NT_INSTANTS; slot++)
		into->past[slot] +=
			into->at_ms == from->at_ms
				? from->past[slot]
				: llround(series_at(from, (double)slot_time(slot, into->at_ms)));
	into->gained += from->gained;
}

void series_limit(struct nt_series *series, const struct nt_series *by)
{
	int64_t times[NT_INSTANTS], gains[NT_INSTANTS];

	for (unsigned slot = 0; slot < NT_INSTANTS; slot++) {
		times[slot] = slot_time(slot, series->at_ms);
		gains[slot] = MIN(series->gained - series->past[slot],
				  by->gained - llround(series_at(by, (double)times[slot])));
	}
	for (unsigned slot = 0; slot < NT_INSTANTS; slot++) {
		int64_t most = 0;

		for (unsigned later = 0; later < NT_INSTANTS; later++)
			if (times[later] >= times[slot])
				most = MAX(most, gains[later]);
		series->past[slot] = series->gained - most;
	}
}

int64_t series_most_gained(const struct nt_series *series)
{
	int64_t least = series->gained;

	for (unsigned slot = 0; slot < NT_INSTANTS; slot++)
		least = MIN(least, series->past[slot]);
	return series->gained - least;
}

void series_subtract(struct nt_series *whole, const struct nt_series *part)
{
	struct nt_series opposite = { .at_ms = part->at_ms, .gained = -part->gained };

	if (!part->at_ms)
		return;
	for (unsigned slot = 0; slot < NT_INSTANTS; slot++)
		opposite.past[slot] = -part->past[slot];
	series_merge(whole, &opposite);
}

double series_gain(const struct nt_series *series, uint64_t now_ms, double span_ms)
{
	return (double)series->gained - series_at(series, (double)now_ms - span_ms);
}

double series_gain_for_chart(const struct nt_series *series, uint64_t now_ms, double span_ms)
{
	double ms = (double)now_ms - span_ms, from_ms = -INFINITY, to_ms = (double)series->at_ms;
	double from = 0, to = (double)series->gained;

	for (unsigned slot = 0; slot < NT_INSTANTS; slot++) {
		double instant_ms = (double)slot_time(slot, series->at_ms);

		if (instant_ms <= ms && instant_ms > from_ms) {
			from_ms = instant_ms;
			from = (double)series->past[slot];
		} else if (instant_ms > ms && instant_ms < to_ms) {
			to_ms = instant_ms;
			to = (double)series->past[slot];
		}
	}
	if (ms < to_ms && isfinite(from_ms))
		to -= (to - from) * (to_ms - ms) / (to_ms - from_ms);
	return (double)series->gained - to;
}

double series_peak_rate(const struct nt_series *series, uint64_t now_ms)
{
	return fmax(series_rate(series, now_ms, 1000), series_rate(series, now_ms, 125));
}

double series_gain_over_peak(const struct nt_series *series, uint64_t fall)
{
	int64_t times[NT_INSTANTS];
	double least = INFINITY;

	for (unsigned slot = 0; slot < NT_INSTANTS; slot++)
		times[slot] = slot_time(slot, series->at_ms);
	for (unsigned peak = 0; peak < NT_INSTANTS; peak++) {
		double gain = (double)(series->gained - series->past[peak]);

		for (unsigned low = 0; low < NT_INSTANTS && gain < least; low++)
			if (times[low] > times[peak] &&
			    series->past[peak] - series->past[low] >= (int64_t)MAX(fall, 1))
				least = gain;
	}
	return least;
}

double series_time_for(const struct nt_series *series, uint64_t now_ms, uint64_t amount)
{
	for (int64_t span_ms = NT_TICK_MS; span_ms <= SERIES_REACH_MS; span_ms += span_ms / 5) {
		double gain = series_gain(series, now_ms, (double)span_ms);

		if (gain >= (double)MAX(amount, 1))
			return (double)span_ms * MAX((double)amount / gain, 1 / 1.2);
	}
	return INFINITY;
}
