/* Text in columns. Whatever goes through here cannot act on a terminal. */
#pragma once

#include "base/buffer.h"

enum cell_fit {
	CELL_LEFT,   /* padded on the right; cut at the end */
	CELL_RIGHT,  /* padded on the left */
	CELL_NAME,   /* padded on the right; cut in the middle, since names differ at both ends */
	CELL_HOLDER, /* likewise, but a path keeps its last name, and a pod loses its hash first */
};

/* Both take any bytes, and treat them as text_to_printable does. The locale plays no part. */
size_t cell_width(const char *text);
void cell_append(struct buffer *out, const char *text, size_t width, enum cell_fit fit);
