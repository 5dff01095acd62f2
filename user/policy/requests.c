#include "policy/requests.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "policy/resource_math.h"

static int compare_name(const void *name, const void *item)
{
	return strcmp(name, ((const struct named_quantity *)item)->name);
}

static struct named_quantity *find(const struct quantities *list, const char *name)
{
	if (!list->count)
		return NULL;
	return bsearch(name, list->items, list->count, sizeof(*list->items), compare_name);
}

const struct quantity *quantities_find(const struct quantities *list, const char *name)
{
	const struct named_quantity *item = find(list, name);

	return item ? &item->value : NULL;
}

void quantities_set(struct quantities *list, const char *name, struct quantity value)
{
	struct named_quantity *item = find(list, name);

	if (!item) {
		item = APPEND(list->items, list->count);
		for (; item > list->items && strcmp(item[-1].name, name) > 0; item--)
			item[0] = item[-1];
		item->name = name;
	}
	item->value = value;
}

void quantities_free(struct quantities *list)
{
	free(list->items);
}

static struct quantity get(const struct quantities *list, const char *name)
{
	const struct quantity *value = quantities_find(list, name);

	return value ? *value : (struct quantity){ 0 };
}

static void add(struct quantities *total, const struct quantities *more)
{
	for (size_t i = 0; i < more->count; i++) {
		const struct named_quantity *item = &more->items[i];

		quantities_set(total, item->name,
			       quantity_add(get(total, item->name), item->value));
	}
}

/* Raises each amount in `peak` to at least that in `list` plus that in `base`, if there is one. */
static void raise_to(struct quantities *peak, const struct quantities *list,
		     const struct quantities *base)
{
	for (size_t i = 0; i < list->count; i++) {
		const char *name = list->items[i].name;
		struct quantity value = list->items[i].value;

		if (base)
			value = quantity_add(value, get(base, name));
		if (value.nanos >= get(peak, name).nanos)
			quantities_set(peak, name, value);
	}
}

/* During a resize a container holds the most of what it had, was granted and now asks. */
static struct quantities effective(const struct container_demand *container, bool infeasible)
{
	bool resizable = container->reported && container->role != CONTAINER_INIT;
	struct quantities out = { 0 };

	if (!resizable || !infeasible)
		raise_to(&out, &container->spec, NULL);
	if (resizable) {
		raise_to(&out, &container->actual, NULL);
		raise_to(&out, &container->allocated, NULL);
	}
	return out;
}

struct quantities requests_of_containers(const struct demand *demand)
{
	AUTO(quantities_free) struct quantities sidecars = { 0 };
	AUTO(quantities_free) struct quantities init_peak = { 0 };
	struct quantities total = { 0 };

	for (size_t i = 0; i < demand->container_count; i++) {
		const struct container_demand *container = &demand->containers[i];
		AUTO(quantities_free) struct quantities own = { 0 };

		own = effective(container, demand->resize_infeasible);
		if (container->role == CONTAINER_INIT)
			raise_to(&init_peak, &own, &sidecars); /* it runs beside those before it */
		else
			add(container->role == CONTAINER_SIDECAR ? &sidecars : &total, &own);
	}
	add(&total, &sidecars);
	raise_to(&total, &init_peak, NULL);
	return total;
}

/* Whether a pod may ask for `name` as a whole, in spec.resources. */
static bool is_pod_level_name(const char *name)
{
	return streq(name, "cpu") || streq(name, "memory") || skip_prefix(name, "hugepages-");
}

struct resources requests_round(struct arena *arena, const struct quantities *list)
{
	struct resources out = { arena_alloc(arena, list->count * sizeof(*out.items)),
				 list->count };

	for (size_t i = 0; i < list->count; i++) {
		const struct named_quantity *item = &list->items[i];
		bool milli = resource_unit(item->name) == RESOURCE_CORE;

		out.items[i].name = arena_strdup(arena, item->name);
		out.items[i].amount = (milli ? quantity_milli : quantity_whole)(item->value);
	}
	return out;
}

struct resources requests_of_pod(struct arena *arena, const struct demand *demand)
{
	AUTO(quantities_free) struct quantities total = requests_of_containers(demand);
	AUTO(quantities_free) struct quantities pod_level = { 0 };
	bool as_a_whole = false;

	/* Without a request of its own, the pod's status only sums up its containers. */
	for (size_t i = 0; i < demand->pod_level.spec.count; i++)
		as_a_whole |= is_pod_level_name(demand->pod_level.spec.items[i].name);
	if (as_a_whole)
		pod_level = effective(&demand->pod_level, demand->resize_infeasible);
	for (size_t i = 0; i < pod_level.count; i++) {
		const struct named_quantity *item = &pod_level.items[i];

		if (is_pod_level_name(item->name))
			quantities_set(&total, item->name, item->value);
	}
	add(&total, &demand->overhead);
	return requests_round(arena, &total);
}

static void container_free(struct container_demand *container)
{
	quantities_free(&container->spec);
	quantities_free(&container->actual);
	quantities_free(&container->allocated);
}

void demand_free(struct demand *demand)
{
	for (size_t i = 0; i < demand->container_count; i++)
		container_free(&demand->containers[i]);
	free(demand->containers);
	container_free(&demand->pod_level);
	quantities_free(&demand->overhead);
	*demand = (struct demand){ 0 };
}
