#include "kube/view.h"

#include <uthash.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/decode.h"
#include "policy/resource_math.h"

struct pod_entry {
	struct pod pod; /* first: view_next_pod finds the entry from it */
	size_t bulk;	/* its size if it is bulky, else 0 */
	UT_hash_handle by_uid;
	UT_hash_handle by_host_uid;
};

/* While a mirror pod is replaced, two pods can share a host_uid. Their API UIDs always differ. */
struct pod_table {
	struct pod_entry *by_uid;
	struct pod_entry *by_host_uid;
	size_t bulk;
};

struct kube_view {
	char *node_name;
	struct reflector *pod_reflector;
	struct reflector *node_reflector;
	/* A list fills the `listed` ones, which take over only when it is whole. */
	struct pod_table pods, listed_pods;
	struct node node, listed_node; /* zeroed if there is none */
	struct resources requested;
	uint64_t requested_generation; /* when that was added up */
};

static void table_remove(struct pod_table *table, const char *uid)
{
	struct pod_entry *entry;

	HASH_FIND(by_uid, table->by_uid, uid, strlen(uid), entry);
	if (!entry)
		return;
	HASH_DELETE(by_uid, table->by_uid, entry);
	HASH_DELETE(by_host_uid, table->by_host_uid, entry);
	table->bulk -= entry->bulk;
	pod_free(&entry->pod);
	free(entry);
}

static void table_clear(struct pod_table *table)
{
	while (table->by_uid)
		table_remove(table, table->by_uid->pod.uid);
}

static void on_pods_begin(void *context)
{
	table_clear(&((struct kube_view *)context)->listed_pods);
}

static void on_pods_end(void *context)
{
	struct kube_view *view = context;

	table_clear(&view->pods);
	view->pods = view->listed_pods;
	view->listed_pods = (struct pod_table){ 0 };
}

static void on_pod(void *context, json_t *object, bool listed)
{
	struct kube_view *view = context;
	struct pod_table *table = listed ? &view->listed_pods : &view->pods;
	struct pod pod = { 0 };
	struct pod_entry *entry;
	struct error error;
	int r = pod_from_json(object, &pod, &error);
	size_t bulk = pod.arena.bytes > VIEW_BULKY_POD_BYTES ? pod.arena.bytes : 0;

	table_remove(table, metadata_text(object, "uid"));
	/* A pod that is left out cannot be evicted, so its size alone must never do that. */
	if (r < 0 || table->bulk + bulk > VIEW_BULK_MAX_BYTES) {
		pod_free(&pod);
		bulk = 0;
		if (pod_from_trimmed_json(object, &pod, &error) < 0) {
			reflector_note_skipped(view->pod_reflector, object, "left out", error.text);
			return;
		}
		reflector_note_skipped(view->pod_reflector, object, "too large to keep whole",
				       "its labels, owner or requests may be missing");
	}
	table->bulk += bulk;
	entry = xcalloc(1, sizeof(*entry));
	entry->pod = pod;
	entry->bulk = bulk;
	HASH_ADD_KEYPTR(by_uid, table->by_uid, pod.uid, strlen(pod.uid), entry);
	HASH_ADD_KEYPTR(by_host_uid, table->by_host_uid, pod.host_uid, strlen(pod.host_uid), entry);
}

static void on_pod_removed(void *context, json_t *object)
{
	table_remove(&((struct kube_view *)context)->pods, metadata_text(object, "uid"));
}

static void on_nodes_begin(void *context)
{
	node_free(&((struct kube_view *)context)->listed_node);
}

static void on_nodes_end(void *context)
{
	struct kube_view *view = context;

	node_free(&view->node);
	view->node = view->listed_node;
	view->listed_node = (struct node){ 0 };
	if (!view->node.name)
		log_warn("the cluster has no Node named \"%s\"; check --node-name",
			 view->node_name);
}

static void on_node(void *context, json_t *object, bool listed)
{
	struct kube_view *view = context;
	struct node *node = listed ? &view->listed_node : &view->node;
	struct error error;

	node_free(node);
	if (node_from_json(object, node, &error) < 0)
		reflector_note_skipped(view->node_reflector, object, "left out", error.text);
}

