/* Durations as Go, and so every Kubernetes component, writes them: "90s", "1m30s", "1.5h". */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define DURATION_MAX_LENGTH 64
#define DURATION_TEXT_SIZE  32

/*
 * Takes the units ns, us, µs, ms, s, m and h, and a bare "0". Rounds up to a millisecond. Refuses
 * a negative duration, one beyond Go's range of 292 years, and more than DURATION_MAX_LENGTH bytes.
 */
int duration_parse(const char *text, uint64_t *ms, struct error *error);

/* Also takes d and w, as Prometheus does and as people write how long ago something was. */
int duration_parse_age(const char *text, uint64_t *ms, struct error *error);

/* The shortest exact form, such as "1m30s" or "250ms". Returns `text`. */
const char *duration_format(uint64_t ms, char text[DURATION_TEXT_SIZE]);
