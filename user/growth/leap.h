/*
 * A leap is a gain of bytes at one stroke, as by fallocate(). A series spreads each gain over the
 * time since the last sample, so a leap can be told from a steady leak only as it is sampled.
 */
#pragma once

#include <stdint.h>

#include "abi/record_rows.h"

#define LEAP_SPANS 3

/* The speed over spans of one length, as two samples found it that are at least so far apart. */
struct leap_pace {
	double earlier, later; /* a second */
	uint64_t later_ms;
};

/* Start from { 0 }. */
struct leap_watch {
	struct leap_pace paces[LEAP_SPANS];
	uint64_t seen_ms; /* the last sample that found a leap; 0 for none */
};

/* Takes in a gain between two samples, before `series` does. */
void leap_watch_sample(struct leap_watch *watch, const struct nt_series *series, int64_t gain,
		       uint64_t from_ms, uint64_t to_ms);
