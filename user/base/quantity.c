#include "base/quantity.h"

#include <errno.h>

#define NANO		 1000000000
#define MAX_NANOS	 ((__int128)INT64_MAX * NANO)
#define DIGITS		 "0123456789"
#define COUNT_MAX_LENGTH 4096

struct quantity_scale {
	int64_t decimal; /* powers of ten */
	unsigned binary; /* powers of two */
};

/* The digits on both sides of the point, as one run. */
struct quantity_mantissa {
	const char *text;
	int64_t before, after;
};

static int parse_exponent(const char *text, int64_t *out)
{
	bool negative = *text == '-';
	int64_t value = 0;

	text += negative || *text == '+';
	if (!*text || text[strspn(text, DIGITS)])
		return -EINVAL;
	for (; *text; text++)
		value = MIN(value * 10 + (*text - '0'), INT32_MAX);
	*out = negative ? -value : value;
	return 0;
}

static int parse_suffix(const char *text, struct quantity_scale *out)
{
	static const struct {
		const char *text;
		struct quantity_scale scale;
	} suffixes[] = {
		{ "", { 0, 0 } },    { "n", { -9, 0 } },  { "u", { -6, 0 } },  { "m", { -3, 0 } },
		{ "k", { 3, 0 } },   { "M", { 6, 0 } },	  { "G", { 9, 0 } },   { "T", { 12, 0 } },
		{ "P", { 15, 0 } },  { "E", { 18, 0 } },  { "Ki", { 0, 10 } }, { "Mi", { 0, 20 } },
		{ "Gi", { 0, 30 } }, { "Ti", { 0, 40 } }, { "Pi", { 0, 50 } }, { "Ei", { 0, 60 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (streq(text, suffixes[i].text)) {
			*out = suffixes[i].scale;
			return 0;
		}
	}
	if (*text != 'e' && *text != 'E')
		return -EINVAL;
	out->binary = 0;
	return parse_exponent(text + 1, &out->decimal);
}

/* Zero outside the written digits. */
static unsigned digit_at(const struct quantity_mantissa *mantissa, int64_t index)
{
	if (index < 0 || index >= mantissa->before + mantissa->after)
		return 0;
	return (unsigned)(mantissa->text[index + (index >= mantissa->before)] - '0');
}

static __int128 to_nanos(const struct quantity_mantissa *mantissa, struct quantity_scale scale)
{
	int64_t count = mantissa->before + mantissa->after;
	int64_t point = mantissa->before + scale.decimal + 9; /* digits before it are whole nanos */
	__int128 whole = 0;
	uint64_t carry = 0;
	bool inexact = false;

	for (int64_t i = 0; i < point && (i < count || whole); i++) {
		whole = whole * 10 + digit_at(mantissa, i);
		if (whole > MAX_NANOS >> scale.binary)
			return MAX_NANOS;
	}
	/* Long multiplication of the fraction by the power of two. Ten times 2^60 fits 64 bits. */
	for (int64_t i = count - 1; i >= point && (i >= 0 || carry); i--) {
		carry += (uint64_t)digit_at(mantissa, i) << scale.binary;
		inexact |= carry % 10 != 0;
		carry /= 10;
	}
	return MIN((whole << scale.binary) + carry + inexact, MAX_NANOS);
}

int quantity_parse(const char *text, struct quantity *out)
{
	bool negative = *text == '-';
	struct quantity_mantissa mantissa = { .text = text + (negative || *text == '+') };
	const char *rest;
	struct quantity_scale scale;

	mantissa.before = (int64_t)strspn(mantissa.text, DIGITS);
	rest = mantissa.text + mantissa.before;
	if (*rest == '.') {
		mantissa.after = (int64_t)strspn(rest + 1, DIGITS);
		rest += 1 + mantissa.after;
	}
	if (mantissa.before + mantissa.after == 0 || parse_suffix(rest, &scale) < 0)
		return -EINVAL;

	out->nanos = to_nanos(&mantissa, scale) * (negative ? -1 : 1);
	return 0;
}

int quantity_check_count(const char *text, struct error *error)
{
	const char *point = strchr(text, '.');
	struct quantity value;

	if (strlen(text) > COUNT_MAX_LENGTH)
		return error_set(error, -E2BIG, "the value is longer than %d bytes",
				 COUNT_MAX_LENGTH);
	if (quantity_parse(text, &value) < 0)
		return 0;
	if (strchr("num", text[strlen(text) - 1]))
		return error_set(error, -EINVAL,
				 "\"%.40s\" is in thousandths or less; for millions, write M",
				 text);
	if (!point || text[strspn(text, "+." DIGITS)])
		return 0;
	if (strlen(point + 1) == 3 && strtoull(text, NULL, 10) > 0)
		return error_set(
			error, -EINVAL,
			"\"%.40s\" is ambiguous; write %.*s%s, or a whole number with no point",
			text, (int)MIN(point - text, 40), text, point + 1);
	if (!quantity_is_whole(value))
		return error_set(error, -EINVAL,
				 "\"%.40s\" is not a whole number; write it like 1500 or 1.5k",
				 text);
	return 0;
}

struct quantity quantity_add(struct quantity a, struct quantity b)
{
	return (struct quantity){ MAX(MIN(a.nanos + b.nanos, MAX_NANOS), -MAX_NANOS) };
}

bool quantity_is_whole(struct quantity quantity)
{
	return quantity.nanos % NANO == 0;
}

static int64_t in_units(__int128 nanos, int64_t unit)
{
	__int128 units = ((nanos < 0 ? -nanos : nanos) + unit - 1) / unit;
	int64_t magnitude = (int64_t)MIN(units, INT64_MAX);

	return nanos < 0 ? -magnitude : magnitude;
}

int64_t quantity_milli(struct quantity quantity)
{
	return in_units(quantity.nanos, NANO / 1000);
}

int64_t quantity_whole(struct quantity quantity)
{
	return in_units(quantity.nanos, NANO);
}

struct quantity quantity_round_to_milli(struct quantity quantity)
{
	__int128 rest = quantity.nanos % (NANO / 1000);

	if (rest)
		quantity.nanos += (rest < 0 ? -1 : 1) * (NANO / 1000) - rest;
	return quantity;
}
