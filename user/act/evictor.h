/* Carries out the eviction policy: asks the API server to evict, and says what it does and why. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/snapshot.h"
#include "model/verdict.h"
#include "policy/eviction.h"

struct kube_client;
struct kube_events;
struct kube_view;
struct ledger;

enum eviction_result {
	EVICTION_EVICTED,  /* the API server accepted it */
	EVICTION_OBSERVED, /* it would have been asked for under --enforce=evict */
	EVICTION_BLOCKED,  /* by a disruption budget */
	EVICTION_GONE,	   /* the pod had been deleted or replaced */
	EVICTION_FAILED,
	EVICTION_RESULTS,
};

/* Since the agent started. Row TRIGGER_NONE stays zero. */
struct eviction_counts {
	uint64_t of[TRIGGERS][EVICTION_RESULTS];
};

/* Everything is borrowed, and must outlive the evictor. */
struct evictor_setup {
	const struct eviction_config *config;
	struct record *record;
	struct ledger *ledger; /* for freezing a victim */
	bool enforce;	       /* false: decide and log, but write nothing to the API */
	const char *node_name;
	struct kube_client *client; /* both may be NULL unless `enforce` */
	struct kube_events *events;
	const struct kube_view *view; /* where the pods come from, or NULL */
};

struct evictor;

struct evictor *evictor_new(const struct evictor_setup *setup);
void evictor_free(struct evictor *evictor);

/*
 * Decides and acts, without blocking. A request leaves in the same call, so the snapshot must have
 * been measured just now. Returns the milliseconds until the next step is due, 1000 at most.
 */
unsigned evictor_step(struct evictor *evictor, const struct snapshot *snapshot);

/* For an agent that is about to stop, and will take no more steps. */
void evictor_thaw(struct evictor *evictor);

/* Whether a request has been queued and not yet answered. */
bool evictor_is_asking(const struct evictor *evictor);

/* For the views: changes no state. Give the result to evictor_verdict_free. */
void evictor_verdict(const struct evictor *evictor, const struct snapshot *snapshot,
		     struct verdict *out);
void evictor_verdict_free(struct verdict *verdict);

/* As of the last step: a threshold is met on some filesystem, or was in the transition period. */
bool evictor_wants_taint(const struct evictor *evictor);

const struct eviction_counts *evictor_counts(const struct evictor *evictor);

static inline const char *eviction_result_name(enum eviction_result result)
{
	static const char *const names[EVICTION_RESULTS] = {
		"evicted", "observed", "blocked", "gone", "failed",
	};

	return names[result];
}
