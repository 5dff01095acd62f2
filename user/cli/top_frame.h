/* Lays out one frame of `top`. No I/O. */
#pragma once

#include "cli/rank_decode.h"
#include "config/options.h"

struct top_view {
	size_t width;
	size_t height; /* 0 for a pipe: every row, whole names and no key hints */
	enum sort_key sort;
	bool pods_only;
	size_t scroll;	     /* rows to skip; drawing brings it back into range */
	const char *problem; /* why the ranking is stale, or NULL */
};

enum top_style {
	PLAIN,
	BOLD,
	DIM,
	INVERSE,
	SORTED,
	RED,
	GREEN,
	YELLOW
};

struct top_span {
	size_t y, x, width;
	enum top_style style;
};

struct top_frame {
	struct buffer text; /* plain lines, each ending in a newline */
	struct top_span *spans;
	size_t span_count;
};

/* No line is wider than the view, and there are at most `height` of them. */
struct top_frame top_frame_render(const struct rank_reply *reply, const struct rank_reply *previous,
				  struct top_view *view);
void top_frame_free(struct top_frame *frame); /* for AUTO */
