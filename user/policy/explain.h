/*
 * A verdict in the sentences that `rank`, logs and Events share. A sentence is valid UTF-8 without
 * control characters, whatever names it quotes.
 */
#pragma once

#include "base/figure.h"
#include "model/verdict.h"
#include "policy/sentence.h"
#include "policy/wording.h"

struct limit;

/* "123456" inodes, or "1.5GiB". */
struct figure explain_amount(const struct gauge_verdict *verdict, uint64_t amount);

/* A pod that is asked for again, or that several triggers name, goes for what this one found. */
enum blame victim_blame(const struct gauge_verdict *verdict);

/* Each fills in `out` and returns its text. */

/* Why it would or would not go. A short phrase without the holder's name, for a table. */
const char *explain_row(const struct gauge_verdict *verdict, const struct holder_row *row,
			struct sentence *out);

/* That a pod has most of its limit, and where. */
const char *explain_near_limit(const struct snapshot *snapshot, const struct holder *holder,
			       enum fs_resource resource, const struct limit *limit, bool enforced,
			       struct sentence *out);

/* The state of a gauge that has a total. */
const char *explain_pressure(const struct gauge_verdict *verdict, struct sentence *out);

/* That, then who must go and why, or why nobody does and who is the cause. */
const char *explain_verdict(const struct gauge_verdict *verdict, struct sentence *out);
