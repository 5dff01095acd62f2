/* What each value of a verdict is called: its name in JSON and metric labels, and its phrase. */
#pragma once

#include "model/verdict.h"

/* In lower case with underscores, such as "no_suspect". The *_NONE values are "none". */
const char *trigger_name(enum trigger trigger);
const char *limit_source_name(enum limit_source source);
const char *pressure_name(enum pressure pressure);
const char *held_reason_name(enum held_reason reason);
const char *blame_name(enum blame blame);
const char *obstacle_name(enum obstacle obstacle);
const char *reason_name(const struct holder_row *row); /* its obstacle, else its blame */

struct wording;

const struct wording *blame_wording(enum blame blame);
const struct wording *obstacle_wording(enum obstacle obstacle);
const struct wording *held_wording(enum held_reason reason);
const struct wording *reason_wording(const struct holder_row *row);

const char *wording_phrase(const struct wording *wording, enum gauge_id id);
