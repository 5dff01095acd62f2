/*
 * Cuts a stream of JSON objects into pieces that are small enough to parse one at a time: the
 * events of a watch, or the items of a List. Bytes may arrive in chunks of any size.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/error.h"
#include "base/json_piece.h"

/* The wanted members of an object, or of each object in an array. A NULL name ends the table. */
struct json_field {
	const char *name;
	const struct json_field *fields; /* NULL keeps the whole value */
};

/*
 * The values belong to the splitter: json_incref() what you keep. Strings may hold NULs.
 * A callback that returns -errno stops the stream, and json_split_feed() returns that code with
 * `error` left alone.
 */
struct json_split_handler {
	/* Each element of a top-level object's "items". If NULL, "items" is like any member. */
	int (*item)(void *context, json_t *item);
	/* Each top-level object when it ends: a watch event, or a List with "items" emptied. */
	int (*document)(void *context, json_t *document);
	/*
	 * In place of either, for a piece that is past a limit or holds a bad string or number.
	 * `head` has its leading members, which usually name it, or is empty. The stream goes on.
	 * If NULL, such a piece is an error.
	 */
	int (*skipped)(void *context, json_t *head, const char *why);
	void *context;
	/* What to keep of each item, or of each document if `item` is NULL. NULL keeps all. */
	const struct json_field *fields;
	/*
	 * An object or array inside this many others of its piece is a part. One that would take
	 * the piece close to a limit is shed, so that the rest can be read. 0: nothing is shed.
	 */
	unsigned part_depth;
};

struct json_split;

struct json_split *json_split_new(const struct json_split_handler *handler);
void json_split_free(struct json_split **split); /* for AUTO */

/* Returns 0, a callback's code, or -EBADMSG. After a failure, only json_split_line() is of use. */
int json_split_feed(struct json_split *split, const void *bytes, size_t size, struct error *error);

/* Call at the end of the stream. Returns 0, or -EBADMSG if it ended inside an object. */
int json_split_finish(const struct json_split *split, struct error *error);

/* The line that the splitter has reached, from 1. */
size_t json_split_line(const struct json_split *split);
