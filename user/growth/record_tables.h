/* The record's tables. growth/record.h says what fills them. */
#pragma once

#include "abi/record_rows.h"
#include "growth/leap.h"
#include "growth/table.h"
#include "model/snapshot.h"

enum record_table {
	RECORD_TRACKS,	   /* struct nt_track */
	RECORD_GAUGES,	   /* struct nt_gauge */
	RECORD_DEPARTURES, /* struct nt_departure */
	RECORD_BACKOFFS,   /* struct nt_backoff */
	RECORD_TABLES,
};

struct record {
	struct table tables[RECORD_TABLES];
	struct leap_watch leaps[GAUGES];
	bool watching[GAUGES]; /* this agent has taken a sample */
	bool has_no_bounds;    /* known, so that an idle step need not look for any */
};

/* Of a row in RECORD_TRACKS. */
static inline uint64_t track_key(uint64_t owner, enum gauge_id gauge, enum nt_part part)
{
	return owner << 6 | gauge << 3 | part;
}
