#include "act/untaint.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "kube/decode.h"
#include "kube/fields.h"
#include "kube/leases.h"
#include "kube/taints.h"

#define CONFLICT_TRIES 20

/* A list may begin again: removing a taint or a Lease twice does no harm. */
struct untaint_job {
	struct kube_client *client;
	const struct untaint_scope *scope;
	struct untaint_result *result;
	json_t *tainted; /* its keys name the nodes that are still to do, or that failed */
	json_t *leases;
	char *node_uid; /* of the last node read */
	int r;		/* of the first failure */
	struct error *error;
};

static void note_failure(struct untaint_job *job, int r, const char *doing, const char *name,
			 const struct error *cause)
{
	if (job->r == 0)
		job->r = error_set(job->error, r, "cannot %s %s: %s", doing, name, cause->text);
}

/* -EEXIST if another writer came between the read and the patch. */
static int try_node(struct untaint_job *job, const char *name, struct error *error)
{
	AUTO(free_memory) char *path = kube_path("/api/v1/nodes/%s", name);
	json_auto_t *object = NULL;
	json_auto_t *patch = NULL;
	AUTO(node_free) struct node node = { 0 };
	int r = kube_fetch(job->client, "GET", path, NULL, &object, error);

	if (r == 0)
		r = node_from_json(object, &node, error);
	if (r < 0)
		return r;
	free(job->node_uid);
	job->node_uid = xstrdup(node.uid);
	if (!taints_carried(&node, job->scope->prefix))
		return 0;
	patch = taints_patch(&node, job->scope->prefix, 0);
	if (!patch)
		return error_set(error, -EBADMSG, "its other taints could not be kept as they are");
	r = kube_fetch(job->client, "PATCH", path, patch, NULL, error);
	job->result->nodes += r == 0;
	return r;
}

static void clear_nodes(struct untaint_job *job)
{
	const char *name;
	json_t *value;
	void *next;

	json_object_foreach_safe(job->tainted, next, name, value) {
		struct error cause;
		int r = -EEXIST;

		for (int tries = 0; r == -EEXIST && tries < CONFLICT_TRIES; tries++)
			r = try_node(job, name, &cause);
		if (r == 0 || r == -ENOENT)
			json_object_del(job->tainted, name);
		else
			note_failure(job, r, "remove the taints of", name, &cause);
	}
}

static int on_node(void *context, json_t *item, struct error *error)
{
	struct untaint_job *job = context;
	AUTO(node_free) struct node node = { 0 };
	int r = node_from_json(item, &node, error);

	if (r == 0 && taints_carried(&node, job->scope->prefix))
		json_object_set_new(job->tainted, node.name, json_true());
	return r;
}

static int on_lease(void *context, json_t *item, struct error *error)
{
	struct untaint_job *job = context;
	const char *holder = lease_holder(item), *only = job->scope->node_name;

	(void)error;
	/* A node that is still tainted keeps its Lease, or the cap would let in one too many. */
	if ((!only || streq(holder, only)) && !json_object_get(job->tainted, holder))
		json_array_append(job->leases, item);
	return 0;
}

static const struct json_field lease_fields[] = {
	SOME("metadata", ALL("name"), ALL("namespace"), ALL("uid")), ALL("spec"), { NULL, NULL }
};

static void delete_leases(struct untaint_job *job)
{
	const struct kube_list_handler handler = { on_lease, .context = job,
						   .fields = lease_fields };
	const char *namespace = job->scope->lease_namespace;
	/* At an uninstall every agent comes here at once, and must not read the fleet's Leases. */
	AUTO(free_memory)
	char *path = leases_path_of_node(namespace, job->scope->node_name ? job->node_uid : NULL);
	struct error cause;
	json_t *lease;
	size_t index;
	int r = kube_list(job->client, path, &handler, &cause);

	if (r < 0)
		note_failure(job, r, "list", "Leases", &cause);
	json_array_foreach(job->leases, index, lease) {
		AUTO(free_memory) char *own_path = NULL;
		json_auto_t *options = NULL;
		struct slot_lease read;

		if (!lease_from_json(lease, &(struct lease_reader){ 0 }, &read))
			continue;
		own_path = lease_path(metadata_text(lease, "namespace"), &read);
		options = lease_delete_options(&read);
		r = kube_fetch(job->client, "DELETE", own_path, options, NULL, &cause);
		job->result->leases += r == 0;
		if (r < 0 && r != -ENOENT && r != -EEXIST)
			note_failure(job, r, "delete the Lease", metadata_text(lease, "name"),
				     &cause);
	}
}

int untaint(struct kube_client *client, const struct untaint_scope *scope,
	    struct untaint_result *result, struct error *error)
{
	json_auto_t *tainted = json_object();
	json_auto_t *leases = json_array();
	struct untaint_job job = { client, scope, result, tainted, leases, .error = error };
	const struct kube_list_handler handler = { on_node, .context = &job,
						   .fields = node_fields };
	struct error cause;
	int r = 0;

	*result = (struct untaint_result){ 0 };
	if (scope->node_name)
		json_object_set_new_nocheck(tainted, scope->node_name, json_true());
	else
		r = kube_list(client, "/api/v1/nodes", &handler, &cause);
	if (r < 0)
		return error_set(error, r, "cannot list the nodes: %s", cause.text);
	clear_nodes(&job);
	delete_leases(&job);
	free(job.node_uid);
	return job.r;
}
