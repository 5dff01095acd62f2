/* Arithmetic on named amounts. A zeroed struct resources is empty, and a missing name is 0. */
#pragma once

#include "model/resources.h"

/* NULL if `name` is not listed. */
const struct resource *resources_find(const struct resources *resources, const char *name);
int64_t resources_get(const struct resources *resources, const char *name);
void resources_set(struct resources *resources, const char *name, int64_t amount);

/* Name by name, and saturating. To copy, add to an empty one. */
void resources_add(struct resources *total, const struct resources *more);

void resources_free(struct resources *resources); /* leaves it empty; for AUTO too */

enum resource_unit {
	RESOURCE_CORE, /* amounts are in thousandths */
	RESOURCE_BYTE,
	RESOURCE_INTEGER,
};

enum resource_unit resource_unit(const char *name);
const char *resource_unit_name(enum resource_unit unit); /* "core", "byte" or "integer" */

struct resource_text {
	char text[32];
};

/* The amount as an exact Kubernetes quantity: "1500m", "2", "8Gi". */
struct resource_text resource_format(const char *name, int64_t amount);

/* In the unit that resource_format() gives `model`, rounded down to three places: "16.941Gi". */
struct resource_text resource_format_like(const char *name, int64_t amount, int64_t model);
