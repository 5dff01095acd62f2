/* Orders the holders of one gauge, and finds what stands in the way of evicting each. */
#pragma once

#include "policy/departures.h"
#include "policy/eviction_config.h"

/* What every part of one judgement reads. */
struct policy_context {
	const struct eviction_config *config;
	const struct snapshot *snapshot;
	const struct record *record;
	bool waits_for_walks; /* of pods that came after the start */
};

/* Adds `rows`, `returning` and `immovable` to the verdict that pressure_assess began. */
void rank_holders(const struct policy_context *context, struct gauge_verdict *verdict);

/* The least that evicting a pod frees of a resource, on all filesystems. */
uint64_t rank_certain_amount(const struct snapshot *snapshot, const struct holder *holder,
			     enum fs_resource resource);

/* Whether that is over `limit`, of which 0 is none. */
bool rank_exceeds(const struct snapshot *snapshot, const struct holder *holder,
		  enum fs_resource resource, uint64_t limit);

/* A limit is on the sum, and is dealt with on the filesystem where the pod holds the most. */
bool rank_is_limit_gauge(const struct holder *holder, enum gauge_id id);

/* Of the holder with this `key`, or NULL. */
struct holder_row *rank_row(const struct gauge_verdict *verdict, uint64_t key);

/* A part of a holder as the cause. For NULL, what no holder is known to own. */
struct cause rank_cause(const struct gauge_verdict *verdict, const struct holder_row *row,
			enum part part);

/* Why nobody is evicted while the verdict's cause cannot be asked for. */
enum held_reason rank_held_by(const struct gauge_verdict *verdict);
