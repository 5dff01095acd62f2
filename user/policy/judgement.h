/* The verdict on one snapshot: the pressure, the rule, the limits, and how the victim is to go. */
#pragma once

#include "growth/record.h"
#include "policy/ranking.h"

/* Start with the first two set and the rest zero. All that outlasts the agent is in the record. */
struct eviction_policy {
	const struct eviction_config *config;
	struct record *record; /* it must have observed each snapshot that the policy is given */
	bool watching[GAUGES];
};

struct judgement {
	struct nt_pressure timers[GAUGES]; /* a judgement moves them on */
	struct verdict verdict;
};

struct policy_context judgement_context(const struct eviction_policy *policy,
					const struct snapshot *snapshot,
					const struct nt_pressure *timers);

/* Without `always_rank`, a gauge's holders are ranked only while a trigger fires. */
void judgement_make(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    bool always_rank, struct judgement *judgement);

/* Ranks the holders of a gauge, if that was left out. */
void judgement_rank(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    enum gauge_id id, struct judgement *judgement);

/* Whether this gauge deals with the pod for its limit, now or once nothing is in the way. */
bool is_due_for_limit(const struct gauge_verdict *verdict, const struct holder_row *pod);

void verdict_hold(struct gauge_verdict *verdict, enum held_reason held);

/* Sets what follows from the gauges' victims. Call it again if one has changed. */
void verdict_sum_up(struct verdict *verdict);
