/* The values of the JSON pages. */
#pragma once

#include <jansson.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "model/verdict.h"

/* Takes any bytes. NULL is null. */
static inline json_t *text(const char *value)
{
	AUTO(free_memory) char *valid = value ? text_to_utf8(value) : NULL;

	return valid ? json_string_nocheck(valid) : json_null();
}

/* Capped, because JSON integers are signed in jansson and in most readers. */
static inline json_t *count(uint64_t value)
{
	return json_integer((json_int_t)MIN(value, INT64_MAX));
}

/* A whole number is written as 35, not as 35.0. */
static inline json_t *number(double value)
{
	return value == floor(value) ? json_integer((json_int_t)value) : json_real(value);
}

static inline json_t *seconds(uint64_t ms)
{
	return ms == NEVER_MS ? json_null() : number((double)ms / 1000);
}

static inline void set(json_t *object, const char *key, json_t *value)
{
	json_object_set_new_nocheck(object, key, value);
}

static inline json_t *contain_json(const struct snapshot *snapshot)
{
	static const char *const states[] = { "off", "ready", "unable" };

	return json_pack("{s:s, s:o}", "state", states[snapshot->contain], "problem",
			 text(snapshot->contain_problem));
}

static inline json_t *spot_json(const struct spot *spot)
{
	if (!spot)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:o}", "host_path", text(spot->host_path), "container",
			 text(spot->container), "path", text(spot->path), "command",
			 text(spot->command));
}
