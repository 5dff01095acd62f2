#include "fit/match.h"

#include <errno.h>
#include <stdlib.h>

#include "base/util.h"

#define NAME_LABEL "kubernetes.io/metadata.name"

static const char *label_value(const struct label *labels, size_t count, const char *key)
{
	for (size_t i = 0; i < count; i++)
		if (streq(labels[i].key, key))
			return labels[i].value;
	return NULL;
}

const char *node_label(const struct node *node, const char *key)
{
	return label_value(node->labels, node->label_count, key);
}

static bool parse_integer(const char *text, long long *out)
{
	const char *digits = text + (*text == '-' || *text == '+');

	errno = 0;
	*out = strtoll(text, NULL, 10);
	return *digits && !digits[strspn(digits, "0123456789")] && errno == 0;
}

bool match_requirement(const struct requirement *requirement, const char *value)
{
	const char *how = requirement->operator;
	long long have, bound;
	bool listed = false;

	for (size_t i = 0; value && i < requirement->value_count; i++)
		listed |= streq(requirement->values[i], value);
	if (streq(how, "In"))
		return listed;
	if (streq(how, "NotIn"))
		return !listed;
	if (streq(how, "Exists"))
		return value != NULL;
	if (streq(how, "DoesNotExist"))
		return value == NULL;
	if (!value || requirement->value_count != 1 || !parse_integer(value, &have) ||
	    !parse_integer(requirement->values[0], &bound))
		return false;
	return streq(how, "Gt") ? have > bound : have < bound;
}

static bool is_added(const struct incoming_pod *pod, const char *key)
{
	for (const char *const *added = pod->added_labels; *added; added++)
		if (streq(*added, key))
			return true;
	return false;
}

enum match match_pod(const struct selector *selector, const struct incoming_pod *pod)
{
	enum match match = MATCH_YES;

	for (size_t i = 0; i < selector->count; i++) {
		const struct requirement *requirement = &selector->requirements[i];

		if (is_added(pod, requirement->key))
			match = MATCH_MAYBE;
		else if (!match_requirement(requirement, label_value(pod->labels, pod->label_count,
								     requirement->key)))
			return MATCH_NO;
	}
	return match;
}

enum match match_namespace(const struct selector *selector, const char *name,
			   const struct namespace_info *known)
{
	enum match match = MATCH_YES;

	for (size_t i = 0; i < selector->count; i++) {
		const struct requirement *requirement = &selector->requirements[i];
		const char *value = name;

		if (!streq(requirement->key, NAME_LABEL)) {
			if (!known) {
				match = MATCH_MAYBE;
				continue;
			}
			value = label_value(known->labels, known->label_count, requirement->key);
		}
		if (!match_requirement(requirement, value))
			return MATCH_NO;
	}
	return match;
}
