#include "kube/reader.h"

#include <ctype.h>
#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

void reader_fail(struct reader *reader, const json_t *parent, const char *key, const char *format,
		 ...)
{
	AUTO(free_memory) char *printable = text_take_printable(FORMATTED(format));

	if (reader->status < 0)
		return;
	reader->status = -EBADMSG;
	if (reader->file)
		yaml_error(reader->file, yaml_key_line(reader->file, parent, key), reader->error,
			   "%s", printable);
	else
		error_set(reader->error, -EBADMSG, "%s", printable);
}

void reader_warn(struct reader *reader, const json_t *parent, const char *key, const char *format,
		 ...)
{
	struct strings *warnings = reader->warnings;
	AUTO(free_memory) char *printable = text_take_printable(FORMATTED(format));
	struct error line;

	if (!warnings || warnings->count == READER_MAX_WARNINGS)
		return;
	yaml_error(reader->file, yaml_key_line(reader->file, parent, key), &line, "%s", printable);
	/* Some members are read twice, and an alias repeats its anchor's. */
	strings_add_once(reader->arena, warnings, line.text);
}

json_t *read_member(const json_t *parent, const char *key)
{
	json_t *value = json_object_get(parent, key);

	return json_is_null(value) ? NULL : value;
}

static json_t *read_typed(struct reader *reader, const json_t *parent, const char *key,
			  json_type type, const char *expected)
{
	json_t *value = read_member(parent, key);

	if (!value || json_typeof(value) == type)
		return value;
	reader_fail(reader, parent, key, "%.100s must be %s", key, expected);
	return NULL;
}

json_t *read_object(struct reader *reader, const json_t *parent, const char *key)
{
	return read_typed(reader, parent, key, JSON_OBJECT, "a mapping of keys to values");
}

json_t *read_array(struct reader *reader, const json_t *parent, const char *key)
{
	return read_typed(reader, parent, key, JSON_ARRAY, "a list");
}

json_t *read_objects(struct reader *reader, const json_t *parent, const char *key)
{
	json_t *array = read_array(reader, parent, key), *item;
	size_t i;

	json_array_foreach(array, i, item) {
		if (!json_is_object(item)) {
			reader_fail(reader, parent, key,
				    "item %zu of %s must be a mapping of keys to values", i + 1,
				    key);
			return NULL;
		}
	}
	return array;
}

const char *read_string(struct reader *reader, const json_t *parent, const char *key)
{
	json_t *value = read_typed(reader, parent, key, JSON_STRING, "a string; put it in quotes");

	return value ? json_string_value(value) : "";
}

char *read_copy(struct reader *reader, const json_t *parent, const char *key)
{
	return arena_strdup(reader->arena, read_string(reader, parent, key));
}

bool read_bool(struct reader *reader, const json_t *parent, const char *key)
{
	json_t *value = read_member(parent, key);
	bool out = false;

	if (value && yaml_to_bool(value, &out) < 0)
		reader_fail(reader, parent, key, "%s must be true or false", key);
	return out;
}

/*
 * kubectl reads YAML 1.1, whose unquoted numbers may have underscores and be in another base.
 * Returns such a member in decimal, to be freed, or NULL if it is no such number.
 */
static char *bare_number(struct reader *reader, const json_t *parent, const char *key)
{
	const char *text = json_string_value(json_object_get(parent, key));
	AUTO(free_memory) char *digits = NULL;
	char *end;
	long long number;
	int base;

	if (!text || !reader->file || !yaml_is_bare(reader->file, parent, key))
		return NULL;
	end = digits = xstrdup(text);
	for (const char *at = text + (*text == '+'); *at; at++)
		if (*at != '_' || at == text)
			*end++ = *at;
	*end = '\0';
	base = skip_prefix(digits, "0o") ? 8 : skip_prefix(digits, "0b") ? 2 : 0;
	errno = 0;
	number = strtoll(digits + (base ? 2 : 0), &end, base);
	if (*end || errno || !*digits)
		return digits[strspn(digits, "0123456789.eE+-")] ? NULL : TAKE(digits);
	if (digits[0] == '0' && isdigit((unsigned char)digits[1]) && number > 7)
		reader_warn(reader, parent, key, "%.100s: %.64s is octal in YAML, and means %lld",
			    key, text, number);
	return xasprintf("%lld", number);
}

int64_t read_integer(struct reader *reader, const json_t *parent, const char *key, int64_t missing)
{
	AUTO(free_memory) char *text = bare_number(reader, parent, key);
	struct quantity number;
	json_t *value;

	if (text && quantity_parse(text, &number) == 0 && quantity_is_whole(number))
		return quantity_whole(number);
	value = read_typed(reader, parent, key, JSON_INTEGER, "a plain whole number");
	return value ? json_integer_value(value) : missing;
}

/* NULL if `value` cannot be a quantity. The API server takes spaces around one. */
static char *quantity_text(const json_t *value)
{
	const char *text = json_string_value(value);
	size_t length;

	/* kubectl never writes a bare fraction. A double keeps 15 digits as they were typed. */
	if (json_is_real(value))
		return xasprintf("%.15g", json_real_value(value));
	if (!text)
		return yaml_to_text(value);
	text += strspn(text, " ");
	for (length = strlen(text); length && text[length - 1] == ' ';)
		length--;
	return xstrndup(text, length);
}

static struct quantity read_quantity(struct reader *reader, const json_t *list, const char *name)
{
	AUTO(free_memory)
	char *text = bare_number(reader, list, name) ?: quantity_text(json_object_get(list, name));
	struct quantity value = { 0 };

	if (!text)
		reader_fail(reader, list, name, "%.100s must be a quantity, such as 500m or 2Gi",
			    name);
	else if (quantity_parse(text, &value) < 0)
		reader_fail(
			reader, list, name,
			"%.100s: \"%.64s\" is not a quantity; write one such as 500m, 1.5 or 2Gi",
			name, text);
	else if (value.nanos < 0)
		reader_fail(reader, list, name, "%.100s: %.64s is negative", name, text);
	return quantity_round_to_milli(value);
}

struct quantities read_quantities(struct reader *reader, const json_t *parent, const char *key)
{
	json_t *list = read_object(reader, parent, key), *value;
	struct quantities out = { 0 };
	const char *name;

	if (json_object_size(list) > RESOURCES_MAX_NAMES) {
		reader_fail(reader, parent, key, "%s names more than %d resources", key,
			    RESOURCES_MAX_NAMES);
		return out;
	}
	json_object_foreach(list, name, value)
		if (!json_is_null(value))
			quantities_set(&out, name, read_quantity(reader, list, name));
	return out;
}

struct label *read_labels(struct reader *reader, const json_t *parent, const char *key,
			  size_t *count)
{
	json_t *map = read_object(reader, parent, key), *value;
	struct label *labels = arena_alloc(reader->arena, json_object_size(map) * sizeof(*labels));
	const char *name;

	*count = 0;
	json_object_foreach(map, name, value)
		if (!json_is_null(value))
			labels[(*count)++] = (struct label){ arena_strdup(reader->arena, name),
							     read_copy(reader, map, name) };
	return labels;
}

json_t *read_condition(struct reader *reader, const json_t *status, const char *type)
{
	json_t *conditions = read_objects(reader, status, "conditions"), *condition;
	size_t i;

	json_array_foreach(conditions, i, condition)
		if (streq(read_string(reader, condition, "type"), type))
			return condition;
	return NULL;
}

bool read_finished(struct reader *reader, const json_t *status)
{
	const char *phase = read_string(reader, status, "phase");

	return streq(phase, "Succeeded") || streq(phase, "Failed");
}
