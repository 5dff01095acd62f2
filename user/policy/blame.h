/* The rule: who is the cause of a gauge's pressure, and who goes for it. */
#pragma once

#include "policy/ranking.h"

/* How long an agent that finds a threshold crossed watches who grows before size alone counts. */
#define SETTLE_MS 5000

/*
 * Completes a verdict that has its rows: the groups, the cause and each holder's blame, and,
 * while a threshold fires, a victim or the reason for none.
 */
void blame_judge(const struct policy_context *context, struct gauge_verdict *verdict);
