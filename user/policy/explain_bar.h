/* Why a cause is not contained, and what would change that. Words only: nothing is decided here. */
#pragma once

#include "policy/eviction_config.h"
#include "policy/sentence.h"

/*
 * Returns the name of the reason, such as "unlisted", and fills in `out`. NULL if the question does
 * not come up: the holder is contained, is no cause, or is dealt with by eviction.
 */
const char *explain_bar(const struct eviction_config *config, const struct snapshot *snapshot,
			const struct gauge_verdict *verdict, const struct holder_row *row,
			struct sentence *out);
