/*
 * The record's rows for containment. The policy makes and drops them. The record keeps their `room`
 * up to date, since it alone sees every snapshot.
 */
#pragma once

#include "growth/record_tables.h"

/* A cap is in place this long after it was decided. What was made until then is not owed. */
#define BOUND_SETTLE_MS 1000

/* `part` is an enum part, or NT_BOUND_QUOTA_PART. */
uint64_t bound_key(uint64_t owner, enum gauge_id gauge, unsigned part);

const struct nt_bound *bound_find(const struct record *record, uint64_t owner, enum gauge_id gauge,
				  unsigned part);
void bound_put(struct record *record, const struct nt_bound *bound);
void bound_drop(struct record *record, const struct nt_bound *bound);

/* The row after `bound`, or the first for NULL. */
const struct nt_bound *bound_next(const struct record *record, const struct nt_bound *bound);

#define FOR_EACH_BOUND(each, record)                                                               \
	for (const struct nt_bound *(each) = bound_next(record, NULL); (each);                     \
	     (each) = bound_next(record, each))

/* Really, or only as observed. `bound` may be NULL. */
static inline bool bound_is_contained(const struct nt_bound *bound)
{
	return bound && bound->stage == NT_BOUND_CONTAINED;
}

static inline bool bound_is_active(const struct nt_bound *bound)
{
	return bound_is_contained(bound) && bound->active;
}

/* Whether any cause on this gauge is really contained, or is remembered as one that was. */
bool bounds_were_active(const struct record *record, enum gauge_id gauge);

/* For record_observe: before the tracks take the transfer, and once they have taken the sample. */
void bounds_note_transfer(struct record *record, enum gauge_id id, const struct transfer *transfer);
void bounds_observe(struct record *record, const struct snapshot *snapshot, enum gauge_id id,
		    uint64_t since_ms);
