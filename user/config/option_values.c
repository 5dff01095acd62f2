#include "config/option_values.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/duration.h"
#include "base/quantity.h"

/* Most parsers have no use for `spec`. */
#define PARSER(name)                                                                               \
	int name(const struct option_spec *spec __attribute__((unused)), const char *text,         \
		 void *field, struct error *error)

#define OBJECT_NAME_MAX 253
#define INTERVAL_MIN_MS 100

PARSER(parse_text)
{
	(void)error;
	*(const char **)field = *text ? text : NULL;
	return 0;
}

PARSER(parse_path)
{
	if (text[0] != '/')
		return error_set(error, -EINVAL, "'%s' is not an absolute path; start it with /",
				 text);
	if (strlen(text) >= PATH_MAX / 2)
		return error_set(error, -EINVAL, "the path is too long; keep it under %d bytes",
				 PATH_MAX / 2);
	return parse_text(spec, text, field, error);
}

PARSER(parse_optional_path)
{
	return (*text ? parse_path : parse_text)(spec, text, field, error);
}

PARSER(parse_pin_dir)
{
	if (streq(text, "none"))
		return parse_text(spec, "", field, error);
	return parse_path(spec, text, field, error);
}

PARSER(parse_object_name)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-");

	if (text[length] || length > OBJECT_NAME_MAX)
		return error_set(
			error, -EINVAL,
			"'%s' is not a Kubernetes name; use lower-case letters, digits, '-' and '.'",
			text);
	return parse_text(spec, text, field, error);
}

/* The place of the first `length` bytes of `text` among "a|b|c", in any case; or -1. */
static int choice_index(const char *choices, const char *text, size_t length)
{
	for (int index = 0; *choices; index++) {
		size_t choice_length = strcspn(choices, "|");

		if (choice_length == length && strncasecmp(choices, text, length) == 0)
			return index;
		choices += choice_length + (choices[choice_length] == '|');
	}
	return -1;
}

PARSER(parse_switch)
{
	int index = choice_index("false|true|no|yes|off|on|n|y|0|1", text, strlen(text));

	if (index < 0)
		return error_set(error, -EINVAL, "'%s' is neither on nor off; write true or false",
				 text);
	*(bool *)field = index % 2;
	return 0;
}

PARSER(parse_choice)
{
	int index = choice_index(spec->value, text, strlen(text));

	if (index < 0)
		return error_set(error, -EINVAL, "'%s' is not known; write one of %s", text,
				 spec->value);
	*(unsigned *)field = (unsigned)index;
	return 0;
}

PARSER(parse_enforce)
{
	unsigned actions = 0;

	while (*(text += strspn(text, ", "))) {
		size_t length = strcspn(text, ", ");
		int index = choice_index("evict|taint", text, length);

		if (index < 0)
			return error_set(
				error, -EINVAL,
				"'%.*s' is not an action; write evict, taint or evict,taint",
				(int)length, text);
		actions |= index == 0 ? ENFORCE_EVICT : ENFORCE_TAINT;
		text += length;
	}
	*(unsigned *)field = actions;
	return 0;
}

PARSER(parse_listen)
{
	return address_parse(text, field, error);
}

PARSER(parse_agent)
{
	struct address address;

	return address_parse(text, &address, error) ?: parse_text(spec, text, field, error);
}

static int integer_between(const char *text, long long low, long long high, int64_t *out,
			   struct error *error)
{
	char *end;
	long long value = strtoll(text, &end, 10);

	if (end == text || *end || value < low || value > high)
		return error_set(error, -EINVAL,
				 "'%s' will not do; write a whole number from %lld to %lld", text,
				 low, high);
	*out = value;
	return 0;
}

PARSER(parse_integer)
{
	return integer_between(text, INT32_MIN, INT32_MAX, field, error);
}

PARSER(parse_count)
{
	return integer_between(text, 0, INT32_MAX, field, error);
}

PARSER(parse_inode_limit)
{
	*(uint64_t *)field = 0;
	if (!*text || streq(text, "none"))
		return 0;
	return inode_limit_parse(text, strlen(text), field, error);
}

PARSER(parse_duration)
{
	return duration_parse(text, strlen(text), field, error);
}

PARSER(parse_interval)
{
	int status = parse_duration(spec, text, field, error);

	if (status == 0 && *(uint64_t *)field < INTERVAL_MIN_MS)
		return error_set(error, -EINVAL, "'%s' is too short; write %dms or more", text,
				 INTERVAL_MIN_MS);
	return status;
}

/* Not in the parsers below: in the kubelet's own settings, 500.000 does mean 500. */
static int check_counts(const char *text, struct error *error)
{
	static const char separators[] = ",<= \t\r\n";
	int r = 0;

	while (r == 0 && *(text += strspn(text, separators))) {
		size_t length = strcspn(text, separators);

		r = quantity_check_count(text, length, error);
		text += length;
	}
	return r;
}

PARSER(parse_amount)
{
	return check_counts(text, error) ?: amount_parse(text, strlen(text), field, error);
}

PARSER(parse_kubelet_free)
{
	struct kubelet_thresholds given = { .source = KUBELET_FLAG };
	int status = 0;

	if (streq(text, FOLLOW_KUBELET))
		given.source = KUBELET_UNREAD;
	for (enum fs_role signal = 0; signal < FS_ROLES && given.source == KUBELET_FLAG; signal++)
		status = status ?: parse_amount(spec, text, &given.hard[signal], error);
	if (status == 0)
		*(struct kubelet_thresholds *)field = given;
	return status;
}

PARSER(parse_thresholds)
{
	if (streq(text, FOLLOW_KUBELET)) {
		*(struct signal_amounts *)field = (struct signal_amounts){ .follows = true };
		return 0;
	}
	return check_counts(text, error) ?: thresholds_parse(text, strlen(text), field, error);
}

PARSER(parse_reclaims)
{
	return check_counts(text, error) ?: reclaims_parse(text, strlen(text), field, error);
}

PARSER(parse_grace_periods)
{
	return grace_periods_parse(text, strlen(text), field, error);
}

PARSER(parse_taint_rules)
{
	return taint_rules_parse(text, field, error);
}

PARSER(parse_taint_margin)
{
	return taint_margin_parse(text, field, error);
}

PARSER(parse_taint_prefix)
{
	return taint_prefix_check(text, error) ?: parse_text(spec, text, field, error);
}

PARSER(parse_taint_cap)
{
	return taint_cap_parse(text, field, error);
}
