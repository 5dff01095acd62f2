#include "cli/cells.h"

#include <unistr.h>
#include <uniwidth.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "base/util.h"

#define CUT_MARK '~'

#define POD_SUFFIX_WIDTH 5 /* the random letters that tell replicas apart */

/* Passes over as much of a printable text as fits in `limit` columns. Returns the columns. */
static size_t advance(const char **text, size_t limit)
{
	size_t columns = 0;

	while (**text) {
		ucs4_t character;
		int length = u8_strmbtouc(&character, (const uint8_t *)*text);
		size_t width = (size_t)uc_width(character, "UTF-8");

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
	AUTO(free_memory) char *shown = text_to_printable(text);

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

/* How much of the room goes to the end of a text that is cut. */
static size_t tail_width_of(const char *shown, size_t room, enum cell_fit fit)
{
	if (fit == CELL_HOLDER && *shown == '/') {
		size_t last = width_of(strrchr(shown, '/'));

		return last < room ? MAX(last, room / 2) : room / 2;
	}
	if (fit == CELL_HOLDER)
		return MIN(POD_SUFFIX_WIDTH, room / 2);
	return fit == CELL_NAME ? room / 2 : 0;
}

void cell_append(struct buffer *out, const char *text, size_t width, enum cell_fit fit)
{
	AUTO(free_memory) char *shown = text_to_printable(text);
	size_t needed = width_of(shown);

	if (needed > width) {
		if (width > 0)
			append_cut(out, shown, width, tail_width_of(shown, width - 1, fit));
		return;
	}
	pad(out, fit == CELL_RIGHT ? width - needed : 0);
	buffer_puts(out, shown);
	pad(out, fit == CELL_RIGHT ? 0 : width - needed);
}
