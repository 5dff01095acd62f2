/*
 * Every node of a cluster, with what its pods have taken. A pod is added to its node's totals and
 * forgotten, but for its required anti-affinity, so memory follows the number of nodes.
 */
#pragma once

#include <jansson.h>
#include <uthash.h>

#include "base/error.h"
#include "base/json_split.h"
#include "fit/admission_model.h"
#include "fit/placement.h"
#include "model/node.h"

/* On what is kept. 5,000 nodes with 30 labels each take about 20 MiB. */
#define CLUSTER_MAX_BYTES (256 << 20)

struct node_info {
	char *name;
	struct node node; /* zeroed until its Node has been seen */
	struct occupancy occupancy;
	UT_hash_handle hh;
};

/* Start from { 0 }. */
struct cluster {
	struct node_info *entries; /* after cluster_finish(): only nodes, by name along hh.next */
	size_t nodes;
	size_t pods; /* bound and unfinished */
	size_t bytes;
	struct shared_term *terms; /* each distinct term of anti-affinity, once */
	struct admission admission;
	bool one_namespace; /* a saved copy whose pods may be those of one namespace only */
};

/* The members that are read of each kind, in one table, since a saved list mixes the kinds. */
extern const struct json_field cluster_fields[];

/* In any order. All return 0 or -errno, and name the object in `error`. */
int cluster_add_node(struct cluster *cluster, json_t *json, struct error *error);
int cluster_add_pod(struct cluster *cluster, json_t *json, struct error *error);
int cluster_add_other(struct cluster *cluster, enum admission_list list, json_t *json,
		      struct error *error);

void cluster_forget_pods(struct cluster *cluster);

/* Drops the pods of nodes that no longer exist, and sorts. */
void cluster_finish(struct cluster *cluster);
void cluster_free(struct cluster *cluster); /* leaves it empty */

/* Puts "NAMESPACE/NAME: " of `object` before `cause`, in `error`. Returns -EBADMSG. */
int cluster_blame(const json_t *object, const char *cause, struct error *error);
