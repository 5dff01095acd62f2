#include "base/figure.h"

#include <math.h>
#include <stdio.h>

#include "base/util.h"

static struct figure scaled(int64_t value, const char *plus)
{
	const char *sign = value < 0 ? "-" : value > 0 ? plus : "";
	double size = fabs((double)value);
	const char *unit = "kMGTPE";
	struct figure figure;

	if (size < 100000) {
		snprintf(figure.text, sizeof(figure.text), "%s%.0f", sign, size);
		return figure;
	}
	while ((size /= 1000) >= 999.5)
		unit++;
	snprintf(figure.text, sizeof(figure.text), "%s%.3g%c", sign, size, *unit);
	return figure;
}

struct figure figure_count(int64_t value)
{
	return scaled(value, "");
}

struct figure figure_change(int64_t value)
{
	return scaled(value, "+");
}

static struct figure in_binary_units(int64_t value, const char *plus)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	const char *sign = value < 0 ? "-" : value > 0 ? plus : "";
	double size = fabs((double)value);
	struct figure figure;
	size_t unit = 0;

	for (; size >= 1023.5; unit++)
		size /= 1024;
	snprintf(figure.text, sizeof(figure.text), "%s%.*g%s", sign, size < 999.5 ? 3 : 4,
		 size < 999.5 ? size : round(size), units[unit]);
	return figure;
}

struct figure figure_bytes(int64_t value)
{
	return in_binary_units(value, "");
}

struct figure figure_bytes_change(int64_t value)
{
	return in_binary_units(value, "+");
}

struct figure_unit {
	double seconds;
	const char *name;
};

/* The largest unit that fits at least twice. */
static const struct figure_unit *unit_for(double seconds)
{
	static const struct figure_unit units[] = {
		{ 86400, "days" }, { 3600, "hours" }, { 60, "minutes" }, { 1, "seconds" }
	};
	size_t i = 0;

	while (i + 1 < ARRAY_SIZE(units) && seconds < 2 * units[i].seconds)
		i++;
	return &units[i];
}

struct figure figure_seconds(double seconds)
{
	const struct figure_unit *unit = unit_for(seconds);
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.0f%c", seconds / unit->seconds,
		 unit->name[0]);
	return figure;
}

struct figure figure_span(double seconds)
{
	const struct figure_unit *unit = unit_for(seconds);
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.*f %s", seconds < 2, seconds / unit->seconds,
		 unit->name);
	return figure;
}
