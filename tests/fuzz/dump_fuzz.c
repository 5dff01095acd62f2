/* The totals of any saved cluster add up, and any object decodes whole or not at all. */
#include "fuzz.h"

#include "base/cleanup.h"
#include "fit/dump.h"
#include "kube/decode.h"

static void check_cluster(const struct cluster *cluster)
{
	size_t nodes = 0, pods = 0;
	const char *last = "";

	for (const struct node_info *entry = cluster->nodes; entry; entry = entry->hh.next) {
		assert(strcmp(last, entry->node.name) < 0);
		last = entry->node.name;
		nodes++;
		pods += (size_t)entry->occupancy.pods;
		for (size_t i = 0; i < entry->occupancy.requests.count; i++)
			assert(entry->occupancy.requests.items[i].amount >= 0);
	}
	assert(nodes == cluster->node_count && pods == cluster->pod_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(close_file) FILE *stream = size ? fmemopen((void *)data, size, "r") : NULL;
	json_auto_t *json = json_loadb((const char *)data, size, JSON_ALLOW_NUL, NULL);
	AUTO(cluster_free) struct cluster cluster = { 0 };
	AUTO(pod_free) struct pod pod = { 0 };
	struct error error;
	int status;

	if (stream && dump_read(stream, "f", &cluster, &error) == 0)
		check_cluster(&cluster);
	status = pod_from_json(json, &pod, &error);
	assert((status == 0) == (pod.host_uid && *pod.host_uid));
	return 0;
}
