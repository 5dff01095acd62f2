/* The few macros and one-liners that every folder needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_SIZE(array)     (sizeof(array) / sizeof((array)[0]))
#define ORDER(a, b)	      (((a) > (b)) - ((a) < (b))) /* for qsort */
#define PRINTF(format_, args) __attribute__((format(printf, format_, args)))

/* a - b, or 0 if b is the larger. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* Returns what follows `prefix` in `text`, or NULL if `text` starts otherwise. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* NULL if the variable is unset or empty, which Kubernetes' own programs take for the same. */
static inline const char *env_or_null(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}
