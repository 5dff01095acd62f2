/* What a pod asks of its node, by the formula of kube-scheduler 1.34 to 1.36. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/arena.h"
#include "base/quantity.h"
#include "model/resources.h"

/* A resource list before rounding, sorted by name. Zeroed, it is empty. */
struct quantities {
	struct named_quantity {
		const char *name; /* borrowed */
		struct quantity value;
	} * items;
	size_t count;
};

enum container_role {
	CONTAINER_APP,
	CONTAINER_INIT,
	CONTAINER_SIDECAR, /* an init container with restartPolicy: Always */
};

struct container_demand {
	enum container_role role;
	struct quantities spec;
	bool reported;		     /* its status has `resources`, even if empty */
	struct quantities actual;    /* status: resources.requests */
	struct quantities allocated; /* status: allocatedResources */
};

/* Everything that the formula reads. */
struct demand {
	struct container_demand *containers; /* init containers and sidecars in the spec's order */
	size_t container_count;
	struct container_demand pod_level; /* a pod is resized as a whole just as a container is */
	struct quantities overhead;
	bool resize_infeasible;
};

const struct quantity *quantities_find(const struct quantities *list, const char *name);
void quantities_set(struct quantities *list, const char *name, struct quantity value);
void quantities_free(struct quantities *list);

/* What the containers ask together, leaving out pod-level requests and overhead. */
struct quantities requests_of_containers(const struct demand *demand);

/* Both round up to the scheduler's units. The result is in the arena, and must not be changed. */
struct resources requests_of_pod(struct arena *arena, const struct demand *demand);
struct resources requests_round(struct arena *arena, const struct quantities *list);

void demand_free(struct demand *demand);
