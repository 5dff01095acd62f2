#include "fit/cluster.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "fit/admission.h"
#include "fit/ports.h"
#include "fit/selector.h"
#include "kube/decode.h"
#include "kube/demand.h"
#include "kube/fields.h"
#include "policy/resource_math.h"

/* clang-format off */
const struct json_field cluster_fields[] = {
	ALL("kind"),
	SOME("metadata", ALL("name"), ALL("namespace"), ALL("labels"),
	     SOME("annotations", ALL(NODE_SELECTOR_ANNOTATION), ALL(TOLERATIONS_ANNOTATION),
		  ALL(OPENSHIFT_SELECTOR_ANNOTATION))),
	SOME("webhooks", ALL("name"), ALL("rules"), ALL("namespaceSelector"), ALL("objectSelector")),
	ALL("globalDefault"), ALL("value"),
	SOME("spec", ALL("taints"), ALL("unschedulable"), ALL("nodeName"),
	     ALL("priority"), SOME("affinity", SOME("podAntiAffinity", ALL(REQUIRED_TERMS))),
	     ALL("limits"), ALL("extendedResourceName"), POD_SPEC_DEMAND),
	SOME("status", ALL("allocatable"), ALL("phase"), ALL("nominatedNodeName"), POD_STATUS_DEMAND),
	{ NULL, NULL },
};
/* clang-format on */

struct shared_term {
	char *id; /* the pod's namespace, and the term as JSON */
	struct pod_term term;
	UT_hash_handle hh;
};

/* A string's share of the heap: its text, the allocator's header, and the pointer to it. */
static size_t cost(const char *text)
{
	return strlen(text) + 40;
}

/* About what the strings of a JSON text come to, when each is kept by itself. */
static size_t json_cost(const char *text)
{
	size_t bytes = cost(text);

	for (const char *at = text; (at = strchr(at, ',')); at++)
		bytes += 3 * cost("");
	return bytes;
}

static size_t node_cost(const struct node *node)
{
	size_t bytes = cost(node->name) + cost(node->uid) + cost(node->resource_version);

	for (size_t i = 0; i < node->label_count; i++)
		bytes += cost(node->labels[i].key) + cost(node->labels[i].value);
	for (size_t i = 0; i < node->taint_count; i++)
		bytes += 4 * cost(node->taints[i].json);
	for (size_t i = 0; i < node->allocatable.count; i++)
		bytes += cost(node->allocatable.items[i].name);
	return bytes;
}

static int check_size(const struct cluster *cluster, struct error *error)
{
	if (cluster->bytes > CLUSTER_MAX_BYTES)
		return error_set(error, -E2BIG,
				 "the cluster's nodes take more than the limit of %d MiB",
				 CLUSTER_MAX_BYTES >> 20);
	return 0;
}

static struct node_info *entry_for(struct cluster *cluster, const char *name)
{
	struct node_info *entry;

	HASH_FIND(hh, cluster->entries, name, strlen(name), entry);
	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		entry->name = xstrdup(name);
		HASH_ADD_KEYPTR(hh, cluster->entries, entry->name, strlen(name), entry);
		cluster->bytes += sizeof(*entry) + cost(name);
	}
	return entry;
}

int cluster_blame(const json_t *object, const char *cause, struct error *error)
{
	const char *namespace = metadata_text(object, "namespace");
	const char *name = metadata_text(object, "name");

	return error_set(error, -EBADMSG, "%.63s%s%.253s: %s", namespace, *namespace ? "/" : "",
			 *name ? name : "an object with no name", cause);
}

int cluster_add_node(struct cluster *cluster, json_t *json, struct error *error)
{
	AUTO(node_free) struct node node = { 0 };
	struct node_info *entry;

	if (node_from_json(json, &node, error) < 0)
		return cluster_blame(json, error->text, error);
	entry = entry_for(cluster, node.name);
	if (entry->node.name)
		return cluster_blame(json, "the node is listed twice", error);
	cluster->nodes++;
	cluster->bytes += node_cost(&node);
	entry->node = node;
	node = (struct node){ 0 };
	return check_size(cluster, error);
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
		entry = xcalloc(1, sizeof(*entry));
		entry->id = TAKE(id);
		entry->term = pod_term_read(reader, json, namespace);
		HASH_ADD_KEYPTR(hh, cluster->terms, entry->id, strlen(entry->id), entry);
		cluster->bytes += sizeof(*entry) + cost(entry->id) + json_cost(entry->id);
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
		if (!read_member(term, "labelSelector") || cluster->bytes > CLUSTER_MAX_BYTES)
			continue;
		rule = APPEND(occupancy->anti_affinities, occupancy->anti_affinity_count);
		rule->term = term_for(cluster, reader, term, namespace);
		rule->pod = xasprintf("%.63s/%.253s", namespace, metadata_text(pod, "name"));
		cluster->bytes += sizeof(*rule) + cost(rule->pod);
	}
}

