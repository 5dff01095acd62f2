/* One decision of /v1/history, in words. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/figure.h"

/* "2027-01-31 09:05:00" */
struct figure history_time(const char *utc);

/* Whom or what it is about. Not yet printable; the caller frees it. */
char *history_subject(const json_t *decision);

/* Printable lines with a label each, and first `subject` unless that is NULL. `width` may be 0. */
void history_evidence(const json_t *decision, const char *subject, size_t width,
		      struct buffer *out);
