/* Lenient reads of JSON members. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The string at `key`, or "" if there is none. `object` may be NULL. */
static inline const char *member_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* 0 if there is none. */
static inline double member_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static inline bool member_is_true(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

/* The string from the `metadata` of a Kubernetes object. */
static inline const char *metadata_text(const json_t *object, const char *key)
{
	return member_text(json_object_get(object, "metadata"), key);
}
