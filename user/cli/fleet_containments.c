#include "cli/fleet_containments.h"

#include "base/alloc.h"

static char *entry_json(const char *node, const struct rank_gauge *gauge,
			const struct rank_holder *holder)
{
	static const char *const members[] = { "kind",	      "namespace",     "pod",
					       "uid",	      "cgroup",	       "workload",
					       "containment", "not_contained", "creates_refused",
					       "refusals" };
	json_t *row = json_array_get(json_object_get(gauge->json, "holders"),
				     (size_t)(holder - gauge->holders));
	json_auto_t *json = json_pack("{s:s, s:s, s:s}", "node", node, "fs", gauge->name,
				      "resource", fs_resource_name(gauge->resource));

	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		json_object_set(json, members[i], json_object_get(row, members[i]));
	return json_dumps(json, JSON_COMPACT);
}

static void add_holder(struct fleet_containments *list, const char *node,
		       const struct rank_gauge *gauge, const struct rank_holder *holder)
{
	struct arena *arena = &list->arena;
	struct containment_view view = holder->containment;

	view.explanation = "";
	view.bar = arena_strdup(arena, view.bar);
	view.bar_explanation = arena_strdup(arena, view.bar_explanation);
	*APPEND(list->items, list->count) =
		(struct fleet_containment){ node, arena_strdup(arena, holder->id.name), view,
					    arena_take(arena, entry_json(node, gauge, holder)) };
}

void fleet_containments_add(struct fleet_containments *list, const char *node,
			    const struct rank_reply *reply)
{
	list->unable_nodes += *reply->contain_problem != '\0';
	for (size_t g = 0; g < reply->gauge_count; g++)
		for (size_t i = 0; i < reply->gauges[g].contained_count; i++)
			add_holder(list, node, &reply->gauges[g], reply->gauges[g].contained[i]);
}

static int gravest_first(const void *left, const void *right)
{
	const struct fleet_containment *a = left, *b = right;

	return containment_order(&a->view, &b->view) ?: strverscmp(a->node, b->node) ?: strcmp(a->holder, b->holder);
}

void fleet_containments_sort(struct fleet_containments *list)
{
	if (list->items)
		qsort(list->items, list->count, sizeof(*list->items), gravest_first);
}

json_t *fleet_containments_json(const struct fleet_containments *list)
{
	json_t *json = json_array();

	for (size_t i = 0; i < list->count; i++)
		json_array_append_new(json, json_loads(list->items[i].json, 0, NULL));
	return json;
}

void fleet_containments_free(struct fleet_containments *list)
{
	arena_free(&list->arena);
	free(list->items);
}
