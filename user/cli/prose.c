#include "cli/prose.h"

#include <math.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/amounts.h"
#include "cli/cells.h"

size_t terminal_width(void)
{
	struct winsize size;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void prose_wrap(struct buffer *out, const char *text, size_t column, size_t indent, size_t width)
{
	AUTO(free_memory) char *line = text_to_printable(text);
	char *rest = line;

	for (const char *word; (word = strsep(&rest, " "));) {
		size_t needed = cell_width(word);

		if (word != line && width && column + 1 + needed > width) {
			column = indent;
			buffer_printf(out, "\n%*s", (int)column, "");
		} else if (word != line) {
			buffer_putc(out, ' ');
			column++;
		}
		buffer_puts(out, word);
		column += needed;
	}
	buffer_putc(out, '\n');
}

void prose_line(struct buffer *out, int indent, const char *format, ...)
{
	AUTO(free_memory) char *line = FORMATTED(format);

	buffer_printf(out, "%*s", indent, "");
	prose_wrap(out, line, (size_t)indent, (size_t)indent + 2, PROSE_WIDTH);
}

struct figure exact_figure(enum fs_resource resource, int64_t amount)
{
	char digits[20];
	int length = snprintf(digits, sizeof(digits), "%lld", (long long)MIN(amount, 1LL << 56));
	struct figure figure = { 0 };

	if (resource == FS_BYTES)
		return figure_bytes(amount);
	for (int i = 0, at = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			figure.text[at++] = ',';
		figure.text[at++] = digits[i];
	}
	return figure;
}

struct figure rate_figure(enum fs_resource resource, double rate)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "s", 1 }, { "min", 60 }, { "h", 3600 }, { "day", 86400 } };
	const double least = resource == FS_BYTES ? 1024 : 2;
	struct figure figure = { "-" };
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(units) && rate * units[i].seconds < least)
		i++;
	if (rate * units[i].seconds >= 0.5)
		snprintf(figure.text, sizeof(figure.text), "%.12s/%s",
			 amount_change(resource, llround(fmin(rate * units[i].seconds, 1e18))).text,
			 units[i].name);
	return figure;
}
