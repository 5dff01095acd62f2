/* Reads the JSON of /v1/rank. It may come from another version, so a missing member is empty. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/json.h"
#include "base/util.h"

/* Bounded, so that sums of a few cannot overflow. */
static inline int64_t member_integer(const json_t *object, const char *key)
{
	const int64_t bound = INT64_C(1) << 48;
	int64_t value = json_integer_value(json_object_get(object, key));

	return MAX(MIN(value, bound), -bound);
}

static inline double member_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static inline bool member_true(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static inline bool holder_is_pod(const json_t *holder)
{
	return streq(member_text(holder, "kind"), "pod");
}

/* Tells holders apart: a UID never starts with a slash, and a cgroup's path always does. */
static inline const char *holder_key(const json_t *holder)
{
	return member_text(holder, holder_is_pod(holder) ? "uid" : "cgroup");
}

/* "namespace/pod", "pod UID" or a cgroup's path. The caller frees it. */
char *holder_name(const json_t *holder);

/* "Deployment/web", or "" for a holder that stands alone. The caller frees it. */
char *holder_workload(const json_t *holder);

/* One word: "evict" for the victim of `fs`, else the reason. */
const char *holder_verdict(const json_t *fs, const json_t *holder);

/* What a reader must know before trusting the figures, or NULL. */
const char *ranking_caveat(const json_t *ranking);
