#include "cli/top_canvas.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

#define PARAGRAPH_LINES_MAX 5

static bool is_full(const struct top_canvas *canvas)
{
	return canvas->height && canvas->y >= canvas->height;
}

void draw_cell(struct top_canvas *canvas, enum top_style style, const char *text, size_t width,
	       enum cell_fit fit)
{
	struct top_frame *frame = &canvas->frame;

	width = MIN(width, canvas->width - canvas->x);
	if (width == 0 || is_full(canvas))
		return;
	cell_append(&frame->text, text, width, fit);
	if (style != PLAIN)
		*APPEND(frame->spans, frame->span_count) =
			(struct top_span){ canvas->y, canvas->x, width, style };
	canvas->x += width;
}

void draw(struct top_canvas *canvas, enum top_style style, const char *format, ...)
{
	AUTO(free_memory) char *text = text_take_printable(FORMATTED(format));

	draw_cell(canvas, style, text, cell_width(text), CELL_LEFT);
}

void end_line(struct top_canvas *canvas)
{
	struct buffer *out = &canvas->frame.text;

	if (is_full(canvas))
		return;
	while (out->length && out->data[out->length - 1] == ' ')
		buffer_truncate(out, out->length - 1);
	buffer_putc(out, '\n');
	canvas->x = 0;
	canvas->y++;
}

void draw_paragraph(struct top_canvas *canvas, enum top_style style, const char *text)
{
	size_t lines = 1;

	while (*(text += strspn(text, " "))) {
		AUTO(free_memory) char *word = xstrndup(text, strcspn(text, " "));
		bool may_break = lines < PARAGRAPH_LINES_MAX || !canvas->height;
		size_t width = cell_width(word);

		text += strlen(word);
		if (canvas->x && canvas->x + 1 + width > canvas->width) {
			if (!may_break) {
				draw(canvas, style, " ~");
				break;
			}
			end_line(canvas);
			lines++;
		}
		if (canvas->x)
			draw(canvas, PLAIN, " ");
		draw_cell(canvas, style, word, width, CELL_NAME);
	}
	end_line(canvas);
}
