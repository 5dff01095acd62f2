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
#define CENSUS_MAX_BYTES (256 << 20)

struct census_entry {
	char *name;
	struct node node; /* zeroed until its Node has been seen */
	struct occupancy occupancy;
	UT_hash_handle hh;
};

/* Start from { 0 }. */
struct census {
	struct census_entry *entries; /* after census_finish(): only nodes, by name along hh.next */
	size_t nodes;
	size_t pods; /* bound and unfinished */
	size_t bytes;
	struct census_term *terms; /* each distinct term of anti-affinity, once */
	struct admission admission;
	bool one_namespace; /* a saved copy whose pods may be those of one namespace only */
};

/* The members that are read of each kind, in one table, since a saved list mixes the kinds. */
extern const struct json_field census_fields[];

/* In any order. All return 0 or -errno, and name the object in `error`. */
int census_add_node(struct census *census, json_t *json, struct error *error);
int census_add_pod(struct census *census, json_t *json, struct error *error);
int census_add_other(struct census *census, enum admission_list list, json_t *json,
		     struct error *error);

void census_forget_pods(struct census *census);

/* Drops the pods of nodes that no longer exist, and sorts. */
void census_finish(struct census *census);
void census_free(struct census *census); /* leaves it empty */

/* Puts "NAMESPACE/NAME: " of `object` before `cause`, in `error`. Returns -EBADMSG. */
int census_blame(const json_t *object, const char *cause, struct error *error);
