/*
 * All that the agent remembers: every holder's gains for a month, and the eviction policy's timers.
 * It is pure. Whoever owns it saves the tables where the next agent finds them.
 */
#pragma once

#include "growth/record_tables.h"
#include "growth/track_blame.h"
#include "model/snapshot.h"

void record_init(struct record *record);
void record_free(struct record *record);

/*
 * Takes in the gains of a snapshot, and gives each of its `growth` members its track. It must see
 * every snapshot, once.
 */
void record_observe(struct record *record, struct snapshot *snapshot);

/* Whether the next snapshot needs a fresh `created`, to begin a guess or to check one against. */
bool record_needs_created(const struct record *record, uint64_t now_ms);

bool guess_is_open(const struct nt_guess *guess, uint64_t now_ms);

/* The past of a workload's pods that have ended by themselves, or NULL. */
const struct nt_track *record_ended(const struct record *record, uint64_t workload,
				    enum gauge_id gauge);

/* A pod that we evict leaves its workload's past. */
void record_note_eviction(struct record *record, uint64_t holder_key);

/* What is kept of a pod that would have been evicted, for as long as it is a holder; or NULL. */
const struct nt_observed *record_observed(const struct record *record, uint64_t holder_key,
					  enum gauge_id gauge);
void record_note_observed(struct record *record, uint64_t holder_key, enum gauge_id gauge,
			  const struct nt_observed *observed);
void record_forget_observed(struct record *record, uint64_t holder_key);

/* Its series, which is empty if the holder has never had anything there. */
const struct nt_series *growth_series(const struct growth *growth);

struct trend growth_trend(const struct growth *growth, uint64_t now_ms);
