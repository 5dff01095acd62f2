/* The part of `explain` that answers: why do my creates fail with "Disk quota exceeded"? */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* A paragraph on one holder of a page, or nothing if containment has no bearing on it. */
void explain_containment(const json_t *page, const json_t *holder, struct buffer *out);

/* A line for each that is contained on one of the page's gauges, but for the holder shown. */
void explain_other_containments(const json_t *gauge, const json_t *shown, struct buffer *out);

/* "contained" or "at limit" if the holder's creates are being refused; else NULL. */
const char *explain_refusal_word(const json_t *holder);
