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
