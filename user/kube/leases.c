#include "kube/leases.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/utc.h"
#include "kube/client.h"

#define GROUP_PATH	"/apis/coordination.k8s.io/v1"
#define NAME_PREFIX	"nodetally-taint-"
#define MANAGER_LABEL	"app.kubernetes.io/managed-by"
#define NODE_LABEL	"nodetally/node-uid"
#define SLOT_LABEL	"nodetally/slot"
#define POOL_LABEL	"nodetally/pool"
#define POOL_SLOT_LABEL "nodetally/pool-slot"
#define POOL_PREFIX	"pool-"
#define CLAIM_SUFFIX	"-claim"
#define HEAT_ANNOTATION "nodetally/heat"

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

	return select_path(namespace, node_uid ? selector : NODE_LABEL);
}

struct pool_id lease_pool_id(const char *selector)
{
	struct pool_id id;

	snprintf(id.text, sizeof(id.text), "%016" PRIx64, hash_text(selector));
	return id;
}

/* A search of the fleet's row must not list those of the pools. */
static const char *slot_label(const struct pool_id *pool)
{
	return *pool->text ? POOL_SLOT_LABEL : SLOT_LABEL;
}

char *leases_path_in_window(const char *namespace, const struct pool_id *pool,
			    struct slot_window window, bool and_beyond)
{
	AUTO(buffer_free) struct buffer selector = { 0 };

	buffer_puts(&selector, slot_label(pool));
	if (window.first > 0)
		buffer_printf(&selector, ">%" PRIu64, window.first - 1);
	if (!and_beyond)
		buffer_printf(&selector, ",%s<%" PRIu64, slot_label(pool), window.end);
	if (*pool->text)
		buffer_printf(&selector, "," POOL_LABEL "=%s", pool->text);
	return select_path(namespace, selector.data);
}

static char *lease_name(const struct slot_lease *lease)
{
	struct buffer name = { 0 };

	buffer_puts(&name, NAME_PREFIX);
	if (*lease->pool.text)
		buffer_printf(&name, POOL_PREFIX "%s-", lease->pool.text);
	buffer_printf(&name, "%" PRIu64 "%s", lease->slot, lease->claim ? CLAIM_SUFFIX : "");
	return buffer_take(&name);
}

char *lease_path(const char *namespace, const struct slot_lease *lease)
{
	AUTO(free_memory) char *name = lease_name(lease);

	return kube_path(GROUP_PATH "/namespaces/%s/leases/%s", namespace, name);
}

/* NULL for no heat. */
static json_t *annotations_of(const struct slot_lease *lease)
{
	if (lease->heat == HEAT_UNKNOWN)
		return NULL;
	return json_pack("{s:o}", HEAT_ANNOTATION, json_sprintf("%d", lease->heat));
}

json_t *lease_new(const struct slot_lease *lease, const char *node_name, const char *node_uid)
{
	AUTO(free_memory) char *name = lease_name(lease);

	return json_pack(
		"{s:s, s:s, s:{s:s, s:{s:s, s:s, s:s*, s:o}, s:o*, s:[{s:s, s:s, s:s, s:s}]}, s:{s:s}}",
		"apiVersion", "coordination.k8s.io/v1", "kind", "Lease", "metadata", "name", name,
		"labels", MANAGER_LABEL, "nodetally", NODE_LABEL, node_uid, POOL_LABEL,
		*lease->pool.text ? lease->pool.text : NULL, slot_label(&lease->pool),
		json_sprintf("%" PRIu64, lease->slot), "annotations", annotations_of(lease),
		"ownerReferences", "apiVersion", "v1", "kind", "Node", "name", node_name, "uid",
		node_uid, "spec", "holderIdentity", node_name);
}

json_t *lease_heat_patch(const struct slot_lease *lease)
{
	return json_pack("{s:{s:s, s:o}}", "metadata", "uid", lease->uid, "annotations",
			 annotations_of(lease));
}

json_t *lease_delete_options(const struct slot_lease *lease)
{
	return json_pack("{s:s, s:s, s:{s:s}}", "apiVersion", "v1", "kind", "DeleteOptions",
			 "preconditions", "uid", lease->uid);
}

/* Returns what follows the number, or NULL if `text` does not begin with one. */
static const char *read_number(const char *text, uint64_t *out)
{
	size_t digits = text ? strspn(text, "0123456789") : 0;

	if (digits == 0 || digits > 18 || (digits > 1 && *text == '0'))
		return NULL;
	*out = strtoull(text, NULL, 10);
	return text + digits;
}

static int read_heat(const json_t *metadata)
{
	uint64_t heat;
	const char *rest = read_number(
		member_text(json_object_get(metadata, "annotations"), HEAT_ANNOTATION), &heat);

	return rest && !*rest && heat <= HEAT_MAX ? (int)heat : HEAT_UNKNOWN;
}

/* Returns what follows the pool's part of a name, if it has one. */
static const char *read_pool(const char *text, struct pool_id *out)
{
	const char *id = text ? skip_prefix(text, POOL_PREFIX) : NULL;
	size_t length = sizeof(out->text) - 1;

	if (!id || strspn(id, "0123456789abcdef") != length || id[length] != '-')
		return text;
	snprintf(out->text, sizeof(out->text), "%.*s", (int)length, id);
	return id + length + 1;
}

bool lease_from_json(const json_t *object, const struct lease_reader *reader,
		     struct slot_lease *out)
{
	const json_t *metadata = json_object_get(object, "metadata");
	const json_t *owner = json_array_get(json_object_get(metadata, "ownerReferences"), 0);
	const char *node_uid = member_text(json_object_get(metadata, "labels"), NODE_LABEL);
	time_t made = utc_parse(member_text(metadata, "creationTimestamp"));
	const char *rest;

	*out = (struct slot_lease){
		.ours = reader->node_uid && streq(node_uid, reader->node_uid),
		.heat = read_heat(metadata),
		/* Both times are the server's, so a node whose clock is wrong judges as all others.
		 */
		.made_ms = (int64_t)reader->now_ms - 1000 * MAX(reader->server_time - made, 0),
	};
	snprintf(out->uid, sizeof(out->uid), "%s", member_text(metadata, "uid"));
	snprintf(out->node, sizeof(out->node), "%s", member_text(owner, "name"));
	rest = read_pool(skip_prefix(member_text(metadata, "name"), NAME_PREFIX), &out->pool);
	rest = read_number(rest, &out->slot);
	out->claim = rest && streq(rest, CLAIM_SUFFIX);
	return rest && (!*rest || out->claim);
}

const char *lease_holder(const json_t *object)
{
	return member_text(json_object_get(object, "spec"), "holderIdentity");
}
