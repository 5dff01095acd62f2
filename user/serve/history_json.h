/* The body of /v1/history. Entries are kept as JSON, so this only copies them. */
#pragma once

#include "base/buffer.h"
#include "history/history.h"

/* The arguments of the query as they came. Each may be NULL. */
struct history_arguments {
	const char *namespace, *kind, *name, *since, *limit, *evidence;
};

/* `node_name` is NULL when standalone. Returns the HTTP status. */
unsigned history_json_render(const struct history *history, const char *node_name,
			     const struct history_arguments *arguments, struct buffer *out);
