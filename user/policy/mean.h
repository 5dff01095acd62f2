/* A moving average of a signal, in which a reading fades with its age. Pure. */
#pragma once

#include <stdint.h>

/* Start from { 0 }, and again after a gap in the readings. */
struct moving_mean {
	double value;
	uint64_t samples;
	uint64_t first_ms, last_ms;
};

/* Readings older than `span_ms` count for about an eighth. With 0, only the last counts. */
static inline void mean_add(struct moving_mean *mean, double reading, uint64_t span_ms,
			    uint64_t now_ms)
{
	double gap_ms = (double)(now_ms - mean->last_ms);
	double weight = span_ms ? gap_ms / (gap_ms + (double)span_ms / 2) : 1;

	if (!mean->samples++)
		mean->first_ms = now_ms;
	/* The first few count alike, or the very first would stand for all that went before. */
	if (weight * (double)mean->samples < 1)
		weight = 1 / (double)mean->samples;
	mean->value += (reading - mean->value) * weight;
	mean->last_ms = now_ms;
}
