#include "fit/admission.h"

#include "base/json.h"

bool namespace_sets_placement(struct reader *reader, const json_t *metadata)
{
	json_t *annotations = read_object(reader, metadata, "annotations");

	return *read_string(reader, annotations, NODE_SELECTOR_ANNOTATION) ||
	       *read_string(reader, annotations, TOLERATIONS_ANNOTATION) ||
	       *read_string(reader, annotations, OPENSHIFT_SELECTOR_ANNOTATION);
}

void admission_add_namespace(struct admission *admission, struct reader *reader, const json_t *json)
{
	json_t *metadata = read_object(reader, json, "metadata");
	struct namespace_info *namespace =
		ARENA_APPEND(reader->arena, admission->namespaces, admission->namespace_count);

	namespace->name = read_copy(reader, metadata, "name");
	namespace->labels = read_labels(reader, metadata, "labels", &namespace->label_count);
	namespace->sets_placement = namespace_sets_placement(reader, metadata);
}

/* The API server fills defaultRequest from default, max or min, so that one key tells. */
void admission_add_limit_range(struct admission *admission, struct reader *reader,
			       const json_t *json)
{
	json_t *limits = read_objects(reader, read_object(reader, json, "spec"), "limits"), *limit;
	size_t i;

	json_array_foreach(limits, i, limit)
		if (read_member(limit, "defaultRequest"))
			strings_add(reader->arena, &admission->limited,
				    metadata_text(json, "namespace"));
}

static bool rule_covers(struct reader *reader, const json_t *rule, const char *key,
			const char *word)
{
	json_t *words = read_array(reader, rule, key), *item;
	size_t i;

	json_array_foreach(words, i, item) {
		const char *text = json_string_value(item) ?: "/";
		const char *rest = skip_prefix(text, "*") ?: skip_prefix(text, word);

		/* To the API server, all subresources include the resource itself. */
		if (rest && (!*rest || streq(rest, "/*")))
			return true;
	}
	return false;
}

static bool sees(struct reader *reader, const json_t *webhook, const char *operation,
		 const char *group, const char *resource)
{
	json_t *rules = read_objects(reader, webhook, "rules"), *rule;
	size_t i;

	json_array_foreach(rules, i, rule)
		if (rule_covers(reader, rule, "operations", operation) &&
		    rule_covers(reader, rule, "apiGroups", group) &&
		    rule_covers(reader, rule, "resources", resource))
			return true;
	return false;
}

static void read_webhook(struct reader *reader, const json_t *json, struct admission *admission)
{
	struct webhook webhook = { .sees_pods = sees(reader, json, "CREATE", "", "pods") };

	for (const struct workload_kind *kind = workload_kinds; kind->name; kind++)
		for (const char *const *resource = kind->resources; *resource; resource++)
			if (sees(reader, json, "CREATE", kind->group, *resource) ||
			    sees(reader, json, "UPDATE", kind->group, *resource))
				webhook.sees_kinds |= 1U << (kind - workload_kinds);
	if (!webhook.sees_pods && !webhook.sees_kinds)
		return;
	webhook.name = read_copy(reader, json, "name");
	webhook.namespaces = selector_read(reader, json, "namespaceSelector");
	webhook.pods = selector_read(reader, json, "objectSelector");
	*ARENA_APPEND(reader->arena, admission->webhooks, admission->webhook_count) = webhook;
}

void admission_add_webhooks(struct admission *admission, struct reader *reader, const json_t *json)
{
	json_t *webhooks = read_objects(reader, json, "webhooks"), *item;
	size_t i;

	json_array_foreach(webhooks, i, item)
		read_webhook(reader, item, admission);
}

void admission_add_priority_class(struct admission *admission, struct reader *reader,
				  const json_t *json)
{
	if (read_bool(reader, json, "globalDefault"))
		admission->default_priority = read_integer(reader, json, "value", 0);
}

void admission_add_device_class(struct admission *admission, struct reader *reader,
				const json_t *json)
{
	const char *name =
		read_string(reader, read_object(reader, json, "spec"), "extendedResourceName");

	if (*name)
		strings_add(reader->arena, &admission->device_resources, name);
}

/* A workload's own labels are not read, so any may match the webhook's selector. */
bool webhook_may_see(const struct webhook *webhook, const struct incoming_pod *pod)
{
	return (webhook->sees_kinds & (1U << (pod->kind - workload_kinds))) ||
	       (webhook->sees_pods && incoming_pod_matches(pod, &webhook->pods) != MATCH_NO);
}
