#include "fit/cluster.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "kube/decode.h"
#include "kube/demand.h"
#include "kube/fields.h"
#include "policy/resource_math.h"

/* On what is kept. 5,000 nodes with 30 labels each take about 20 MiB. */
#define CLUSTER_MAX_BYTES (256 << 20)
#define RESOURCE_BYTES	  40 /* beside its name */

/* clang-format off */
const struct cluster_source cluster_sources[CLUSTER_LISTS] = {
	[LIST_NODES] = { "Node", "/api/v1", "nodes", NULL },
	[LIST_PODS] = { "Pod", "/api/v1", "pods", NULL },
	[LIST_NAMESPACES] = { "Namespace", "/api/v1", "namespaces", admission_add_namespace },
	[LIST_LIMIT_RANGES] = { "LimitRange", "/api/v1", "limitranges", admission_add_limit_range },
	[LIST_WEBHOOKS] = { "MutatingWebhookConfiguration", "/apis/admissionregistration.k8s.io/v1",
			    "mutatingwebhookconfigurations", admission_add_webhooks },
	[LIST_PRIORITY_CLASSES] = { "PriorityClass", "/apis/scheduling.k8s.io/v1",
				    "priorityclasses", admission_add_priority_class },
	[LIST_DEVICE_CLASSES] = { "DeviceClass", "/apis/resource.k8s.io/v1",
				  "deviceclasses", admission_add_device_class },
};

const struct json_field cluster_fields[] = {
	ALL("kind"),
	SOME("metadata", ALL("name"), ALL("namespace"), ALL("labels"),
	     SOME("annotations", ALL(NODE_SELECTOR_ANNOTATION), ALL(TOLERATIONS_ANNOTATION),
		  ALL(OPENSHIFT_SELECTOR_ANNOTATION))),
	SOME("webhooks", ALL("name"), ALL("rules"), ALL("namespaceSelector"), ALL("objectSelector")),
	ALL("globalDefault"), ALL("value"),
	SOME("spec", ALL("taints"), ALL("unschedulable"), ALL("nodeName"),
	     ALL("priority"), SOME("affinity", SOME("podAntiAffinity", ALL(REQUIRED_TERMS))),
	     ALL("limits"), ALL("extendedResourceName"), POD_SPEC_DEMAND(CONTAINER_FIELDS)),
	SOME("status", ALL("allocatable"), ALL("phase"), ALL("nominatedNodeName"), POD_STATUS_DEMAND),
	{ NULL, NULL },
};
/* clang-format on */

struct shared_term {
	char *id; /* the pod's namespace, and the term as JSON */
	struct pod_term term;
	UT_hash_handle hh;
};

static bool is_too_large(const struct cluster *cluster)
{
	return cluster->arena.bytes + cluster->bytes > CLUSTER_MAX_BYTES;
}

static struct node_info *node_info_for(struct cluster *cluster, const char *name)
{
	struct node_info *info;

	HASH_FIND(hh, cluster->nodes, name, strlen(name), info);
	if (!info) {
		info = arena_alloc(&cluster->arena, sizeof(*info));
		info->name = arena_strdup(&cluster->arena, name);
		HASH_ADD_KEYPTR(hh, cluster->nodes, info->name, strlen(name), info);
	}
	return info;
}

int cluster_refuse(const json_t *object, const char *cause, struct error *error)
{
	const char *namespace = metadata_text(object, "namespace");
	const char *name = metadata_text(object, "name");

	return error_set(error, -EBADMSG, "%.63s%s%.253s: %s", namespace, *namespace ? "/" : "",
			 *name ? name : "an object with no name", cause);
}

static void add_node(struct cluster *cluster, struct reader *reader, json_t *json)
{
	struct node_info *info;
	struct node node;

	reader->status = node_from_json(json, &node, reader->error);
	if (reader->status < 0)
		return;
	info = node_info_for(cluster, node.name);
	if (info->node.name) {
		reader_fail(reader, json, NULL, "the node is listed twice");
		node_free(&node);
		return;
	}
	info->node = node;
	cluster->node_count++;
	cluster->bytes += node.arena.bytes;
}

static const struct pod_term *term_for(struct cluster *cluster, struct reader *reader,
				       const json_t *json, const char *namespace)
{
	AUTO(free_memory) char *text = json_dumps(json, JSON_COMPACT);
	AUTO(free_memory) char *id = xasprintf("%s %s", namespace, text ?: "");
	struct shared_term *entry;

	if (!text)
		reader_fail(reader, json, NULL, "no memory to keep its anti-affinity");
	HASH_FIND(hh, cluster->terms, id, strlen(id), entry);
	if (!entry) {
		entry = arena_alloc(&cluster->arena, sizeof(*entry));
		entry->id = arena_strdup(&cluster->arena, id);
		entry->term = pod_term_read(reader, json, namespace);
		HASH_ADD_KEYPTR(hh, cluster->terms, entry->id, strlen(entry->id), entry);
	}
	return &entry->term;
}

