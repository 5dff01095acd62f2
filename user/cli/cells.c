#include "cli/cells.h"

#include <inttypes.h>
#include <wchar.h>

#include "base/cleanup.h"
#include "base/text.h"

#define CUT_MARK '~'

/* Printable, and every character has a width in this locale. */
static char *showable(const char *text)
{
	AUTO(free_memory) char *printable = text_to_printable(text);
	struct buffer out = { 0 };

	for (text = printable; *text;) {
		uint32_t character;
		size_t length = text_decode(text, &character);

		if (length && wcwidth((wchar_t)character) >= 0) {
			buffer_append(&out, text, length);
			text += length;
		} else {
			buffer_printf(&out, "\\x%02x", (unsigned char)*text++);
		}
	}
	return buffer_take(&out);
}

/* Passes over as much of a showable text as fits in `limit` columns. Returns the columns. */
static size_t advance(const char **text, size_t limit)
{
	size_t columns = 0;

	while (**text) {
		uint32_t character = 0;
		size_t length = text_decode(*text, &character);
		size_t width = (size_t)wcwidth((wchar_t)character);

		if (width > limit - columns)
			break;
		columns += width;
		*text += length;
	}
	return columns;
}

static size_t width_of(const char *shown)
{
	return advance(&shown, SIZE_MAX);
}

size_t cell_width(const char *text)
{
	AUTO(free_memory) char *shown = showable(text);

	return width_of(shown);
}

static void pad(struct buffer *out, size_t columns)
{
	buffer_printf(out, "%*s", (int)columns, "");
}

static void append_cut(struct buffer *out, const char *shown, size_t width, size_t tail_width)
{
	const char *rest = shown;
	size_t used = advance(&rest, width - 1 - tail_width) + 1;

	buffer_append(out, shown, (size_t)(rest - shown));
	buffer_putc(out, CUT_MARK);
	advance(&rest, width_of(rest) - tail_width);
	if (width_of(rest) > tail_width) /* a wide character straddles the cut */
		advance(&rest, 2);
	buffer_puts(out, rest);
	pad(out, width - used - width_of(rest));
}

void cell_append(struct buffer *out, const char *text, size_t width, enum cell_fit fit)
{
	AUTO(free_memory) char *shown = showable(text);
	size_t needed = width_of(shown);

	if (needed > width) {
		if (width > 0)
			append_cut(out, shown, width, fit == CELL_NAME ? (width - 1) / 2 : 0);
		return;
	}
	pad(out, fit == CELL_RIGHT ? width - needed : 0);
	buffer_puts(out, shown);
	pad(out, fit == CELL_RIGHT ? 0 : width - needed);
}
