#include "cli/agent_pods.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/fields.h"

#define AGENT_LABELS "app.kubernetes.io/name=nodetally,app.kubernetes.io/component=agent"
#define CONTAINER    "nodetally"
#define PORT_NAME    "metrics"

/* clang-format off */
static const struct json_field agent_fields[] = {
	SOME("metadata", ALL("name"), ALL("namespace"), ALL("ownerReferences"),
	     ALL("deletionTimestamp")),
	SOME("spec", ALL("nodeName"), ALL("hostPID"), ALL("affinity"),
	     SOME("containers", ALL("name"), ALL("ports"), ALL("securityContext"))),
	SOME("status", ALL("phase"), ALL("reason"),
	     SOME("conditions", ALL("type"), ALL("status"), ALL("reason")),
	     SOME("containerStatuses", ALL("name"), ALL("state"))),
	{ NULL, NULL },
};

static const struct json_field name_fields[] = {
	SOME("metadata", ALL("name")),
	{ NULL, NULL },
};
/* clang-format on */

/* The element of the array `list` in `parent` whose `key` is `value`, or NULL. */
static json_t *element(const json_t *parent, const char *list, const char *key, const char *value)
{
	json_t *item;
	size_t i;

	json_array_foreach(json_object_get(parent, list), i, item)
		if (streq(member_text(item, key), value))
			return item;
	return NULL;
}

static const char *keep(struct agent_pods *pods, const char *text)
{
	return arena_take(&pods->arena, text_to_printable(text));
}

/* Until a DaemonSet's pod is scheduled, only its affinity names its node. */
static const char *node_of(json_t *spec)
{
	const char *node = member_text(spec, "nodeName");

	if (!*node)
		json_unpack(spec, "{s:{s:{s:{s:[{s:[{s:[s]}]}]}}}}", "affinity", "nodeAffinity",
			    "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms",
			    "matchFields", "values", &node);
	return node;
}

static const char *problem_of(struct agent_pods *pods, const json_t *status, unsigned port)
{
	json_t *state =
		json_object_get(element(status, "containerStatuses", "name", CONTAINER), "state");
	const char *phase = member_text(status, "phase");
	const char *const reasons[] = {
		member_text(status, "reason"),
		member_text(json_object_get(state, "waiting"), "reason"),
		member_text(json_object_get(state, "terminated"), "reason"),
		member_text(element(status, "conditions", "type", "PodScheduled"), "reason"),
	};
	const char *reason = phase;

	if (streq(phase, "Running") && json_object_get(state, "running"))
		return port ? NULL : "its agent's pod has no port named " PORT_NAME;
	for (size_t i = ARRAY_SIZE(reasons); i-- > 0;)
		reason = *reasons[i] ? reasons[i] : reason;
	return arena_printf(&pods->arena, "its agent is not running: %s", keep(pods, reason));
}

/* Anyone can copy labels. Whoever may run a privileged pod among the host's processes is root. */
static bool is_genuine(const json_t *spec, const json_t *container, const json_t *owner)
{
	return owner && member_is_true(spec, "hostPID") &&
	       member_is_true(json_object_get(container, "securityContext"), "privileged");
}

static void add(struct agent_pods *pods, const struct agent_pod *pod)
{
	struct agent_pod *copy = arena_alloc(&pods->arena, sizeof(*copy));

	*copy = *pod;
	HASH_ADD_KEYPTR(hh, pods->by_node, copy->node, strlen(copy->node), copy);
}

/* During an update, a node can have two pods of one DaemonSet. */
static void choose(struct agent_pods *pods, struct agent_pod *known, struct agent_pod *pod)
{
	if (known->contested)
		return;
	if (!streq(known->daemonset, pod->daemonset)) {
		known->contested = true;
		known->problem = arena_printf(
			&pods->arena, "both %s and %s have an agent there; give --agent-namespace",
			known->daemonset, pod->daemonset);
	} else if (!pod->problem && (known->problem || known->leaving)) {
		HASH_DEL(pods->by_node, known);
		add(pods, pod);
	}
}

static int take_pod(void *context, json_t *item, struct error *error)
{
	struct agent_pods *pods = context;
	json_t *spec = json_object_get(item, "spec"), *status = json_object_get(item, "status");
	json_t *metadata = json_object_get(item, "metadata");
	json_t *container = element(spec, "containers", "name", CONTAINER);
	json_t *owner = element(metadata, "ownerReferences", "kind", "DaemonSet");
	json_t *port = element(container, "ports", "name", PORT_NAME);
	struct agent_pod *known, pod = {
		.node = keep(pods, node_of(spec)),
		.namespace = keep(pods, member_text(metadata, "namespace")),
		.name = keep(pods, member_text(metadata, "name")),
		.port = (unsigned)json_integer_value(json_object_get(port, "containerPort")),
		.ready =
			streq(member_text(element(status, "conditions", "type", "Ready"), "status"),
			      "True"),
		.leaving = *member_text(metadata, "deletionTimestamp"),
	};

	(void)error;
	if (!*pod.node || !is_genuine(spec, container, owner)) {
		if (pods->impostors++ == 0)
			pods->first_impostor =
				arena_printf(&pods->arena, "%s/%s", pod.namespace, pod.name);
		return 0;
	}
	pod.daemonset = arena_printf(&pods->arena, "%s/%s", pod.namespace,
				     keep(pods, member_text(owner, "name")));
	pod.problem = problem_of(pods, status, pod.port);
	strings_add_once(&pods->arena, &pods->namespaces, pod.namespace);
	HASH_FIND_STR(pods->by_node, pod.node, known);
	if (known)
		choose(pods, known, &pod);
	else
		add(pods, &pod);
	return 0;
}

