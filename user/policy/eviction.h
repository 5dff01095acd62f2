/* The eviction policy as a whole: a snapshot in, a verdict out. Its clock is the snapshot's. */
#pragma once

#include "model/verdict.h"
#include "policy/departures.h"
#include "policy/eviction_config.h"
#include "policy/pressure.h"

/* How long a threshold waits for the first walk of a pod that came after the start. */
#define WALK_PATIENCE_MS 10000

/* Start with the first two set and the rest zero. All that outlasts the agent is in the record. */
struct eviction_policy {
	const struct eviction_config *config;
	struct record *record; /* it must have observed each snapshot that the policy is given */
	bool watching[FS_ROLES];
	struct request *requests; /* those that wait for their reply */
};

/* Moves the timers on. The holders are ranked only while a trigger fires. */
void eviction_step(struct eviction_policy *policy, const struct snapshot *snapshot,
		   struct verdict *out);

/* What eviction_step would say, always with the ranking, and without a trace. */
void eviction_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    struct verdict *out);

/* The victim of `verdict` is being asked for, and then the answer is in. `request` lasts so long.
 */
void eviction_note_request(struct eviction_policy *policy, const struct fs_verdict *verdict,
			   struct request *request);
void eviction_note_answer(struct eviction_policy *policy, struct request *request,
			  enum answer answer, uint64_t retry_ms, uint64_t now_ms);

void verdict_free(struct verdict *verdict);

/* The filesystem whose victim is to go first, or NULL if neither has one. */
const struct fs_verdict *verdict_most_urgent(const struct verdict *verdict);
