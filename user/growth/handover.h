/* What it means for the record that deleted files have passed to whoever keeps them open. */
#pragma once

#include "model/snapshot.h"

/*
 * The maker's past becomes what it would be had each file been freed when it was deleted. The
 * keeper takes that part of the maker's gains and blame. `deleted` is as in struct handover. `to`
 * may be NULL.
 */
void handover_apply(struct nt_track *from, struct nt_track *to, const struct nt_series *deleted);

/* The gain since the last search began; not below zero. */
uint64_t unsearched_gain(const struct gauge *gauge, const struct nt_series *series,
			 uint64_t now_ms);

/* How much of a holder's latest gain is probably kept open by another, as earlier gains were. */
uint64_t kept_doubt(const struct gauge *gauge, const struct holding *holding, enum part part,
		    uint64_t now_ms);
