/* Whether the API server answers, knows the node, and allows all that the agent will ask for. */

#include "agent/agent.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/doctor.h"
#include "kube/decode.h"
#include "policy/protection.h"

#define REVIEWS "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
#define LEASES	"coordination.k8s.io"

#define WITH_DAEMONSET (1U << 31)

static const struct api_permission {
	unsigned needed_by; /* enum enforce_bit, or WITH_DAEMONSET; 0 if always */
	const char *verb;
	const char *group;
	const char *resource;
	const char *subresource;
} permissions[] = {
	{ 0, "list", "", "pods", "" },
	{ 0, "watch", "", "pods", "" },
	{ 0, "list", "", "nodes", "" },
	{ 0, "watch", "", "nodes", "" },
	{ WITH_DAEMONSET, "get", "apps", "daemonsets", "" },
	{ WITH_DAEMONSET, "get", "", "namespaces", "" },
	{ ENFORCE_ON_PODS | ENFORCE_TAINT | ENFORCE_RECLAIM, "create", "", "events", "" },
	{ ENFORCE_EVICT, "create", "", "pods", "eviction" },
	{ ENFORCE_TAINT, "get", "", "nodes", "" },
	{ ENFORCE_TAINT, "patch", "", "nodes", "" },
	{ ENFORCE_TAINT, "list", LEASES, "leases", "" },
	{ ENFORCE_TAINT, "create", LEASES, "leases", "" },
	{ ENFORCE_TAINT, "patch", LEASES, "leases", "" },
	{ ENFORCE_TAINT, "delete", LEASES, "leases", "" },
};

static bool check_server(struct doctor *doctor, struct kube_client *client)
{
	const struct credentials *credentials = kube_credentials(client);
	json_auto_t *version = NULL;
	struct error error;

	if (kube_fetch(client, "GET", "/version", NULL, &version, &error) < 0) {
		doctor_note(doctor, FINDING_FAIL, "api",
			    "%s; check the server's address and the credentials in %s", error.text,
			    credentials->source);
		return false;
	}
	doctor_note(doctor, FINDING_OK, "api", "Kubernetes %s at %s, with %s",
		    json_string_value(json_object_get(version, "gitVersion"))
			    ?: "of unknown version",
		    credentials->server, credentials->source);
	return true;
}

/* Lists the Node, as the agent does, so the check needs no permission to get it. */
static void check_node(struct doctor *doctor, struct kube_client *client)
{
	const char *name = doctor->options->node_name;
	AUTO(free_memory)
	char *path = xasprintf("/api/v1/nodes?fieldSelector=metadata.name%%3D%s", name);
	AUTO(node_free) struct node node = { 0 };
	json_auto_t *list = NULL;
	struct error error;

	if (kube_fetch(client, "GET", path, NULL, &list, &error) < 0)
		doctor_note(doctor, FINDING_FAIL, "node", "%s; see the permissions below",
			    error.text);
	else if (json_array_size(json_object_get(list, "items")) == 0)
		doctor_note(doctor, FINDING_FAIL, "node",
			    "there is no Node named %s; give --node-name as kubectl lists it",
			    name);
	else
		doctor_note(doctor, FINDING_OK, "node", "%s", name);
	if (node_from_json(json_array_get(json_object_get(list, "items"), 0), &node, &error) == 0)
		doctor->kubelet = kubelet_endpoint_of(&node);
}

/* An empty member stands for all. */
struct review_target {
	const char *namespace;
	const char *name;
};

static struct review_target target_of(const struct api_permission *permission,
				      const struct options *options, const char *home)
{
	if (streq(permission->group, LEASES))
		return (struct review_target){ options->lease_namespace ?: home, "" };
	if (permission->needed_by != WITH_DAEMONSET)
		return (struct review_target){ "", "" };
	return (struct review_target){ home, streq(permission->resource, "namespaces")
						     ? home
						     : options->daemonset };
}

