/*
 * What the eviction policy remembers of pods: which are on their way out, which the API server
 * would not let go, and whose controller the limit has hit. All of it is in the record. Departures
 * are read from the Pod objects too, so it does not matter who began one.
 */
#pragma once

#include "growth/record.h"
#include "model/verdict.h"
#include "policy/eviction_config.h"

/* A pod's room is expected back for its grace period and this long, or this long after a fall. */
#define RETURN_PATIENCE_MS 90000

/* For so long after it may be asked for again, a refused pod is shown as such, and not frozen. */
#define REFUSAL_MEMORY_MS 300000

#define LIMIT_BACKOFF_FIRST_MS 60000
#define LIMIT_BACKOFF_MAX_MS   960000

/* Of the API server, to a request for an eviction. */
enum answer {
	ANSWER_ACCEPTED, /* the pod is being deleted; nothing is free yet */
	ANSWER_GONE,	 /* no pod has that name and UID */
	ANSWER_BUDGET,	 /* a disruption budget forbids it for now */
	ANSWER_DENIED,	 /* RBAC, admission, or budgets that the server cannot make sense of */
	ANSWER_UNSURE,	 /* throttled, in conflict or unanswered: it may have been carried out */
};

enum departure {
	DEPARTURE_NONE,
	DEPARTURE_UNDER_WAY,
	DEPARTURE_STUCK,
};

/* What is remembered of one pod. */
struct pod_state {
	enum departure departure;
	bool requested;		/* by us */
	int64_t grace_s;	/* that a deletion has given it; 0 if there is no deletion */
	uint64_t grace_left_ms; /* until it is killed */
	bool refused;		/* within REFUSAL_MEMORY_MS */
	bool refused_by_budget;
	bool may_ask;	  /* no refusal says to wait */
	bool backing_off; /* its controller's */
};

/* An eviction that was asked for, and what the API server said. */
struct eviction_answer {
	uint64_t holder;     /* its key */
	uint64_t controller; /* its key, under the limit trigger or for a DaemonSet; else 0 */
	int64_t grace_s;
	enum answer kind;
	uint64_t retry_ms; /* after a refusal or a fault */
};

/* Follows departures, and forgets the pods that hold nothing any more. */
void departures_observe(struct record *record, const struct snapshot *snapshot);

/* Also right for a snapshot that has not been observed. */
struct pod_state departures_state(const struct record *record, const struct snapshot *snapshot,
				  const struct holder *holder);

/* For the victim of `verdict`, with `kind` and `retry_ms` left to fill in. */
struct eviction_answer answer_awaited(const struct gauge_verdict *verdict);

void departures_note_answer(struct record *record, const struct eviction_answer *answer,
			    uint64_t now_ms);

/* Whether requests wait, after a fault of the API server. */
bool departures_are_paused(const struct record *record, uint64_t now_ms);

/* Whether the record has it as a pod that would have been evicted, under any settings. */
bool pod_was_observed(const struct holder *holder);

/* Whether an agent that enforces everywhere would have evicted it by now. */
bool pod_would_be_gone(const struct eviction_config *config, const struct record *record,
		       const struct holder *holder);
