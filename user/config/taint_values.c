#include "config/taint_values.h"

#include <ctype.h>
#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "policy/taint.h"

#define RULES_MAX_LENGTH 8192
#define DNS_NAME_MAX	 253
#define NAME_PART_MAX	 63
#define WHOLE		 10000 /* 100%, in hundredths */

/* Reads 0 to 100 with up to two decimals. Returns what follows it, or NULL. */
static const char *scan_hundredths(const char *text, uint32_t *out)
{
	uint32_t value = 0;
	size_t digits = 0;

	for (; isdigit((unsigned char)*text) && value <= WHOLE; text++, digits++)
		value = value * 10 + (uint32_t)(*text - '0') * 100;
	if (*text == '.') {
		text++;
		for (uint32_t unit = 10; unit && isdigit((unsigned char)*text);
		     unit /= 10, digits++)
			value += (uint32_t)(*text++ - '0') * unit;
	}
	*out = value;
	return digits && value <= WHOLE ? text : NULL;
}

static bool is_word(const char *text, size_t length, const char *inner, bool upper_case)
{
	for (size_t i = 0; i < length; i++) {
		unsigned char c = (unsigned char)text[i];
		bool edge = i == 0 || i == length - 1;

		if (!islower(c) && !isdigit(c) && !(upper_case && isupper(c)) &&
		    (edge || !strchr(inner, c)))
			return false;
	}
	return length > 0;
}

/* What Kubernetes asks of a taint's key and of a resource's name: [DNS-NAME/]NAME. */
static bool is_qualified_name(const char *text)
{
	const char *slash = strchr(text, '/');
	const char *name = slash ? slash + 1 : text;

	if (slash && slash - text > DNS_NAME_MAX)
		return false;
	for (const char *label = text; slash && label <= slash; label += strcspn(label, "./") + 1)
		if (!is_word(label, strcspn(label, "./"), "-", false))
			return false;
	return strlen(name) <= NAME_PART_MAX && is_word(name, strlen(name), "-_.", true);
}

static bool is_signal(const char *name)
{
	const char *resource = skip_prefix(name, "requests.");

	if (resource)
		return is_qualified_name(resource);
	return streq(name, "cpu.usage") || streq(name, "cpu.pressure") ||
	       streq(name, "memory.usage");
}

static int add_rule(struct taint_rules *rules, char *item, struct error *error)
{
	char *sign = strchr(item, '>');
	const char *signal, *value, *rest;
	uint32_t hundredths;
	size_t index = 0;

	if (!sign)
		return error_set(error, -EINVAL,
				 "\"%.80s\" has no '>'; write it like cpu.usage>80%%", item);
	*sign = '\0';
	signal = text_trim(item);
	value = text_trim(sign + 1);
	if (!is_signal(signal))
		return error_set(
			error, -EINVAL,
			"unknown signal \"%.80s\"; use cpu.usage, cpu.pressure, memory.usage or requests.NAME",
			signal);
	rest = scan_hundredths(value, &hundredths);
	if (!rest || !streq(rest, "%"))
		return error_set(
			error, -EINVAL,
			"\"%.80s\" is no threshold for %.80s; write 0%% to 100%%, such as 80%%",
			value, signal);

	/* As in the kubelet's thresholds, the last of two for one signal wins. */
	while (index < rules->count && !streq(rules->items[index].signal, signal))
		index++;
	if (index == TAINT_RULES_MAX)
		return error_set(error, -EINVAL, "too many signals; give at most %d",
				 TAINT_RULES_MAX);
	snprintf(rules->items[index].signal, TAINT_SIGNAL_NAME_MAX, "%s", signal);
	rules->items[index].percent = hundredths / 100.0;
	rules->count = MAX(rules->count, index + 1);
	return 0;
}

int parse_taint_rules(const char *text, void *field, struct error *error)
{
	AUTO(free_memory) char *copy = xstrndup(text, RULES_MAX_LENGTH + 1);
	struct taint_rules rules = { 0 };

	if (strlen(copy) > RULES_MAX_LENGTH)
		return error_set(error, -EINVAL, "too long; the limit is %d bytes",
				 RULES_MAX_LENGTH);
	for (char *rest = copy, *item; (item = list_next_item(&rest));) {
		int r = add_rule(&rules, item, error);

		if (r < 0)
			return r;
	}
	*(struct taint_rules *)field = rules;
	return 0;
}

int parse_taint_margin(const char *text, void *field, struct error *error)
{
	uint32_t hundredths;
	const char *rest = scan_hundredths(text, &hundredths);

	if (!rest || (*rest && !streq(rest, "%")))
		return error_set(error, -EINVAL,
				 "\"%.80s\" is no margin; give 0 to 100 percentage points", text);
	*(double *)field = hundredths / 100.0;
	return 0;
}

int parse_taint_cap(const char *text, void *field, struct error *error)
{
	size_t digits = strspn(text, "0123456789");
	struct taint_cap *out = field;
	uint32_t hundredths;
	const char *rest = scan_hundredths(text, &hundredths);

	if (rest && streq(rest, "%"))
		*out = (struct taint_cap){ .is_share = true, .value = hundredths };
	else if (digits > 0 && digits <= 9 && !text[digits])
		*out = (struct taint_cap){ .value = (uint32_t)strtoul(text, NULL, 10) };
	else
		return error_set(
			error, -EINVAL,
			"\"%.80s\" is no cap; give a number of nodes, or a share from 0%% to 100%%",
			text);
	return 0;
}

int parse_taint_prefix(const char *prefix, void *field, struct error *error)
{
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++) {
		AUTO(free_memory) char *key = xasprintf("%s%s", prefix, taint_name(kind));

		if (!*prefix || !is_qualified_name(key))
			return error_set(
				error, -EINVAL,
				"\"%.80s\" is no prefix for taint keys; give a lower-case DNS name and a slash, such as example.com/",
				prefix);
	}
	return parse_text(prefix, field, error);
}

int parse_label_key(const char *text, void *field, struct error *error)
{
	if (*text && !is_qualified_name(text))
		return error_set(error, -EINVAL,
				 "\"%.80s\" is no label's key; give one such as example.com/pool",
				 text);
	return parse_text(text, field, error);
}