static void add_anti_affinity(struct cluster *cluster, struct reader *reader, const json_t *pod,
			      struct occupancy *occupancy)
{
	json_t *affinity = read_object(reader, read_member(pod, "spec"), "affinity"), *term;
	json_t *terms = read_objects(reader, read_object(reader, affinity, "podAntiAffinity"),
				     REQUIRED_TERMS);
	const char *namespace = metadata_text(pod, "namespace");
	size_t i;

	json_array_foreach(terms, i, term) {
		struct anti_affinity *rule;

		/* A missing selector matches no pod, and an empty one matches all. */
		if (!read_member(term, "labelSelector") || is_too_large(cluster))
			continue;
		rule = ARENA_APPEND(&cluster->arena, occupancy->anti_affinities,
				    occupancy->anti_affinity_count);
		rule->term = term_for(cluster, reader, term, namespace);
		rule->pod = arena_printf(&cluster->arena, "%.63s/%.253s", namespace,
					 metadata_text(pod, "name"));
	}
}

static void occupy(struct cluster *cluster, struct reader *reader, const json_t *spec,
		   const json_t *status, struct occupancy *occupancy)
{
	AUTO(demand_free) struct demand demand = demand_of_bound_pod(reader, spec, status);
	AUTO(arena_free) struct arena scratch = { 0 };
	struct resources requests = requests_of_pod(&scratch, &demand);
	int64_t priority = read_integer(reader, spec, "priority", 0);

	for (size_t i = 0; i < requests.count; i++)
		if (!resources_find(&occupancy->requests, requests.items[i].name))
			cluster->bytes += strlen(requests.items[i].name) + RESOURCE_BYTES;
	resources_add(&occupancy->requests, &requests);
	if (occupancy->requests.count > RESOURCES_MAX_NAMES)
		reader_fail(reader, spec, NULL, "the pods of its node name more than %d resources",
			    RESOURCES_MAX_NAMES);
	host_ports_read(reader, spec, &occupancy->ports);
	if (!occupancy->pods || priority < occupancy->lowest_priority)
		occupancy->lowest_priority = priority;
	occupancy->resizing |= demand.container_count > 1 &&
			       (read_condition(reader, status, "PodResizePending") ||
				read_condition(reader, status, "PodResizeInProgress"));
	occupancy->pods++;
	cluster->pod_count++;
}

static void add_pod(struct cluster *cluster, struct reader *reader, const json_t *json)
{
	json_t *spec = read_object(reader, json, "spec");
	json_t *status = read_object(reader, json, "status");
	const char *node_name = read_string(reader, spec, "nodeName");
	const char *nominated = read_string(reader, status, "nominatedNodeName");

	if (read_finished(reader, status))
		return;
	if (*node_name) {
		struct occupancy *occupancy = &node_info_for(cluster, node_name)->occupancy;

		occupy(cluster, reader, spec, status, occupancy);
		add_anti_affinity(cluster, reader, json, occupancy);
	} else if (*nominated) {
		node_info_for(cluster, nominated)->occupancy.nominated = true;
	}
}

int cluster_add(struct cluster *cluster, enum cluster_list list, json_t *json, struct error *error)
{
	struct reader reader = { .arena = &cluster->arena, .error = error };

	if (list == LIST_NODES)
		add_node(cluster, &reader, json);
	else if (list == LIST_PODS)
		add_pod(cluster, &reader, json);
	else
		cluster_sources[list].add(&cluster->admission, &reader, json);
	cluster->read[list] = true;
	if (reader.status < 0)
		return cluster_refuse(json, error->text, error);
	if (is_too_large(cluster))
		return error_set(error, -E2BIG,
				 "the cluster's nodes take more than the limit of %d MiB",
				 CLUSTER_MAX_BYTES >> 20);
	return 0;
}

static void vacate(struct cluster *cluster, struct occupancy *occupancy)
{
	cluster->pod_count -= (size_t)occupancy->pods;
	resources_free(&occupancy->requests);
	*occupancy = (struct occupancy){ 0 };
}

void cluster_forget_pods(struct cluster *cluster)
{
	for (struct node_info *info = cluster->nodes; info; info = info->hh.next)
		vacate(cluster, &info->occupancy);
}

static void remove_node(struct cluster *cluster, struct node_info *info)
{
	HASH_DEL(cluster->nodes, info);
	vacate(cluster, &info->occupancy);
	node_free(&info->node);
}

static int compare_nodes(const struct node_info *a, const struct node_info *b)
{
	return strcmp(a->name, b->name);
}

void cluster_finish(struct cluster *cluster)
{
	struct node_info *info, *next;

	HASH_ITER(hh, cluster->nodes, info, next)
		if (!info->node.name)
			remove_node(cluster, info);
	HASH_SORT(cluster->nodes, compare_nodes);
}

void cluster_free(struct cluster *cluster)
{
	struct node_info *info, *next;

	HASH_ITER(hh, cluster->nodes, info, next)
		remove_node(cluster, info);
	HASH_CLEAR(hh, cluster->terms);
	arena_free(&cluster->arena);
	*cluster = (struct cluster){ 0 };
}
