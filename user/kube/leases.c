#include "kube/leases.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "kube/client.h"

#define GROUP_PATH    "/apis/coordination.k8s.io/v1"
#define NAME_PREFIX   "nodetally-taint-"
#define MANAGER_LABEL "app.kubernetes.io/managed-by"
#define NODE_LABEL    "nodetally/node-uid"
#define SLOT_LABEL    "nodetally/slot"

char *leases_path(const char *namespace)
{
	return kube_path(GROUP_PATH "/namespaces/%s/leases", namespace);
}

static char *select_path(const char *namespace, const char *selector)
{
	if (!namespace)
		return kube_path(GROUP_PATH "/leases?labelSelector=%s", selector);
	return kube_path(GROUP_PATH "/namespaces/%s/leases?labelSelector=%s", namespace, selector);
}

char *leases_path_of_node(const char *namespace, const char *node_uid)
{
	AUTO(free_memory) char *selector = xasprintf(NODE_LABEL "=%s", node_uid ?: "");

	return select_path(namespace, node_uid ? selector : SLOT_LABEL);
}

char *leases_path_in_window(const char *namespace, struct slot_window window, bool and_beyond)
{
	AUTO(buffer_free) struct buffer selector = { 0 };

	buffer_puts(&selector, SLOT_LABEL);
	if (window.first > 0)
		buffer_printf(&selector, ">%" PRIu64, window.first - 1);
	if (!and_beyond)
		buffer_printf(&selector, "," SLOT_LABEL "<%" PRIu64, window.end);
	return select_path(namespace, selector.data);
}

json_t *lease_new(uint64_t slot, const char *node_name, const char *node_uid)
{
	char number[24];

	snprintf(number, sizeof(number), "%" PRIu64, slot);
	return json_pack(
		"{s:s, s:s, s:{s:s+, s:{s:s, s:s, s:s}, s:[{s:s, s:s, s:s, s:s}]}, s:{s:s}}",
		"apiVersion", "coordination.k8s.io/v1", "kind", "Lease", "metadata", "name",
		NAME_PREFIX, number, "labels", MANAGER_LABEL, "nodetally", NODE_LABEL, node_uid,
		SLOT_LABEL, number, "ownerReferences", "apiVersion", "v1", "kind", "Node", "name",
		node_name, "uid", node_uid, "spec", "holderIdentity", node_name);
}

char *lease_path(const json_t *lease)
{
	return kube_path(GROUP_PATH "/namespaces/%s/leases/%s", metadata_text(lease, "namespace"),
			 metadata_text(lease, "name"));
}

const char *lease_holder(const json_t *lease)
{
	return member_text(json_object_get(lease, "spec"), "holderIdentity");
}

const char *lease_node_uid(const json_t *lease)
{
	return member_text(json_object_get(json_object_get(lease, "metadata"), "labels"),
			   NODE_LABEL);
}

int64_t lease_slot(const json_t *lease)
{
	const char *number = skip_prefix(metadata_text(lease, "name"), NAME_PREFIX);
	size_t digits = number ? strspn(number, "0123456789") : 0;

	if (digits == 0 || digits > 18 || number[digits])
		return -1;
	return strtoll(number, NULL, 10);
}

json_t *lease_delete_options(const json_t *lease)
{
	return json_pack("{s:s, s:s, s:{s:s}}", "apiVersion", "v1", "kind", "DeleteOptions",
			 "preconditions", "uid", metadata_text(lease, "uid"));
}
