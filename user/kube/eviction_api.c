#include "kube/eviction_api.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"

/* The chart's admission policies select by this, and refuse the agent an Eviction without it. */
#define CONFINED_LABEL "nodetally/confined"

/* Short, because other evictions wait meanwhile. */
#define LOOKUP_TIMEOUT_MS 5000

/* By the reply's code and details, never by its wording. */
static enum answer answer_of(const struct kube_reply *reply)
{
	const json_t *details = json_object_get(reply->body, "details");
	const json_t *causes = json_object_get(details, "causes");
	const char *about = member_text(details, "kind");

	if (reply->error == 0)
		return ANSWER_ACCEPTED;
	for (size_t i = 0; i < json_array_size(causes); i++)
		if (streq(member_text(json_array_get(causes, i), "reason"), "DisruptionBudget"))
			return ANSWER_BUDGET;

	switch (reply->status) {
	case 403: /* also a budget that is overdrawn */
		return streq(about, "poddisruptionbudget") ? ANSWER_BUDGET : ANSWER_DENIED;
	case 404: /* from a proxy or a webhook, it says nothing about the pod */
		return streq(about, "pods") ? ANSWER_GONE : ANSWER_UNSURE;
	case 500: /* also a pod that two budgets select */
		return ANSWER_DENIED;
	case 401:
	case 408:
	case 409:
	case 429:
		return ANSWER_UNSURE;
	default:
		return reply->status / 100 == 4 ? ANSWER_DENIED : ANSWER_UNSURE;
	}
}

static void on_lookup(void *context, const struct kube_reply *reply)
{
	struct eviction_call *eviction = context;
	const json_t *items = json_object_get(reply->body, "items"); /* null in an empty list */

	eviction->call = NULL;
	if (!reply->error && items &&
	    !streq(metadata_text(json_array_get(items, 0), "uid"), eviction->pod->uid))
		eviction->answer = ANSWER_GONE;
}

/*
 * A pod may be refused only because it is gone: a namesake fails the precondition with 409, or the
 * chart's admission policy with 403. A lookup tells. It lists, as the agent may not get a pod.
 */
static void on_reply(void *context, const struct kube_reply *reply)
{
	struct eviction_call *eviction = context;
	AUTO(free_memory)
	char *path = kube_path("/api/v1/namespaces/%s/pods?fieldSelector=metadata.name%%3D%s",
			       eviction->pod->namespace, eviction->pod->name);
	const struct kube_request lookup = { .path = path,
					     .accept = KUBE_METADATA_ONLY,
					     .timeout_ms = LOOKUP_TIMEOUT_MS,
					     .on_done = on_lookup,
					     .context = eviction };

	eviction->call = NULL;
	eviction->message = xstrdup(reply->message);
	eviction->answer = answer_of(reply);
	eviction->retry_after_s = reply->retry_after_s;
	if ((eviction->answer == ANSWER_DENIED || eviction->answer == ANSWER_UNSURE) &&
	    (reply->status == 403 || reply->status == 404 || reply->status == 409))
		eviction->call = kube_send(eviction->client, &lookup);
}

void kube_evict(struct eviction_call *eviction, int64_t grace_s, const char *version)
{
	const struct pod *pod = eviction->pod;
	AUTO(free_memory)
	char *path = kube_path("/api/v1/namespaces/%s/pods/%s/eviction", pod->namespace, pod->name);
	json_auto_t *body = json_pack(
		"{s:s, s:s, s:{s:s, s:s, s:{s:s}}, s:{s:I, s:{s:s, s:s*}}}", "apiVersion",
		"policy/v1", "kind", "Eviction", "metadata", "namespace", pod->namespace, "name",
		pod->name, "labels", CONFINED_LABEL, "true", "deleteOptions", "gracePeriodSeconds",
		(json_int_t)grace_s, "preconditions", "uid", pod->uid, "resourceVersion", version);
	const struct kube_request request = { .method = "POST",
					      .path = path,
					      .body = body,
					      .on_done = on_reply,
					      .context = eviction };

	eviction->call = kube_send(eviction->client, &request);
}
