/* Lays out one frame of `top`. No I/O. */
#pragma once

#include "cli/top_canvas.h"
#include "cli/top_rows.h"

struct top_view {
	size_t width;
	size_t height; /* 0 for a pipe: every row, whole names and no key hints */
	struct top_order order;
	size_t scroll;	     /* rows to skip; drawing brings it back into range */
	const char *problem; /* why the ranking is stale, or NULL */
};

/* No line is wider than the view, and there are at most `height` of them. */
struct top_frame top_frame_render(const struct rank_reply *reply, const struct rank_reply *previous,
				  struct top_view *view);
void top_frame_free(struct top_frame *frame); /* for AUTO */
