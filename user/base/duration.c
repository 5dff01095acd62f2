#include "base/duration.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"

/* Longer names come before their prefixes. Go takes both the micro sign and the Greek mu. */
static const struct duration_unit {
	const char *name;
	uint64_t ns;
} units[] = {
	{ "ns", 1 },
	{ "us", 1000 },
	{ "\u00b5s", 1000 },
	{ "\u03bcs", 1000 },
	{ "ms", NS_PER_MS },
	{ "s", 1000 * NS_PER_MS },
	{ "m", 60000 * NS_PER_MS },
	{ "h", 3600000 * NS_PER_MS },
	{ "d", NS_PER_MS * 3600000 * 24 },
	{ "w", NS_PER_MS * 3600000 * 168 },
};

/* Go has all but the last two. */
#define GO_UNITS (ARRAY_SIZE(units) - 2)

/* Reads one number and its unit, and moves `text` past them. */
static int term_parse(const char **text, size_t unit_count, unsigned __int128 *ns)
{
	unsigned __int128 whole = 0, fraction = 0, scale = 1;
	const char *at = *text;
	bool digits = false;

	for (; isdigit((unsigned char)*at); at++, digits = true) {
		whole = whole * 10 + (unsigned)(*at - '0');
		if (whole > INT64_MAX)
			return -ERANGE;
	}
	if (*at == '.') {
		for (at++; isdigit((unsigned char)*at); at++, digits = true) {
			if (scale > INT64_MAX)
				continue; /* far below a nanosecond */
			fraction = fraction * 10 + (unsigned)(*at - '0');
			scale *= 10;
		}
	}
	for (size_t i = 0; digits && i < unit_count; i++) {
		const char *rest = skip_prefix(at, units[i].name);

		if (rest) {
			*ns = whole * units[i].ns + fraction * units[i].ns / scale;
			*text = rest;
			return 0;
		}
	}
	return -EINVAL;
}

static int parse(const char *text, size_t unit_count, uint64_t *ms, struct error *error)
{
	unsigned __int128 total = 0;
	const char *at = text + (*text == '+' || *text == '-');

	if (strlen(text) > DURATION_MAX_LENGTH)
		return error_set(error, -E2BIG, "a duration has at most %d characters",
				 DURATION_MAX_LENGTH);
	if (streq(at, "0")) {
		*ms = 0;
		return 0;
	}

	do {
		unsigned __int128 ns = 0;
		int r = term_parse(&at, unit_count, &ns);

		if (r == -EINVAL)
			return error_set(
				error, r, "\"%s\" is not a duration; write it like %s", text,
				unit_count == GO_UNITS ? "500ms, 90s or 1m30s" : "30m, 24h or 7d");
		total += ns;
		if (r || total > INT64_MAX)
			return error_set(error, -ERANGE, "\"%s\" is longer than 292 years", text);
	} while (*at);

	if (text[0] == '-' && total > 0)
		return error_set(error, -ERANGE, "\"%s\" is negative", text);
	*ms = (uint64_t)((total + NS_PER_MS - 1) / NS_PER_MS);
	return 0;
}

int duration_parse(const char *text, uint64_t *ms, struct error *error)
{
	return parse(text, GO_UNITS, ms, error);
}

int duration_parse_age(const char *text, uint64_t *ms, struct error *error)
{
	return parse(text, ARRAY_SIZE(units), ms, error);
}

const char *duration_format(uint64_t ms, char text[DURATION_TEXT_SIZE])
{
	size_t used = 0;

	strcpy(text, "0s");
	for (size_t i = GO_UNITS - 1; ms > 0; i--) {
		uint64_t unit_ms = units[i].ns / NS_PER_MS;

		if (ms >= unit_ms)
			used += (size_t)snprintf(text + used, DURATION_TEXT_SIZE - used,
						 "%" PRIu64 "%s", ms / unit_ms, units[i].name);
		ms %= unit_ms;
	}
	return text;
}
