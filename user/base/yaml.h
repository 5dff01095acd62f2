/*
 * YAML or JSON text, as people save it, to jansson values that remember their lines.
 *
 * Takes several documents, anchors, merge keys, CRLF, UTF-8, and UTF-16 with its mark. Of the
 * unquoted scalars, null, ~ and nothing become null, true and false become booleans, and plain
 * decimal integers become integers. All others stay strings, so that 0.1 and 1e3 keep their exact
 * text. An alias shares its anchor's value: treat the values as read-only. No string holds a NUL.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define YAML_MAX_BYTES	(16 << 20)
#define YAML_MAX_DEPTH	100
#define YAML_MAX_VALUES 250000 /* in the whole file, with every alias expanded */

struct yaml_file;

/* What a key means that a mapping has twice. */
enum yaml_dialect {
	YAML_STRICT,  /* an error; and merged keys yield to the mapping's own */
	YAML_KUBECTL, /* the last wins, be it written out or merged */
};

/*
 * Both return 0 or -errno, with "NAME:LINE: cause" in `error`. The text of the file is never
 * quoted there, except for keys and anchor names. The path "-" is standard input. The caller
 * of yaml_file_parse() limits the size itself.
 */
int yaml_file_parse(const char *name, const void *bytes, size_t size, enum yaml_dialect dialect,
		    struct yaml_file **out, struct error *error);
int yaml_file_read(const char *path, enum yaml_dialect dialect, struct yaml_file **out,
		   struct error *error);
void yaml_file_free(struct yaml_file **file); /* for AUTO */

const char *yaml_file_name(const struct yaml_file *file);

/* An array of the documents that are not empty. It belongs to `file`. */
json_t *yaml_file_documents(const struct yaml_file *file);

/* Lines count from 1. If `key` is NULL or missing, this is the line where `object` starts. */
unsigned yaml_key_line(const struct yaml_file *file, const json_t *object, const char *key);
unsigned yaml_item_line(const struct yaml_file *file, const json_t *array, size_t index);

/* Whether the value of `key` is a scalar that was written without quotes. */
bool yaml_is_bare(const struct yaml_file *file, const json_t *object, const char *key);

/* Writes "NAME:LINE: " and the message into `error`, and returns -EINVAL. */
int yaml_error(const struct yaml_file *file, unsigned line, struct error *error, const char *format,
	       ...) PRINTF(4, 5);

/* A string, integer or boolean as text, to be freed. NULL for anything else. */
char *yaml_to_text(const json_t *value);

/* Takes true, yes, on, y and their opposites, quoted or not. Returns 0 or -EINVAL. */
int yaml_to_bool(const json_t *value, bool *out);
