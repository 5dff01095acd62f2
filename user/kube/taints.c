#include "kube/taints.h"

#define EFFECT "PreferNoSchedule"

/* 0 for a foreign taint. */
static unsigned bit_of(const struct taint *taint, const char *prefix)
{
	const char *name = skip_prefix(taint->key, prefix);

	for (enum taint_kind kind = 0; name && kind < TAINT_KINDS; kind++)
		if (streq(name, taint_name(kind)) && streq(taint->effect, EFFECT))
			return TAINT_BIT(kind);
	return 0;
}

unsigned taints_carried(const struct node *node, const char *prefix)
{
	unsigned carried = 0;

	for (size_t i = 0; i < node->taint_count; i++)
		carried |= bit_of(&node->taints[i], prefix);
	return carried;
}

json_t *taints_patch(const struct node *node, const char *prefix, unsigned wanted)
{
	unsigned missing = wanted & ~taints_carried(node, prefix);
	json_auto_t *list = json_array();

	if (!*node->resource_version)
		return NULL;
	for (size_t i = 0; i < node->taint_count; i++) {
		if (bit_of(&node->taints[i], prefix) & ~wanted)
			continue;
		if (json_array_append_new(list, json_loads(node->taints[i].json, 0, NULL)) < 0)
			return NULL;
	}
	for (enum taint_kind kind = 0; kind < TAINT_KINDS; kind++)
		if (missing & TAINT_BIT(kind))
			json_array_append_new(list, json_pack("{s:s+, s:s}", "key", prefix,
							      taint_name(kind), "effect", EFFECT));
	return json_pack("{s:{s:s}, s:{s:O}}", "metadata", "resourceVersion",
			 node->resource_version, "spec", "taints", list);
}
