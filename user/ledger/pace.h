/* Work that may cost much is done less often when it does. */
#pragma once

#include "base/util.h"

struct pace {
	uint64_t ended_ms, cost_ms; /* of the last run */
};

static inline bool pace_allows(const struct pace *pace, uint64_t now_ms, uint64_t least_ms,
			       unsigned cost_factor)
{
	return now_ms >= pace->ended_ms + MAX(least_ms, pace->cost_ms * cost_factor);
}
