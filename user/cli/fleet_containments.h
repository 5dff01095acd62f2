/* Every holder in the fleet that is contained, would be, or is a cause that is not. */
#pragma once

#include "cli/rank_decode.h"

struct fleet_containment {
	const char *node;
	const char *holder;
	struct containment_view view; /* without its `explanation` */
	const char *json;	      /* its entry in the JSON, as text */
};

/* Start from { 0 }. */
struct fleet_containments {
	struct arena arena;
	struct fleet_containment *items;
	size_t count;
	size_t unable_nodes; /* that are asked to contain, and cannot */
};

/* Keeps `node`, and nothing of the reply. */
void fleet_containments_add(struct fleet_containments *list, const char *node,
			    const struct rank_reply *reply);

void fleet_containments_sort(struct fleet_containments *list); /* the gravest first */
json_t *fleet_containments_json(const struct fleet_containments *list);
void fleet_containments_free(struct fleet_containments *list);
