#include "kube/eviction_api.h"

#include "base/cleanup.h"
#include "base/json.h"

/* The chart's admission policies select by this, and refuse the agent an Eviction without it. */
#define CONFINED_LABEL "nodetally/confined"

/* Short, because other evictions wait meanwhile. */
#define LOOKUP_TIMEOUT_MS 5000

struct kube_call *kube_evict(struct kube_client *client, const struct pod *pod, int64_t grace_s,
			     bool if_unchanged,
			     void (*on_done)(void *context, const struct kube_reply *reply),
			     void *context)
{
	AUTO(free_memory)
	char *path = kube_path("/api/v1/namespaces/%s/pods/%s/eviction", pod->namespace, pod->name);
	json_auto_t *body =
		json_pack("{s:s, s:s, s:{s:s, s:s, s:{s:s}}, s:{s:I, s:{s:s, s:s*}}}", "apiVersion",
			  "policy/v1", "kind", "Eviction", "metadata", "namespace", pod->namespace,
			  "name", pod->name, "labels", CONFINED_LABEL, "true", "deleteOptions",
			  "gracePeriodSeconds", (json_int_t)grace_s, "preconditions", "uid",
			  pod->uid, "resourceVersion", if_unchanged ? pod->resource_version : NULL);
	const struct kube_request request = {
		.method = "POST",
		.path = path,
		.body = body,
		.on_done = on_done,
		.context = context,
	};

	return kube_send(client, &request);
}

static bool caused_by_budget(const struct kube_reply *reply)
{
	const json_t *details = json_object_get(reply->body, "details");
	const json_t *causes = json_object_get(details, "causes");

	for (size_t i = 0; i < json_array_size(causes); i++)
		if (streq(member_text(json_array_get(causes, i), "reason"), "DisruptionBudget"))
			return true;
	return false;
}

static bool is_about(const struct kube_reply *reply, const char *resource)
{
	return streq(member_text(json_object_get(reply->body, "details"), "kind"), resource);
}

enum answer kube_eviction_answer(const struct kube_reply *reply)
{
	if (reply->error == 0)
		return ANSWER_ACCEPTED;
	if (caused_by_budget(reply))
		return ANSWER_BUDGET;

	switch (reply->status) {
	case 403: /* also a budget that is overdrawn */
		return is_about(reply, "poddisruptionbudget") ? ANSWER_BUDGET : ANSWER_DENIED;
	case 404: /* from a proxy or a webhook, it says nothing about the pod */
		return is_about(reply, "pods") ? ANSWER_GONE : ANSWER_UNSURE;
	case 500: /* also a pod that two budgets select */
		return ANSWER_DENIED;
	case 401:
	case 408:
	case 409:
	case 429:
		return ANSWER_UNSURE;
	default:
		return reply->status >= 400 && reply->status < 500 ? ANSWER_DENIED : ANSWER_UNSURE;
	}
}

/* A namesake fails the precondition with 409, or the chart's admission policy with 403. */
bool kube_eviction_needs_lookup(const struct kube_reply *reply)
{
	enum answer answer = kube_eviction_answer(reply);

	return (answer == ANSWER_DENIED || answer == ANSWER_UNSURE) &&
	       (reply->status == 403 || reply->status == 404 || reply->status == 409);
}

/* A list of one name, because the agent has no right to get a pod. */
struct kube_call *kube_lookup_pod(struct kube_client *client, const struct pod *pod,
				  void (*on_done)(void *context, const struct kube_reply *reply),
				  void *context)
{
	AUTO(free_memory)
	char *path = kube_path("/api/v1/namespaces/%s/pods?fieldSelector=metadata.name%%3D%s",
			       pod->namespace, pod->name);
	const struct kube_request request = {
		.path = path,
		.accept = KUBE_METADATA_ONLY,
		.timeout_ms = LOOKUP_TIMEOUT_MS,
		.on_done = on_done,
		.context = context,
	};

	return kube_send(client, &request);
}

bool kube_pod_is_gone(const struct kube_reply *lookup, const struct pod *pod)
{
	/* An empty list of metadata has null for its items. */
	const json_t *items = json_object_get(lookup->body, "items");

	return !lookup->error && items &&
	       !streq(metadata_text(json_array_get(items, 0), "uid"), pod->uid);
}
