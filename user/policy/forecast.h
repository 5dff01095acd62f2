/* Where the greatest climbs lead, for alerts and the dashboard. Nobody is evicted on a forecast. */
#pragma once

#include "model/verdict.h"

#define FORECASTS_MAX 5

struct forecast {
	const struct group *group;
	double rate;
	uint64_t lasted_ms;
	/*
	 * Until the first threshold; 0 once that is crossed. NEVER_MS if the group is not what
	 * takes the filesystem there: its climb is a minor one, or it only regains what it had.
	 */
	uint64_t threshold_ms;
};

/* The greatest climbs of workloads, volumes and cgroups, greatest first. Returns how many. */
size_t forecasts_list(const struct gauge_verdict *verdict, struct forecast out[FORECASTS_MAX]);
