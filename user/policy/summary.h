/* What the views say of a verdict beyond who goes. Nothing here changes who does. */
#pragma once

#include "policy/ranking.h"

/*
 * The group as the cause. For NULL there is none, and the main holder is named: the last that was
 * seen to gain 2% or as much as a cause needs, else the largest.
 */
struct cause summary_cause(const struct gauge_verdict *verdict, const struct group *group);

/* Gives each holder its blame, and the verdict its pace. Either holder may be NULL. */
void summary_complete(const struct policy_context *context, struct gauge_verdict *verdict,
		      const struct group *cause, struct holder_row *dominant);

/* Until only `threshold` is free, at the verdict's pace: 0 once it is crossed, or NEVER_MS. */
uint64_t summary_time_to_ms(const struct gauge_verdict *verdict, uint64_t threshold);
