/* A containment in full, for the log, the history and Events: who, why, how much and where. */
#pragma once

#include "model/verdict.h"
#include "policy/sentence.h"

/* Each fills in `out` and returns its text. */

/* It does not name the holder. */
const char *contain_account(const struct gauge_verdict *verdict, const struct holder_row *row,
			    struct sentence *out);

/* For an owner who has seen only "Disk quota exceeded": that, with the name and what to do. */
const char *contain_advice(const struct gauge_verdict *verdict, const struct holder_row *row,
			   struct sentence *out);
