#include "config/option_values.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/duration.h"
#include "base/text.h"
#include "config/options.h"
#include "policy/cgroup_list.h"
#include "policy/protection.h"

#define OBJECT_NAME_MAX 253
#define INTERVAL_MIN_MS 100

#define NAME_BYTES  "abcdefghijklmnopqrstuvwxyz0123456789-"
#define LABEL_BYTES NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZ_./="

char *list_next_item(char **rest)
{
	while (*rest) {
		char *item = text_trim(strsep(rest, ","));

		if (*item)
			return item;
	}
	return NULL;
}

int parse_text(const char *text, void *field, struct error *error)
{
	(void)error;
	*(const char **)field = *text ? text : NULL;
	return 0;
}

int parse_path(const char *text, void *field, struct error *error)
{
	if (text[0] != '/')
		return error_set(error, -EINVAL, "'%s' is not an absolute path; start it with /",
				 text);
	if (strlen(text) >= PATH_MAX / 2)
		return error_set(error, -EINVAL, "the path is too long; keep it under %d bytes",
				 PATH_MAX / 2);
	return parse_text(text, field, error);
}

int parse_optional_path(const char *text, void *field, struct error *error)
{
	return (*text ? parse_path : parse_text)(text, field, error);
}

int parse_pin_dir(const char *text, void *field, struct error *error)
{
	if (streq(text, "none"))
		return parse_text("", field, error);
	return parse_path(text, field, error);
}

int parse_object_name(const char *text, void *field, struct error *error)
{
	size_t length = strspn(text, NAME_BYTES ".");

	if (text[length] || length > OBJECT_NAME_MAX)
		return error_set(
			error, -EINVAL,
			"'%s' is not a Kubernetes name; use lower-case letters, digits, '-' and '.'",
			text);
	return parse_text(text, field, error);
}

/* A mistyped entry would protect nothing, and nobody would notice until a pod was gone. */
static int protected_list(const char *text, const char *bytes, const char *example, void *field,
			  struct error *error)
{
	for (const char *item = text; *item; item += strspn(item, ", ")) {
		size_t length = strcspn(item, ", ");
		const char *equals = memchr(item, '=', length);

		if (strspn(item, bytes) < length || equals == item ||
		    (equals && equals != memrchr(item, '=', length)))
			return error_set(error, -EINVAL, "'%.*s' will not do; write it like %s",
					 (int)MIN(length, 80), item, example);
		item += length;
	}
	return parse_text(text, field, error);
}

int parse_namespaces(const char *text, void *field, struct error *error)
{
	return protected_list(text, NAME_BYTES, "kube-system,monitoring", field, error);
}

/* A list that a template has left empty must not turn eviction on everywhere. */
int parse_enforced_namespaces(const char *text, void *field, struct error *error)
{
	int r = streq(text, "*") ? 0 : parse_namespaces(text, field, error);

	if (r == 0)
		*(const char **)field = streq(text, "*") ? NULL : text;
	return r;
}

int parse_labels(const char *text, void *field, struct error *error)
{
	return protected_list(text, LABEL_BYTES, "example.com/keep or tier=database", field, error);
}

int parse_cgroups(const char *text, void *field, struct error *error)
{
	AUTO(cgroup_list_free) struct cgroup_list list = { 0 };

	return cgroup_list_parse(text, &list, error) ?: parse_text(text, field, error);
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

int parse_switch(const char *text, void *field, struct error *error)
{
	int index = choice_index("false|true|no|yes|off|on|n|y|0|1", text, strlen(text));

	if (index < 0)
		return error_set(error, -EINVAL, "'%s' is neither on nor off; write true or false",
				 text);
	*(bool *)field = index % 2;
	return 0;
}

int parse_choice(const char *choices, const char *text, void *field, struct error *error)
{
	int index = choice_index(choices, text, strlen(text));

	if (index < 0)
		return error_set(error, -EINVAL, "'%s' is not known; write one of %s", text,
				 choices);
	*(unsigned *)field = (unsigned)index;
	return 0;
}

int parse_enforce(const char *text, void *field, struct error *error)
{
	unsigned actions = 0;

	while (*(text += strspn(text, ", "))) {
		size_t length = strcspn(text, ", ");
		int index = choice_index("evict|taint|reclaim|contain", text, length);

		if (index < 0)
			return error_set(
				error, -EINVAL,
				"'%.*s' is not an action; write evict, taint, reclaim, contain or a list of them",
				(int)length, text);
		actions |= 1U << index; /* the order of enum enforce_bit */
		text += length;
	}
	*(unsigned *)field = actions;
	return 0;
}

int parse_listen(const char *text, void *field, struct error *error)
{
	return address_parse(text, field, error);
}

int parse_agent(const char *text, void *field, struct error *error)
{
	struct address address;

	return address_parse(text, &address, error) ?: parse_text(text, field, error);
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

int parse_integer(const char *text, void *field, struct error *error)
{
	return integer_between(text, INT32_MIN, INT32_MAX, field, error);
}

int parse_count(const char *text, void *field, struct error *error)
{
	return integer_between(text, 0, INT32_MAX, field, error);
}

static int optional_limit(const char *text, enum fs_resource resource, uint64_t *out,
			  struct error *error)
{
	*out = 0;
	if (!*text || streq(text, "none"))
		return 0;
	return limit_parse(text, resource, out, error);
}

int parse_inode_limit(const char *text, void *field, struct error *error)
{
	return optional_limit(text, FS_INODES, field, error);
}

int parse_bytes_limit(const char *text, void *field, struct error *error)
{
	return optional_limit(text, FS_BYTES, field, error);
}

int parse_duration(const char *text, void *field, struct error *error)
{
	return duration_parse(text, field, error);
}

int parse_age(const char *text, void *field, struct error *error)
{
	return duration_parse_age(text, field, error);
}

int parse_interval(const char *text, void *field, struct error *error)
{
	int r = parse_duration(text, field, error);

	if (r == 0 && *(uint64_t *)field < INTERVAL_MIN_MS)
		return error_set(error, -EINVAL, "'%s' is too short; write %dms or more", text,
				 INTERVAL_MIN_MS);
	return r;
}
