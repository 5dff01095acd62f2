#include "serve/exposition.h"

#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
#include "base/text.h"

const char *metric_type(const struct metric *metric)
{
	const char *last_word = strrchr(metric->name, '_');

	return last_word && streq(last_word, "_total") ? "counter" : "gauge";
}

void exposition_label(struct buffer *out, const char *name, const char *value)
{
	AUTO(free_memory) char *valid = text_to_utf8(value);

	buffer_puts(out, name);
	buffer_puts(out, "=\"");
	for (const char *rest = valid; *rest;) {
		size_t plain = strcspn(rest, "\"\\\n");

		buffer_append(out, rest, plain);
		rest += plain;
		if (*rest) {
			buffer_printf(out, "\\%c", *rest == '\n' ? 'n' : *rest);
			rest++;
		}
	}
	buffer_puts(out, "\",");
}

/* Writes a line up to its value. */
static void begin_series(struct metric_family *family, const char *const *values)
{
	const struct metric *metric = family->metric;
	struct buffer *out = family->out;
	bool labelled;

	if (!family->started)
		buffer_printf(out, "# HELP " METRIC_PREFIX "%s %s\n# TYPE " METRIC_PREFIX "%s %s\n",
			      metric->name, metric->help, metric->name, metric_type(metric));
	family->started = true;

	buffer_puts(out, METRIC_PREFIX);
	buffer_puts(out, metric->name);
	buffer_putc(out, '{');
	buffer_puts(out, family->scope ?: "");
	for (size_t i = 0; values && i < ARRAY_SIZE(metric->labels) && metric->labels[i]; i++)
		exposition_label(out, metric->labels[i], values[i]);
	labelled = out->data[out->length - 1] == ',';
	buffer_truncate(out, out->length - 1);
	buffer_puts(out, labelled ? "} " : " ");
}

void family_integer(struct metric_family *family, const char *const *values, uint64_t value)
{
	begin_series(family, values);
	buffer_printf(family->out, "%" PRIu64 "\n", value);
}

void family_real(struct metric_family *family, const char *const *values, double value)
{
	begin_series(family, values);
	if (isinf(value))
		buffer_puts(family->out, value > 0 ? "+Inf\n" : "-Inf\n");
	else
		buffer_printf(family->out, "%.10g\n", value);
}

void family_decimal(struct metric_family *family, const char *const *values, uint64_t value,
		    unsigned places)
{
	uint64_t unit = (uint64_t)pow(10, places), fraction = value % unit;

	if (!fraction) {
		family_integer(family, values, value / unit);
		return;
	}
	for (; fraction % 10 == 0; places--)
		fraction /= 10;
	begin_series(family, values);
	buffer_printf(family->out, "%" PRIu64 ".%0*" PRIu64 "\n", value / unit, (int)places,
		      fraction);
}
