/*
 * A verdict in words: the names in JSON and metric labels, and the sentences that `rank`, logs and
 * Events share. A sentence is valid UTF-8 without control characters, whatever names it quotes.
 */
#pragma once

#include "model/verdict.h"

/* Under the 1,024 bytes that an Event's note may have. */
struct sentence {
	char text[900];
};

/* In lower case with underscores, such as "no_suspect". The *_NONE values are "none". */
const char *trigger_name(enum trigger trigger);
const char *pressure_name(enum pressure pressure);
const char *held_reason_name(enum held_reason reason);
const char *blame_name(enum blame blame);
const char *obstacle_name(enum obstacle obstacle);
const char *reason_name(const struct holder_row *row); /* its obstacle, else its blame */

/* Each fills in `out` and returns its text. */

/* "pod default/web", "pod UID" if the API does not list it, or "cgroup /system.slice". */
const char *explain_holder(const struct holder *holder, struct sentence *out);

/* Why it would or would not go. A short phrase without the holder's name, for a table. */
const char *explain_row(const struct gauge_verdict *verdict, const struct holder_row *row,
			struct sentence *out);

/* The state of a filesystem that has a total. */
const char *explain_pressure(const struct gauge_verdict *verdict, struct sentence *out);

/* That, then who must go and why, or why nobody does and who is the cause. */
const char *explain_verdict(const struct gauge_verdict *verdict, struct sentence *out);
