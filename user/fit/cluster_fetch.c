#include "fit/cluster_fetch.h"

#include <errno.h>

#include "fit/admission.h"
#include "kube/decode.h"

/* Only to spare the network: cluster_add_pod() passes over the same pods. */
#define UNFINISHED "status.phase%21%3DSucceeded,status.phase%21%3DFailed"

struct other_list {
	struct cluster *cluster;
	enum admission_list list;
};

static int take_node(void *cluster, json_t *node, struct error *error)
{
	return cluster_add_node(cluster, node, error);
}

static int take_pod(void *cluster, json_t *pod, struct error *error)
{
	return cluster_add_pod(cluster, pod, error);
}

static void forget_nodes(void *cluster)
{
	cluster_free(cluster);
}

static void forget_pods(void *cluster)
{
	cluster_forget_pods(cluster);
}

static int take_other(void *context, json_t *json, struct error *error)
{
	struct other_list *other = context;

	return cluster_add_other(other->cluster, other->list, json, error);
}

/* To have one of these objects twice does no harm. */
static void keep_others(void *context)
{
	(void)context;
}

/* A user need not have the right to these lists. The answer then says that they were not read. */
static int fetch_others(struct kube_client *client, struct cluster *cluster, struct error *error)
{
	struct other_list other = { .cluster = cluster };
	const struct kube_list_handler handler = {
		.on_item = take_other,
		.on_restart = keep_others,
		.context = &other,
		.fields = cluster_fields,
	};

	for (; other.list < ADMISSION_LISTS; other.list++) {
		const struct admission_source *source = &admission_sources[other.list];
		int r = kube_list(client, source->path, &handler, error);

		/* A server too old for the kind answers 404, and has none. */
		if (r < 0 && r != -EACCES && r != -ENOENT)
			return error_set(error, r, "cannot list %s: %s", source->path, error->text);
		cluster->admission.read[other.list] = r != -EACCES;
	}
	return 0;
}

int cluster_fetch(struct kube_client *client, struct cluster *cluster, struct error *error)
{
	/* No on_skipped: an answer that left out a pod would look right and be wrong. */
	struct kube_list_handler handler = {
		.on_item = take_node,
		.on_restart = forget_nodes,
		.context = cluster,
		.fields = cluster_fields,
	};
	int status = kube_list(client, "/api/v1/nodes", &handler, error);

	if (status < 0)
		return error_set(error, status, "cannot list the nodes: %s", error->text);
	handler.on_item = take_pod;
	handler.on_restart = forget_pods;
	status = kube_list(client, "/api/v1/pods?fieldSelector=" UNFINISHED, &handler, error);
	if (status < 0)
		return error_set(error, status, "cannot list the pods: %s", error->text);
	cluster_finish(cluster);
	return fetch_others(client, cluster, error);
}
