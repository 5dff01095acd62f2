/*
 * A leap is a gain of bytes at one stroke, as by fallocate(). A series spreads each gain over the
 * time since the last sample, so a leap can be told from a steady leak only as it is sampled.
 */
#pragma once

#include <stdint.h>

#include "abi/record_rows.h"
#include "model/snapshot.h"

#define LEAP_SPANS 3

/* The speed over spans of one length, as two samples found it that are at least so far apart. */
struct leap_pace {
	double earlier, later; /* a second */
	uint64_t later_ms;
};

/* Start from { 0 }. */
struct leap_watch {
	struct leap_pace paces[LEAP_SPANS];
	struct leaps found;
};

/* What `series` has gained between two samples, and is about to take in. */
struct leap_gain {
	const struct nt_series *series;
	int64_t bytes;
	uint64_t from_ms, to_ms;
};

/* Of the whole filesystem. */
void leap_watch_use(struct leap_watch *watch, struct leap_gain gain);

/* On a busy disk, the start of a call stands out only against its holder's own speed. */
void leap_watch_holder(struct leap_watch *watch, struct leap_gain gain);
