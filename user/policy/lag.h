/* Counts of bytes may lag until a writeback. That must not turn the blame, nor last when it could.
 */
#pragma once

#include "policy/ranking.h"

/* Whether exact counts might spare `chosen`: the lead of `cause`, or for NULL the dominant pod. */
bool lag_may_mislead(const struct gauge_verdict *verdict, const struct group *cause,
		     const struct holder_row *chosen);

/* Whether a decision is near enough to pay for the exact hooks. It needs no ranking. */
bool lag_must_end(const struct policy_context *context, const struct gauge_verdict *verdict);

/* Whether use is rising, and a threshold is met or close. */
bool lag_threshold_is_near(const struct gauge_verdict *verdict);