/* No agent's pod is too large to read, and another's must not end the list. */
static int skip_pod(void *context, json_t *head, const char *why)
{
	(void)why;
	json_object_del(head, "spec");
	return take_pod(context, head, NULL);
}

static void forget_pods(void *context)
{
	agent_pods_free(context);
}

static int list_pods(struct kube_client *client, const struct agent_search *search,
		     const char *namespace, struct agent_pods *pods, struct error *error)
{
	AUTO(free_memory) char *scope = namespace ? kube_path("/namespaces/%s", namespace) : NULL;
	AUTO(free_memory) char *labels = kube_path("labelSelector=%s", AGENT_LABELS);
	AUTO(free_memory)
	char *node =
		search->node ? kube_path("&fieldSelector=spec.nodeName%%3D%s", search->node) : NULL;
	AUTO(free_memory)
	char *path = xasprintf("/api/v1%s/pods?%s%s", scope ?: "", labels, node ?: "");

	agent_pods_free(pods);
	return kube_list(client, path,
			 &(struct kube_list_handler){ .on_item = take_pod,
						      .on_restart = forget_pods,
						      .on_skipped = skip_pod,
						      .context = pods,
						      .fields = agent_fields,
						      .idler = search->idler },
			 error);
}

static int take_node(void *context, json_t *item, struct error *error)
{
	struct agent_pods *pods = context;
	const char *name = metadata_text(item, "name");
	struct agent_pod *known;

	(void)error;
	HASH_FIND_STR(pods->by_node, name, known);
	if (!known)
		add(pods,
		    &(struct agent_pod){ keep(pods, name), .problem = "it has no agent's pod" });
	return 0;
}

PRINTF(2, 3) static void note(struct agent_pods *pods, const char *format, ...)
{
	AUTO(free_memory) char *text = FORMATTED(format);

	strings_add(&pods->arena, &pods->notes, text);
}

static int add_other_nodes(struct kube_client *client, const struct agent_search *search,
			   struct agent_pods *pods, struct error *error)
{
	const struct kube_list_handler handler = {
		.on_item = take_node,
		.context = pods,
		.fields = name_fields,
		.accept = KUBE_METADATA_ONLY,
		.idler = search->idler,
	};
	int r = kube_list(client, "/api/v1/nodes", &handler, error);

	if (r == -ECANCELED)
		return r;
	if (r < 0)
		note(pods, "nodes that have no agent's pod are left out: %s",
		     r == -EACCES ? "you may not list nodes" : error->text);
	return 0;
}

static void note_doubts(struct agent_pods *pods)
{
	AUTO(buffer_free) struct buffer names = { 0 };

	if (pods->impostors)
		note(pods,
		     "not asked: %s%s, which has an agent's labels but is no privileged pod of a DaemonSet",
		     pods->first_impostor,
		     pods->impostors > 1
			     ? arena_printf(&pods->arena, " (and %zu more)", pods->impostors - 1)
			     : "");
	for (size_t i = 0; i < pods->namespaces.count; i++)
		buffer_printf(&names, "%s%s", i ? ", " : "", pods->namespaces.items[i]);
	if (pods->namespaces.count > 1)
		note(pods,
		     "there are agents in several namespaces (%s); --agent-namespace picks one",
		     names.data);
}

static int none_found(const struct agent_search *search, const char *namespace,
		      const struct agent_pods *pods, struct error *error)
{
	AUTO(buffer_free) struct buffer text = { 0 };

	buffer_puts(&text, "there is no agent's pod");
	if (search->node)
		buffer_printf(&text, " on the node %s", search->node);
	buffer_printf(&text, " in %s%s", namespace ? "the namespace " : "any namespace",
		      namespace ?: "");
	if (pods->impostors)
		buffer_printf(&text, " (%s only has the labels of one)", pods->first_impostor);
	return error_set(error, -ENOENT, "%s; %s", text.data,
			 namespace	? "give theirs with --agent-namespace"
			 : search->node ? "check the name, or see all nodes with --cluster"
					: "check --context, or install the chart");
}

int agent_pods_find(struct kube_client *client, const struct agent_search *search,
		    struct agent_pods *pods, struct error *error)
{
	const char *namespace = search->namespace;
	int r = list_pods(client, search, namespace, pods, error);

	if (r == -EACCES && !namespace) {
		namespace = USUAL_AGENT_NAMESPACE;
		r = list_pods(client, search, namespace, pods, error);
	}
	if (r < 0) {
		struct error cause = *error;

		return error_set(
			error, r, "cannot list the agents' pods: %.380s%s", cause.text,
			r == -EACCES && !strchr(cause.text, ';')
				? "; you need list on pods in their namespace, which --agent-namespace names"
				: "");
	}
	if (!pods->by_node)
		return none_found(search, namespace, pods, error);
	note_doubts(pods);
	return search->node ? 0 : add_other_nodes(client, search, pods, error);
}

void agent_pods_free(struct agent_pods *pods)
{
	HASH_CLEAR(hh, pods->by_node);
	arena_free(&pods->arena);
	*pods = (struct agent_pods){ 0 };
}
