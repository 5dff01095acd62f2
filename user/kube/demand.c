#include "kube/demand.h"

#include "base/alloc.h"
#include "base/cleanup.h"

enum container_role read_container_role(struct reader *reader, const json_t *container, bool init)
{
	if (!init)
		return CONTAINER_APP;
	return streq(read_string(reader, container, "restartPolicy"), "Always") ? CONTAINER_SIDECAR
										: CONTAINER_INIT;
}

/* Gives `requests` each name that only `defaults` has. */
static void fill_missing(struct quantities *requests, const struct quantities *defaults)
{
	for (size_t i = 0; i < defaults->count; i++)
		if (!quantities_find(requests, defaults->items[i].name))
			quantities_set(requests, defaults->items[i].name, defaults->items[i].value);
}

static void read_status(struct reader *reader, const json_t *status, struct container_demand *out)
{
	json_t *resources = read_object(reader, status, "resources");

	out->reported = resources != NULL;
	out->actual = read_quantities(reader, resources, "requests");
	out->allocated = read_quantities(reader, status, "allocatedResources");
}

/* `statuses` holds the containers' statuses by name. It is NULL for a new pod. */
static void read_containers(struct reader *reader, const json_t *spec, bool init,
			    const json_t *statuses, struct demand *demand)
{
	json_t *list = read_objects(reader, spec, init ? "initContainers" : "containers"), *json;
	size_t i;

	json_array_foreach(list, i, json) {
		struct container_demand *out = APPEND(demand->containers, demand->container_count);
		json_t *resources = read_object(reader, json, "resources");
		const char *name = read_string(reader, json, "name");
		AUTO(quantities_free) struct quantities limits = { 0 };

		out->role = read_container_role(reader, json, init);
		out->spec = read_quantities(reader, resources, "requests");
		if (statuses)
			read_status(reader, json_object_get(statuses, name), out);
		else
			limits = read_quantities(reader, resources, "limits");
		fill_missing(&out->spec, &limits);
	}
}

static bool names_too_many(const struct demand *demand)
{
	AUTO(quantities_free) struct quantities names = { 0 };

	for (size_t i = 0; i < demand->container_count; i++) {
		fill_missing(&names, &demand->containers[i].spec);
		fill_missing(&names, &demand->containers[i].actual);
		fill_missing(&names, &demand->containers[i].allocated);
		if (names.count > RESOURCES_MAX_NAMES)
			return true;
	}
	return false;
}

static struct demand read_demand(struct reader *reader, const json_t *spec, const json_t *statuses)
{
	struct demand demand = { 0 };

	read_containers(reader, spec, true, statuses, &demand);
	read_containers(reader, spec, false, statuses, &demand);
	demand.pod_level.spec =
		read_quantities(reader, read_object(reader, spec, "resources"), "requests");
	demand.overhead = read_quantities(reader, spec, "overhead");
	if (names_too_many(&demand)) {
		reader_fail(reader, spec, "containers",
			    "the containers name more than %d resources", RESOURCES_MAX_NAMES);
		demand_free(&demand);
	}
	return demand;
}

static void index_statuses(struct reader *reader, const json_t *status, const char *key,
			   json_t *by_name)
{
	json_t *list = read_objects(reader, status, key), *item;
	size_t i;

	json_array_foreach(list, i, item)
		json_object_set(by_name, read_string(reader, item, "name"), item);
}

struct demand demand_of_bound_pod(struct reader *reader, const json_t *spec, const json_t *status)
{
	json_t *pending = read_condition(reader, status, "PodResizePending");
	json_auto_t *statuses = json_object();
	struct demand demand;

	index_statuses(reader, status, "containerStatuses", statuses);
	index_statuses(reader, status, "initContainerStatuses", statuses);
	demand = read_demand(reader, spec, statuses);
	read_status(reader, status, &demand.pod_level);
	demand.resize_infeasible = streq(read_string(reader, pending, "reason"), "Infeasible");
	return demand;
}

/*
 * With a pod-level limit, a missing pod-level request becomes what the containers ask, and only if
 * they ask nothing, the limit. Huge pages cannot be overcommitted, so theirs is always the limit.
 */
struct demand demand_of_new_pod(struct reader *reader, const json_t *spec)
{
	struct demand demand = read_demand(reader, spec, NULL);
	AUTO(quantities_free) struct quantities limits = { 0 };
	AUTO(quantities_free) struct quantities asked = requests_of_containers(&demand);

	limits = read_quantities(reader, read_object(reader, spec, "resources"), "limits");
	for (size_t i = 0; i < limits.count; i++) {
		const char *name = limits.items[i].name;

		if (!quantities_find(&demand.pod_level.spec, name) &&
		    (!quantities_find(&asked, name) || skip_prefix(name, "hugepages-")))
			quantities_set(&demand.pod_level.spec, name, limits.items[i].value);
	}
	return demand;
}
