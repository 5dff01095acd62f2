#include "cli/chart.h"

#include <math.h>

#include "cli/amounts.h"

#define ROWS	    4
#define STEPS	    8 /* in a row */
#define LABEL_WIDTH 10

static const char *const glyphs[2][STEPS + 1] = {
	{ " ", "_", ".", ".", ":", ":", ":", "#", "#" },
	{ " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
};

bool locale_is_unicode(void)
{
	const char *name = env_or_null("LC_ALL") ?: env_or_null("LC_CTYPE") ?: env_or_null("LANG");

	return name && (strcasestr(name, "UTF-8") || strcasestr(name, "utf8"));
}

static void put_axis(const struct chart *chart, struct buffer *out)
{
	struct figure start = figure_seconds((double)chart->seconds);
	struct figure middle = figure_seconds((double)chart->seconds / 2);
	int half = (int)chart->count / 2;

	buffer_printf(out, "%*s  -%-*s-%-*snow\n", LABEL_WIDTH, "", MAX(half - 2, 0), start.text,
		      MAX(half - 2, 0), middle.text);
}

void chart_render(const struct chart *chart, bool unicode, struct buffer *out)
{
	int64_t least = INT64_MAX, most = 0;
	struct figure top, bottom;

	for (size_t i = 0; i < chart->count; i++) {
		least = MIN(least, chart->values[i]);
		most = MAX(most, chart->values[i]);
	}
	if (least >= most)
		return;
	bottom = amount_figure(chart->resource, least);
	top = amount_figure(chart->resource, most);
	if (streq(top.text, bottom.text))
		top = amount_change(chart->resource, most - least);
	for (int row = ROWS - 1; row >= 0; row--) {
		struct figure label = row ? top : bottom;

		buffer_printf(out, "%*s %s", LABEL_WIDTH, row % (ROWS - 1) ? "" : label.text,
			      unicode ? "│" : "|");
		for (size_t i = 0; i < chart->count; i++) {
			double share = (double)(chart->values[i] - least) / (double)(most - least);
			/* The least value has one step, so that the line is never broken. */
			long steps = 1 + lround(share * (ROWS * STEPS - 1)) - row * STEPS;

			buffer_puts(out, glyphs[unicode][MIN(MAX(steps, 0), STEPS)]);
		}
		while (out->data[out->length - 1] == ' ')
			buffer_truncate(out, out->length - 1);
		buffer_putc(out, '\n');
	}
	put_axis(chart, out);
}
