#include "policy/resource_math.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

/* The index that `name` has, or would have. */
static size_t position(const struct resources *resources, const char *name)
{
	size_t low = 0, high = resources->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(resources->items[middle].name, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct resource *resources_find(const struct resources *resources, const char *name)
{
	size_t at = position(resources, name);

	if (at == resources->count || !streq(resources->items[at].name, name))
		return NULL;
	return &resources->items[at];
}

int64_t resources_get(const struct resources *resources, const char *name)
{
	const struct resource *resource = resources_find(resources, name);

	return resource ? resource->amount : 0;
}

void resources_set(struct resources *resources, const char *name, int64_t amount)
{
	size_t at = position(resources, name);
	struct resource *items = resources->items;

	if (at == resources->count || !streq(items[at].name, name)) {
		items = xreallocarray(items, resources->count + 1, sizeof(*items));
		memmove(items + at + 1, items + at, (resources->count++ - at) * sizeof(*items));
		items[at].name = xstrdup(name);
		resources->items = items;
	}
	items[at].amount = amount;
}

void resources_add(struct resources *total, const struct resources *more)
{
	for (size_t i = 0; i < more->count; i++) {
		const struct resource *item = &more->items[i];
		int64_t sum;

		if (__builtin_add_overflow(resources_get(total, item->name), item->amount, &sum))
			sum = INT64_MAX;
		resources_set(total, item->name, sum);
	}
}

void resources_free(struct resources *resources)
{
	for (size_t i = 0; i < resources->count; i++)
		free(resources->items[i].name);
	free(resources->items);
	*resources = (struct resources){ 0 };
}

enum resource_unit resource_unit(const char *name)
{
	if (streq(name, "cpu"))
		return RESOURCE_CORE;
	if (streq(name, "memory") || streq(name, "ephemeral-storage") ||
	    skip_prefix(name, "hugepages-"))
		return RESOURCE_BYTE;
	return RESOURCE_INTEGER;
}

const char *resource_unit_name(enum resource_unit unit)
{
	static const char *const names[] = {
		[RESOURCE_CORE] = "core",
		[RESOURCE_BYTE] = "byte",
		[RESOURCE_INTEGER] = "integer",
	};

	return names[unit];
}

struct resource_scale {
	int64_t size;
	const char *suffix;
};

/* The largest unit of which `amount` is a whole number. */
static struct resource_scale scale_of(const char *name, int64_t amount)
{
	static const char *const binary[] = { "Ki", "Mi", "Gi", "Ti", "Pi", "Ei" };
	static const char *const decimal[] = { "k", "M", "G", "T", "P", "E" };
	enum resource_unit unit = resource_unit(name);
	struct resource_scale best = { 1, "" };
	int64_t by_1000 = 1, by_1024 = 1;

	if (unit == RESOURCE_CORE)
		return amount % 1000 ? (struct resource_scale){ 1, "m" }
				     : (struct resource_scale){ 1000, "" };
	for (size_t i = 0; unit == RESOURCE_BYTE && amount && i < ARRAY_SIZE(binary); i++) {
		by_1000 *= 1000;
		by_1024 *= 1024;
		if (amount % by_1024 == 0)
			best = (struct resource_scale){ by_1024, binary[i] };
		else if (amount % by_1000 == 0)
			best = (struct resource_scale){ by_1000, decimal[i] };
	}
	return best;
}

struct resource_text resource_format_like(const char *name, int64_t amount, int64_t model)
{
	struct resource_scale scale = scale_of(name, model);
	unsigned thousandths = (unsigned)((__int128)(amount % scale.size) * 1000 / scale.size);
	struct resource_text out;
	char fraction[8] = "";

	if (thousandths) {
		snprintf(fraction, sizeof(fraction), ".%03u", thousandths % 1000);
		for (size_t end = strlen(fraction); fraction[end - 1] == '0';)
			fraction[--end] = '\0';
	}
	snprintf(out.text, sizeof(out.text), "%" PRId64 "%s%s", amount / scale.size, fraction,
		 amount ? scale.suffix : "");
	return out;
}

struct resource_text resource_format(const char *name, int64_t amount)
{
	return resource_format_like(name, amount, amount);
}
