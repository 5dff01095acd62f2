/*
 * Typed access to the members of a Kubernetes object. The first fault is kept and reading goes on
 * with empty values, so a decoder checks once, at its end. A null member counts as missing, and
 * every function takes a NULL parent.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/yaml.h"
#include "model/pod.h"
#include "policy/requests.h"

#define READER_MAX_WARNINGS 20

struct reader {
	const struct yaml_file *file; /* if a person wrote the object: for lines. Else NULL */
	struct strings *warnings;     /* "NAME:LINE: text"; goes with `file` */
	struct arena *arena;	      /* for what is kept */
	struct error *error;
	int status; /* 0 or -EBADMSG */
};

/* Records a fault at the member `key` of `parent`, or at `parent` if `key` is NULL. */
void reader_fail(struct reader *reader, const json_t *parent, const char *key, const char *format,
		 ...) PRINTF(4, 5);

/* Likewise, for what has a meaning that its author may not expect. Only for a file. */
void reader_warn(struct reader *reader, const json_t *parent, const char *key, const char *format,
		 ...) PRINTF(4, 5);

json_t *read_member(const json_t *parent, const char *key);
json_t *read_object(struct reader *reader, const json_t *parent, const char *key);
json_t *read_array(struct reader *reader, const json_t *parent, const char *key);
json_t *read_objects(struct reader *reader, const json_t *parent, const char *key); /* an array */
const char *read_string(struct reader *reader, const json_t *parent, const char *key); /* or "" */
bool read_bool(struct reader *reader, const json_t *parent, const char *key);
int64_t read_integer(struct reader *reader, const json_t *parent, const char *key, int64_t missing);

/* The caller frees the list, whose names are those in `parent`. */
struct quantities read_quantities(struct reader *reader, const json_t *parent, const char *key);

/* These two copy into the arena. */
char *read_copy(struct reader *reader, const json_t *parent, const char *key);
struct label *read_labels(struct reader *reader, const json_t *parent, const char *key,
			  size_t *count);

/* The first of the `conditions` in `status` that has this type, or NULL. */
json_t *read_condition(struct reader *reader, const json_t *status, const char *type);

/* Whether a pod's `status` says that it has ended, and so holds no resources. */
bool read_finished(struct reader *reader, const json_t *status);
