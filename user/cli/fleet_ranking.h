/* The rankings of many nodes, reduced as they come to the worst of each node and sums by workload.
 */
#pragma once

#include <jansson.h>
#include <uthash.h>

#include "cli/agent_query.h"
#include "cli/fleet_containments.h"
#include "cli/rank_decode.h"
#include "cli/unanswered.h"

/* A threshold that is further off is not in sight. */
#define FLEET_SIGHT_SECONDS (30 * 86400)

enum fleet_urgency {
	URGENCY_NONE,
	URGENCY_LIMIT, /* no pressure, but a pod is over its limit */
	URGENCY_EASING,
	URGENCY_GRACE,
	URGENCY_ACTIVE,
};

/* A node, by its worst gauge. */
struct fleet_node {
	const char *name;
	enum fleet_urgency urgency;
	bool contains;	/* some holder there is contained, or would be */
	double seconds; /* to the next of the hard and the kubelet's thresholds, or INFINITY */
	struct room room;
	const char *fs;
	enum fs_resource resource;
	const char *cause;  /* who, and its climb or what it holds */
	const char *caveat; /* or NULL */
	const char *json;   /* its entry in the JSON, as text */
};

struct fleet_sum {
	int64_t amount;
	int64_t climb;
	double seconds; /* of the longest climb */
};

struct fleet_workload {
	const char *key; /* "shop/deployment/web", as explain takes it; "shop/web" for a lone pod */
	const char *namespace, *kind, *name;
	size_t pods, nodes;
	size_t blamed; /* on so many nodes it is the cause, and there is pressure or a threshold in
			  sight */
	struct fleet_sum sums[FS_RESOURCES];
	double climb_share, held_share; /* of each node's filesystem, summed */
	const char *worst_node;
	double worst_climb_share, worst_held_share;
	size_t last_node, last_gauge, last_blamed; /* so that replicas count once */
	UT_hash_handle hh;
};

/* Start from { 0 }. */
struct fleet_ranking {
	const char *namespace; /* if set, only its workloads are summed */
	struct arena arena;
	struct fleet_node *nodes;
	size_t node_count;
	struct fleet_workload *workloads;
	struct fleet_containments containments;
	struct unanswered unanswered;
	size_t gauges_seen;
};

agent_reply_handler fleet_ranking_add; /* its context is the ranking */

/* Worst first; the silent nodes by problem. More may be added afterwards. */
void fleet_ranking_sort(struct fleet_ranking *ranking);

json_t *fleet_ranking_json(const struct fleet_ranking *ranking);

void fleet_ranking_free(struct fleet_ranking *ranking); /* for AUTO */
