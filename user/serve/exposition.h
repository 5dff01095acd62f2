/* Writes the Prometheus text format, version 0.0.4. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define METRIC_PREFIX		"nodetally_"

struct metric {
	const char *name; /* after METRIC_PREFIX. It is a counter if it ends in _total */
	const char *labels[5];
	const char *help;
};

/* The series of one metric. Its HELP and TYPE are written with the first of them. */
struct metric_family {
	const struct metric *metric;
	struct buffer *out;
	const char *scope; /* labels from exposition_label() that go before the metric's own */
	bool started;
};

const char *metric_type(const struct metric *metric);

/* Appends name="value" and a comma. `value` may hold any bytes. */
void exposition_label(struct buffer *out, const char *name, const char *value);

/* `values` go with the metric's labels, and may be NULL if it has none. */
#define LABELS(...) ((const char *const[]){ __VA_ARGS__ })
void family_integer(struct metric_family *family, const char *const *values, uint64_t value);
void family_real(struct metric_family *family, const char *const *values, double value);

/* Exactly `value` / 10^`places`, which a double could not always hold. */
void family_decimal(struct metric_family *family, const char *const *values, uint64_t value,
		    unsigned places);
