#include "fit/admission.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/json.h"
#include "fit/selector.h"

/* What is written on the way from each kind of workload to its pods. */
static const struct {
	const char *kind, *group, *resource;
} workload_resources[] = {
	{ "CronJob", "batch", "cronjobs" },
	{ "CronJob", "batch", "jobs" },
	{ "DaemonSet", "apps", "daemonsets" },
	{ "Deployment", "apps", "deployments" },
	{ "Deployment", "apps", "replicasets" },
	{ "Job", "batch", "jobs" },
	{ "PodTemplate", "", "podtemplates" },
	{ "ReplicaSet", "apps", "replicasets" },
	{ "ReplicationController", "", "replicationcontrollers" },
	{ "StatefulSet", "apps", "statefulsets" },
};

bool namespace_steers(struct reader *reader, const json_t *metadata)
{
	json_t *annotations = read_object(reader, metadata, "annotations");

	return *read_string(reader, annotations, NODE_SELECTOR_ANNOTATION) ||
	       *read_string(reader, annotations, TOLERATIONS_ANNOTATION) ||
	       *read_string(reader, annotations, OPENSHIFT_SELECTOR_ANNOTATION);
}

static void read_namespace(struct reader *reader, const json_t *json, struct admission *admission)
{
	json_t *metadata = read_object(reader, json, "metadata");
	struct namespace_info *namespace =
		APPEND(admission->namespaces, admission->namespace_count);

	namespace->name = xstrdup(read_string(reader, metadata, "name"));
	namespace->labels = read_labels(reader, metadata, "labels", &namespace->label_count);
	namespace->steers = namespace_steers(reader, metadata);
}

/* The API server fills defaultRequest from default, max or min, so that one key tells. */
static void read_limit_range(struct reader *reader, const json_t *json, struct admission *admission)
{
	json_t *limits = read_objects(reader, read_object(reader, json, "spec"), "limits"), *limit;
	size_t i;

	json_array_foreach(limits, i, limit)
		if (read_member(limit, "defaultRequest"))
			*APPEND(admission->limited, admission->limited_count) =
				xstrdup(metadata_text(json, "namespace"));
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

	for (size_t i = 0; i < ARRAY_SIZE(workload_resources); i++) {
		const char *group = workload_resources[i].group;
		const char *resource = workload_resources[i].resource;

		if (sees(reader, json, "CREATE", group, resource) ||
		    sees(reader, json, "UPDATE", group, resource))
			*APPEND(webhook.workloads, webhook.workload_count) =
				workload_resources[i].kind;
	}
	if (!webhook.sees_pods && !webhook.workload_count)
		return;
	webhook.name = xstrdup(read_string(reader, json, "name"));
	webhook.namespaces = selector_read(reader, json, "namespaceSelector");
	webhook.pods = selector_read(reader, json, "objectSelector");
	*APPEND(admission->webhooks, admission->webhook_count) = webhook;
}

static void read_webhooks(struct reader *reader, const json_t *json, struct admission *admission)
{
	json_t *webhooks = read_objects(reader, json, "webhooks"), *item;
	size_t i;

	json_array_foreach(webhooks, i, item)
		read_webhook(reader, item, admission);
}

static void read_priority_class(struct reader *reader, const json_t *json,
				struct admission *admission)
{
	if (read_bool(reader, json, "globalDefault"))
		admission->default_priority = read_integer(reader, json, "value", 0);
}

static void read_device_class(struct reader *reader, const json_t *json,
			      struct admission *admission)
{
	const char *name =
		read_string(reader, read_object(reader, json, "spec"), "extendedResourceName");

	if (*name)
		*APPEND(admission->device_resources, admission->device_resource_count) =
			xstrdup(name);
}

const struct admission_source admission_sources[ADMISSION_LISTS] = {
	[LIST_NAMESPACES] = { "Namespace", "/api/v1/namespaces", read_namespace },
	[LIST_LIMIT_RANGES] = { "LimitRange", "/api/v1/limitranges", read_limit_range },
	[LIST_WEBHOOKS] = { "MutatingWebhookConfiguration",
			    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
			    read_webhooks },
	[LIST_PRIORITY_CLASSES] = { "PriorityClass", "/apis/scheduling.k8s.io/v1/priorityclasses",
				    read_priority_class },
	[LIST_DEVICE_CLASSES] = { "DeviceClass", "/apis/resource.k8s.io/v1/deviceclasses",
				  read_device_class },
};

void admission_free(struct admission *admission)
{
	for (size_t i = 0; i < admission->namespace_count; i++) {
		free(admission->namespaces[i].name);
		labels_free(admission->namespaces[i].labels, admission->namespaces[i].label_count);
	}
	free(admission->namespaces);
	for (size_t i = 0; i < admission->webhook_count; i++) {
		free(admission->webhooks[i].name);
		free(admission->webhooks[i].workloads);
		selector_free(&admission->webhooks[i].namespaces);
		selector_free(&admission->webhooks[i].pods);
	}
	free(admission->webhooks);
	strings_free(admission->limited, admission->limited_count);
	strings_free(admission->device_resources, admission->device_resource_count);
	*admission = (struct admission){ 0 };
}