static void on_node_removed(void *context, json_t *object)
{
	struct kube_view *view = context;

	(void)object;
	node_free(&view->node);
	log_warn("the Node \"%s\" is gone", view->node_name);
}

struct kube_view *view_create(struct kube_client *client, const char *node_name)
{
	struct kube_view *view = xcalloc(1, sizeof(*view));
	AUTO(free_memory)
	char *pods_path = kube_path("/api/v1/pods?fieldSelector=spec.nodeName%%3D%s", node_name);
	AUTO(free_memory)
	char *node_path = kube_path("/api/v1/nodes?fieldSelector=metadata.name%%3D%s", node_name);
	const struct reflector_config pods = {
		.what = "the node's pods",
		.path = pods_path,
		.fields = pod_fields,
		.sheds = true,
		.handler = { on_pods_begin, on_pods_end, on_pod, on_pod_removed, view },
	};
	const struct reflector_config node = {
		.what = "the Node",
		.path = node_path,
		.fields = node_fields,
		.handler = { on_nodes_begin, on_nodes_end, on_node, on_node_removed, view },
	};

	view->node_name = xstrdup(node_name);
	view->pod_reflector = reflector_create(client, &pods);
	view->node_reflector = reflector_create(client, &node);
	return view;
}

void view_free(struct kube_view *view)
{
	if (!view)
		return;
	reflector_free(view->pod_reflector);
	reflector_free(view->node_reflector);
	table_clear(&view->pods);
	table_clear(&view->listed_pods);
	node_free(&view->node);
	node_free(&view->listed_node);
	resources_free(&view->requested);
	free(view->node_name);
	free(view);
}

unsigned view_tick(struct kube_view *view, uint64_t now_ms)
{
	unsigned pods_ms = reflector_tick(view->pod_reflector, now_ms);
	unsigned node_ms = reflector_tick(view->node_reflector, now_ms);

	return MIN(pods_ms, node_ms);
}

struct reflector_status view_status(const struct kube_view *view)
{
	struct reflector_status pods, node;

	if (!view)
		return (struct reflector_status){ 0 };
	pods = reflector_status(view->pod_reflector);
	node = reflector_status(view->node_reflector);
	return (struct reflector_status){ pods.synced && node.synced, pods.changes + node.changes,
					  pods.skipped + node.skipped,
					  pods.problem ?: node.problem };
}

bool view_pods_fresh(const struct kube_view *view, uint64_t now_ms)
{
	return reflector_fresh(view->pod_reflector, now_ms);
}

void view_keep_pods_fresh(struct kube_view *view, uint64_t now_ms)
{
	reflector_keep_fresh(view->pod_reflector, now_ms);
}

const struct pod *view_pod(const struct kube_view *view, const char *host_uid)
{
	const struct pod_entry *entry;

	/* The server chooses a UID, so it counts before any hash that a mirror pod gives. */
	HASH_FIND(by_uid, view->pods.by_uid, host_uid, strlen(host_uid), entry);
	if (!entry)
		HASH_FIND(by_host_uid, view->pods.by_host_uid, host_uid, strlen(host_uid), entry);
	return entry ? &entry->pod : NULL;
}

const struct pod *view_next_pod(const struct kube_view *view, const struct pod *previous)
{
	const struct pod_entry *entry =
		previous ? ((const struct pod_entry *)previous)->by_uid.next : view->pods.by_uid;

	return entry ? &entry->pod : NULL;
}

/* Added up afresh after a change, never adjusted, so that it cannot drift. */
const struct resources *view_requested(struct kube_view *view)
{
	if (view->requested_generation != view_status(view).changes) {
		resources_free(&view->requested);
		for (const struct pod *pod = NULL; (pod = view_next_pod(view, pod));)
			if (!pod->finished)
				resources_add(&view->requested, &pod->requests);
		view->requested_generation = view_status(view).changes;
	}
	return &view->requested;
}

const struct node *view_node(const struct kube_view *view)
{
	return view && view->node.name ? &view->node : NULL;
}
