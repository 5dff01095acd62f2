#include "fit/selector.h"

#include <errno.h>
#include <stdlib.h>

static void read_requirement(struct reader *reader, const json_t *json, struct requirement *out)
{
	json_t *values = read_array(reader, json, "values"), *value;
	const char *how = read_string(reader, json, "operator");
	size_t count = json_array_size(values), i;

	out->key = read_copy(reader, json, "key");
	out->op = arena_strdup(reader->arena, how);
	json_array_foreach(values, i, value) {
		if (json_is_string(value) || json_is_null(value))
			strings_add(reader->arena, &out->values, json_string_value(value) ?: "");
		else
			reader_fail(reader, json, "values",
				    "values must be strings; put each in quotes");
	}

	if (!*out->key || !*how)
		reader_fail(reader, json, NULL, "a requirement needs a key and an operator");
	else if (out->on_name && !streq(out->key, "metadata.name"))
		reader_fail(reader, json, "key", "matchFields takes only the key metadata.name");
	else if ((streq(how, "Gt") || streq(how, "Lt") || out->on_name) && count != 1)
		reader_fail(reader, json, "values", "%s takes exactly one value here", how);
	else if ((streq(how, "Exists") || streq(how, "DoesNotExist")) != (count == 0))
		reader_fail(reader, json, "values", "%s takes %s", how,
			    count ? "no values" : "at least one value");
}

void selector_read_requirements(struct reader *reader, const json_t *json, bool on_name,
				struct selector *selector)
{
	json_t *list = read_objects(reader, json, on_name ? "matchFields" : "matchExpressions");
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item) {
		struct requirement *requirement =
			ARENA_APPEND(reader->arena, selector->requirements, selector->count);

		requirement->on_name = on_name;
		read_requirement(reader, item, requirement);
	}
}

struct selector selector_read(struct reader *reader, const json_t *parent, const char *key)
{
	json_t *json = read_object(reader, parent, key), *value;
	json_t *labels = read_object(reader, json, "matchLabels");
	struct selector selector = { 0 };
	const char *name;

	json_object_foreach(labels, name, value) {
		struct requirement *requirement =
			ARENA_APPEND(reader->arena, selector.requirements, selector.count);

		requirement->key = arena_strdup(reader->arena, name);
		requirement->op = "In";
		strings_add(reader->arena, &requirement->values, read_string(reader, labels, name));
	}
	selector_read_requirements(reader, json, false, &selector);
	return selector;
}

/* matchLabelKeys needs no reading: the API server has merged it into the labelSelector. */
struct pod_term pod_term_read(struct reader *reader, const json_t *json, const char *namespace)
{
	json_t *names = read_array(reader, json, "namespaces"), *name;
	struct pod_term term = {
		.pods = selector_read(reader, json, "labelSelector"),
		.has_namespace_selector = read_member(json, "namespaceSelector"),
		.namespace_selector = selector_read(reader, json, "namespaceSelector"),
		.topology_key = read_copy(reader, json, "topologyKey"),
	};
	size_t i;

	json_array_foreach(names, i, name)
		strings_add(reader->arena, &term.namespaces, json_string_value(name) ?: "");
	if (!term.namespaces.count && !term.has_namespace_selector)
		strings_add(reader->arena, &term.namespaces, namespace);
	return term;
}

static bool parse_integer(const char *text, long long *out)
{
	const char *digits = text + (*text == '-' || *text == '+');

	errno = 0;
	*out = strtoll(text, NULL, 10);
	return *digits && !digits[strspn(digits, "0123456789")] && errno == 0;
}

bool requirement_matches(const struct requirement *requirement, const char *value)
{
	const char *how = requirement->op;
	long long have, bound;
	bool listed = value && strings_have(&requirement->values, value);

	if (streq(how, "In"))
		return listed;
	if (streq(how, "NotIn"))
		return !listed;
	if (streq(how, "Exists"))
		return value != NULL;
	if (streq(how, "DoesNotExist"))
		return value == NULL;
	if (!value || requirement->values.count != 1 || !parse_integer(value, &have) ||
	    !parse_integer(requirement->values.items[0], &bound))
		return false;
	return streq(how, "Gt") ? have > bound : have < bound;
}
