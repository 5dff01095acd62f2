/* Draws one frame of `top` as lines of text. No I/O. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "config/options.h"

struct top_view {
	size_t width;
	size_t height; /* 0 for a pipe: every row, whole names and no key hints */
	bool color;
	enum sort_key sort;
	bool pods_only;
	size_t scroll;	     /* rows to skip; drawing brings it back into range */
	const char *problem; /* why the ranking is stale, or NULL */
};

/* No line is wider than the view, and there are at most `height` of them. */
void top_frame_render(const json_t *ranking, const json_t *previous, struct top_view *view,
		      struct buffer *out);