/* Returns 1 if it is allowed, 0 if not, or -errno. */
static int review(struct kube_client *client, const struct api_permission *permission,
		  struct review_target target, struct error *error)
{
	json_auto_t *reply = NULL;
	json_auto_t *request = json_pack(
		"{s:s, s:s, s:{s:{s:s, s:s, s:s, s:s, s:s, s:s}}}", "apiVersion",
		"authorization.k8s.io/v1", "kind", "SelfSubjectAccessReview", "spec",
		"resourceAttributes", "verb", permission->verb, "group", permission->group,
		"resource", permission->resource, "subresource", permission->subresource,
		"namespace", target.namespace, "name", target.name);
	int r = kube_fetch(client, "POST", REVIEWS, request, &reply, error);

	return r ?: json_is_true(json_object_get(json_object_get(reply, "status"), "allowed"));
}

static void check_permissions(struct doctor *doctor, struct kube_client *client)
{
	const struct options *options = doctor->options;
	const char *home = kube_credentials(client)->namespace ?: "default";
	unsigned uses = options->enforce | (options->daemonset ? WITH_DAEMONSET : 0);
	AUTO(buffer_free) struct buffer missing = { 0 };
	struct error error;

	for (size_t i = 0; i < ARRAY_SIZE(permissions); i++) {
		const struct api_permission *wanted = &permissions[i];
		bool needed = !wanted->needed_by || (wanted->needed_by & uses);
		struct review_target target = target_of(wanted, options, home);
		int allowed = needed ? review(client, wanted, target, &error) : 1;

		if (allowed < 0) {
			doctor_note(doctor, FINDING_FAIL, "permissions",
				    "%s; check that the credentials are still valid", error.text);
			return;
		}
		if (allowed)
			continue;
		buffer_printf(&missing, "%s%s %s%s%s", missing.length ? ", " : "", wanted->verb,
			      wanted->resource, *wanted->subresource ? "/" : "",
			      wanted->subresource);
		if (*target.namespace)
			buffer_printf(&missing, " in %s", target.namespace);
	}
	if (missing.length)
		doctor_note(doctor, FINDING_FAIL, "permissions",
			    "may not %s; grant that to the agent's account, as the chart does",
			    missing.data);
	else
		doctor_note(doctor, FINDING_OK, "permissions", "enough to observe%s%s%s%s",
			    options->enforce & ENFORCE_EVICT ? ", evict" : "",
			    options->enforce & ENFORCE_TAINT ? ", taint" : "",
			    options->enforce & ENFORCE_RECLAIM ? ", reclaim" : "",
			    options->enforce & ENFORCE_CONTAIN ? ", contain" : "");
}

/* The agent does without these rights, so they are not among the others. */
static void check_namespaces(struct doctor *doctor, struct kube_client *client)
{
	static const char *const verbs[] = { "get", "list", "watch" };
	struct error error;

	if (doctor->options->enforce & ENFORCE_ON_PODS &&
	    enforces_nowhere(&doctor->options->eviction))
		doctor_note(doctor, FINDING_WARN, "namespaces", ENFORCED_NOWHERE);
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		const struct api_permission wanted = { 0, verbs[i], "", "namespaces", "" };

		if (review(client, &wanted, (struct review_target){ "", "" }, &error) == 0) {
			doctor_note(
				doctor, FINDING_WARN, "namespaces",
				"may not %s namespaces, so limits on a Namespace are ignored; grant get, list and watch, as the chart does",
				verbs[i]);
			return;
		}
	}
}

void doctor_check_api(struct doctor *doctor)
{
	struct credentials *credentials = NULL;
	struct kube_client *client;
	struct error error;
	int r = agent_find_credentials(doctor->options, &credentials, &error);

	if (r == 0 && !credentials) {
		doctor_note(
			doctor, FINDING_SKIP, "api",
			"no credentials, so the agent runs standalone; --kubeconfig gives some");
		return;
	}
	if (r < 0 || kube_open(credentials, &client, &error) < 0) {
		doctor_note(doctor, FINDING_FAIL, "api", "%s", error.text);
		return;
	}
	if (check_server(doctor, client)) {
		check_node(doctor, client);
		check_permissions(doctor, client);
		check_namespaces(doctor, client);
	}
	kube_close(client);
}
