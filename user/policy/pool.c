#include "policy/pool.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"

#define ZONE	      "topology.kubernetes.io/zone"
#define CONTROL_PLANE "node-role.kubernetes.io/control-plane"

/* Proxies refuse long URLs. */
#define SELECTOR_MAX_BYTES 2000

/* A count reads a line for each node, so a large pool is counted less often. */
#define RECOUNT_MS_PER_NODE 5000
#define RECOUNT_STEADY_MS   600000

/* What those who make the nodes call a pool. */
static const char *const pool_labels[] = {
	"karpenter.sh/nodepool",	  "eks.amazonaws.com/nodegroup",
	"alpha.eksctl.io/nodegroup-name", "cloud.google.com/gke-nodepool",
	"kubernetes.azure.com/agentpool", "doks.digitalocean.com/node-pool",
	"kops.k8s.io/instancegroup",	  "worker.gardener.cloud/pool",
};

/* A UUID or a hash, such as Rancher gives each machine. */
static bool is_identifier(const char *value)
{
	return strlen(value) >= 32 && !value[strspn(value, "0123456789abcdef-")];
}

/* Labels that say where a node is, or what its hardware has, part nodes that pods take alike. */
static bool tells_pools_apart(const struct node *node, const struct label *label)
{
	static const char *const others[] = { "kubernetes.io/hostname", "topology.",
					      "failure-domain.", "feature.node.kubernetes.io/" };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (skip_prefix(label->key, others[i]))
			return false;
	return !streq(label->value, node->name) && !is_identifier(label->value);
}

static int compare_labels(const void *a, const void *b)
{
	return strcmp(((const struct label *)a)->key, ((const struct label *)b)->key);
}

static char *select_alike(const struct node *node)
{
	struct label *labels = xcalloc(node->label_count + 1, sizeof(*labels));
	struct buffer selector = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < node->label_count; i++)
		if (tells_pools_apart(node, &node->labels[i]))
			labels[count++] = node->labels[i];
	qsort(labels, count, sizeof(*labels), compare_labels);
	if (!label_value(labels, count, CONTROL_PLANE))
		buffer_putc(&selector, '!');
	buffer_puts(&selector, CONTROL_PLANE);
	for (size_t i = 0; i < count && selector.length < SELECTOR_MAX_BYTES; i++)
		buffer_printf(&selector, ",%s=%s", labels[i].key, labels[i].value);
	free(labels);
	return buffer_take(&selector);
}

static char *select_in_any_zone(const struct node *node, const char *label)
{
	const char *value;

	if (label) {
		value = label_value(node->labels, node->label_count, label);
		return value ? xasprintf("%s=%s", label, value) : xasprintf("!%s", label);
	}
	for (size_t i = 0; i < ARRAY_SIZE(pool_labels); i++) {
		value = label_value(node->labels, node->label_count, pool_labels[i]);
		if (value)
			return xasprintf("%s=%s", pool_labels[i], value);
	}
	return select_alike(node);
}

/* Volumes and spreading tie pods to a zone, so each zone must keep untainted nodes of its own. */
char *pool_selector(const struct node *node, const char *label)
{
	const char *zone = label_value(node->labels, node->label_count, ZONE);
	AUTO(free_memory) char *selector = select_in_any_zone(node, label);

	return zone ? xasprintf("%s," ZONE "=%s", selector, zone) : TAKE(selector);
}

uint64_t pool_cap(uint64_t pool_nodes, uint64_t fleet_nodes, uint64_t fleet_cap)
{
	/* With a third tainted, the others get half again their share of new pods. */
	uint64_t cap = MAX(MAX(pool_nodes / 3, 1), pool_nodes * fleet_cap / MAX(fleet_nodes, 1));

	return pool_nodes <= POOL_NODES_MAX && cap < MIN(pool_nodes, fleet_cap) ? cap : 0;
}

bool pool_count_is_stale(uint64_t pool_nodes, bool fleet_changed, uint64_t age_ms)
{
	return age_ms >= pool_nodes * RECOUNT_MS_PER_NODE &&
	       (fleet_changed || age_ms >= RECOUNT_STEADY_MS);
}
