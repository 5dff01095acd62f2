/* The eviction policy as a whole: a snapshot in, a verdict out. Its clock is the snapshot's. */
#pragma once

#include "model/verdict.h"
#include "policy/departures.h"
#include "policy/eviction_config.h"
#include "policy/judgement.h"
#include "policy/pressure.h"

/* How long a threshold waits for the first walk of a pod that came after the start. */
#define WALK_PATIENCE_MS 10000

/* Moves the timers on. The holders are ranked only while a trigger fires. */
void eviction_step(struct eviction_policy *policy, const struct snapshot *snapshot,
		   struct verdict *out);

/* What eviction_step would say, always with the ranking. It changes no state. */
void eviction_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    struct verdict *out);

void verdict_free(struct verdict *verdict);
