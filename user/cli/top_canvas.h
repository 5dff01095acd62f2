/* Styled text for `top`, kept inside a window. Whatever is drawn cannot act on a terminal. */
#pragma once

#include "cli/cells.h"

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

struct top_canvas {
	struct top_frame frame;
	size_t width;
	size_t height; /* 0 for no limit */
	size_t x, y;
};

void draw_cell(struct top_canvas *canvas, enum top_style style, const char *text, size_t width,
	       enum cell_fit fit);
void draw(struct top_canvas *canvas, enum top_style style, const char *format, ...) PRINTF(3, 4);
void end_line(struct top_canvas *canvas);

/* Breaks at spaces. A word wider than the view, such as a path, is cut in the middle. */
void draw_paragraph(struct top_canvas *canvas, enum top_style style, const char *text);
