/* /v1/explain for people. Whatever the page has in its texts cannot act on a terminal. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* The first holder of a page in full. If it has none, what the page says of the node. */
void explain_view_full(const json_t *page, bool unicode, struct buffer *out);

/* A holder, and the page that it is from. */
struct explained {
	const json_t *page, *holder;
};

/* A line for each of the first few. */
void explain_view_others(const struct explained *holders, size_t count, struct buffer *out);
