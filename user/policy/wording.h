/* What each value of a verdict is called: its name in JSON and metric labels, and its phrase. */
#pragma once

#include "model/verdict.h"
#include "policy/sentence.h"

/* In lower case with underscores, such as "no_suspect". The *_NONE values are "none". */
const char *trigger_name(enum trigger trigger);
const char *limit_source_name(enum limit_source source);
const char *pressure_name(enum pressure pressure);
const char *held_reason_name(enum held_reason reason);
const char *blame_name(enum blame blame);
const char *obstacle_name(enum obstacle obstacle);
const char *reason_name(const struct holder_row *row);		  /* its obstacle, else its blame */
const char *containment_state_name(enum containment_state state); /* active, observed, unable */
const char *containment_part_name(enum part part);		  /* own, elsewhere, both */

/* The history's reason for a pod that its quota has stopped. */
#define REASON_AT_LIMIT "at_limit"

struct wording;

const struct wording *blame_wording(enum blame blame);
const struct wording *obstacle_wording(enum obstacle obstacle);
const struct wording *held_wording(enum held_reason reason);
const struct wording *reason_wording(const struct holder_row *row);

const char *wording_phrase(const struct wording *wording, enum gauge_id id);

/* For a table: "contained", "at limit", "would contain", "cannot contain", or "". */
const char *containment_word(const struct containment *containment);

/* Why the holder's creates fail or would, where, and what ends it. It does not name the holder. */
const char *containment_sentence(const struct gauge_verdict *verdict, const struct holder_row *row,
				 struct sentence *out);