static void occupy(struct cluster *cluster, struct reader *reader, const json_t *spec,
		   const json_t *status, struct occupancy *occupancy)
{
	AUTO(demand_free) struct demand demand = demand_of_bound_pod(reader, spec, status);
	AUTO(resources_free) struct resources requests = requests_of_pod(&demand);
	struct host_ports *ports = &occupancy->ports;
	size_t first_new_port = ports->count;
	int64_t priority = read_integer(reader, spec, "priority", 0);

	for (size_t i = 0; i < requests.count; i++)
		if (!resources_find(&occupancy->requests, requests.items[i].name))
			cluster->bytes += cost(requests.items[i].name);
	resources_add(&occupancy->requests, &requests);
	if (occupancy->requests.count > RESOURCES_MAX_NAMES)
		reader_fail(reader, spec, NULL, "the pods of its node name more than %d resources",
			    RESOURCES_MAX_NAMES);
	host_ports_read(reader, spec, ports);
	for (size_t i = first_new_port; i < ports->count; i++)
		cluster->bytes += cost(ports->items[i].ip) + cost(ports->items[i].protocol);
	if (!occupancy->pods || priority < occupancy->lowest_priority)
		occupancy->lowest_priority = priority;
	occupancy->resizing |= demand.container_count > 1 &&
			       (read_condition(reader, status, "PodResizePending") ||
				read_condition(reader, status, "PodResizeInProgress"));
	occupancy->pods++;
	cluster->pods++;
}

int cluster_add_pod(struct cluster *cluster, json_t *json, struct error *error)
{
	struct reader reader = { .error = error };
	json_t *spec = read_object(&reader, json, "spec");
	json_t *status = read_object(&reader, json, "status");
	const char *node_name = read_string(&reader, spec, "nodeName");
	const char *nominee = read_string(&reader, status, "nominatedNodeName");
	bool finished = read_finished(&reader, status);

	if (*node_name && !finished) {
		struct occupancy *occupancy = &entry_for(cluster, node_name)->occupancy;

		occupy(cluster, &reader, spec, status, occupancy);
		add_anti_affinity(cluster, &reader, json, occupancy);
	} else if (*nominee && !finished) {
		entry_for(cluster, nominee)->occupancy.nominated = true;
	}
	if (reader.status < 0)
		return cluster_blame(json, error->text, error);
	return check_size(cluster, error);
}

int cluster_add_other(struct cluster *cluster, enum admission_list list, json_t *json,
		      struct error *error)
{
	AUTO(free_memory) char *text = json_dumps(json, JSON_COMPACT);
	struct reader reader = { .error = error };

	cluster->admission.read[list] = true;
	cluster->bytes += json_cost(text ?: "");
	admission_sources[list].read(&reader, json, &cluster->admission);
	if (reader.status < 0)
		return cluster_blame(json, error->text, error);
	return check_size(cluster, error);
}

static void vacate(struct cluster *cluster, struct occupancy *occupancy)
{
	cluster->pods -= (size_t)occupancy->pods;
	resources_free(&occupancy->requests);
	host_ports_free(&occupancy->ports);
	for (size_t i = 0; i < occupancy->anti_affinity_count; i++)
		free(occupancy->anti_affinities[i].pod);
	free(occupancy->anti_affinities);
	*occupancy = (struct occupancy){ 0 };
}

void cluster_forget_pods(struct cluster *cluster)
{
	for (struct node_info *entry = cluster->entries; entry; entry = entry->hh.next)
		vacate(cluster, &entry->occupancy);
}

static void remove_entry(struct cluster *cluster, struct node_info *entry)
{
	HASH_DEL(cluster->entries, entry);
	vacate(cluster, &entry->occupancy);
	node_free(&entry->node);
	free(entry->name);
	free(entry);
}

static int compare_entries(const struct node_info *a, const struct node_info *b)
{
	return strcmp(a->name, b->name);
}

void cluster_finish(struct cluster *cluster)
{
	struct node_info *entry, *next;

	HASH_ITER(hh, cluster->entries, entry, next)
		if (!entry->node.name)
			remove_entry(cluster, entry);
	HASH_SORT(cluster->entries, compare_entries);
}

static void terms_free(struct shared_term **terms)
{
	struct shared_term *entry = *terms, *next;

	HASH_CLEAR(hh, *terms);
	for (; entry; entry = next) {
		next = entry->hh.next;
		pod_term_free(&entry->term);
		free(entry->id);
		free(entry);
	}
}

void cluster_free(struct cluster *cluster)
{
	struct node_info *entry, *next;

	HASH_ITER(hh, cluster->entries, entry, next)
		remove_entry(cluster, entry);
	terms_free(&cluster->terms);
	admission_free(&cluster->admission);
	*cluster = (struct cluster){ 0 };
}
