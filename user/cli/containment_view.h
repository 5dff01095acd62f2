/* A holder's containment as an agent's JSON has it, and the words that all commands use for it. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "model/verdict.h"

#define CANNOT_CONTAIN "Nothing can be contained on this node: %s."

/* An older agent gives none of it. The strings are borrowed from the JSON. */
struct containment_view {
	const char *word; /* "contained", "at limit", "not contained" and so on; NULL for none */
	bool active;
	bool of_limit;
	bool timed; /* it has a state, and so `seconds` and an `explanation` */
	double seconds;
	const char *explanation;
	const char *bar; /* the name of why it is not contained, or "" */
	const char *bar_explanation;
	int64_t refused;
	double refused_seconds_ago;
};

struct containment_view containment_view_of(const json_t *holder);

/* For sorting: the gravest first, and of those the one that was refused most. */
int containment_order(const struct containment_view *a, const struct containment_view *b);

/* Appends "for 42 seconds, 1,234 creates refused", as far as there is either. */
void containment_put_figures(const struct containment_view *view, struct buffer *out);
