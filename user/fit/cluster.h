/*
 * Every node of a cluster, with what its pods have taken. A pod is added to its node's totals and
 * forgotten, but for its required anti-affinity, so memory follows the number of nodes.
 */
#pragma once

#include <uthash.h>

#include "base/json_split.h"
#include "fit/admission.h"
#include "model/node.h"

/* The lists that a cluster is read from. A user must be allowed the first two. */
enum cluster_list {
	LIST_NODES,
	LIST_PODS,
	LIST_NAMESPACES,
	LIST_LIMIT_RANGES,
	LIST_WEBHOOKS,
	LIST_PRIORITY_CLASSES,
	LIST_DEVICE_CLASSES,
	CLUSTER_LISTS,
};

struct cluster_source {
	const char *kind;
	const char *group_path, *resource; /* its list is at GROUP_PATH/RESOURCE */
	void (*add)(struct admission *admission, struct reader *reader, const json_t *json);
};

extern const struct cluster_source cluster_sources[CLUSTER_LISTS];

/* The members that are read of each kind, in one table, since a saved list mixes the kinds. */
extern const struct json_field cluster_fields[];

struct anti_affinity {
	const struct pod_term *term; /* not owned: replicas share it */
	char *pod;		     /* "NAMESPACE/NAME" */
};

/* What a node's bound, unfinished pods have taken. */
struct occupancy {
	struct resources requests;
	struct host_ports ports;
	int64_t pods;
	struct anti_affinity *anti_affinities;
	size_t anti_affinity_count;
	int64_t lowest_priority;
	bool resizing;	/* a pod of several containers is in the middle of a resize */
	bool nominated; /* a pending pod has preempted others here, and waits for their room */
};

struct node_info {
	char *name;
	struct node node; /* zeroed until its Node has been seen */
	struct occupancy occupancy;
	UT_hash_handle hh;
};

/* Start from { 0 }. */
struct cluster {
	struct node_info *nodes; /* after cluster_finish(): by name along hh.next */
	size_t node_count;
	size_t pod_count;	   /* bound and unfinished */
	struct arena arena;	   /* owns all but the Node objects and the sums of requests */
	size_t bytes;		   /* about what those two take */
	struct shared_term *terms; /* each distinct term of anti-affinity, once */
	struct admission admission;
	bool read[CLUSTER_LISTS];
	bool one_namespace;	 /* a saved copy whose pods may be those of one namespace only */
	char *context_namespace; /* from the kubeconfig, or NULL */
};

/* One object of a list, in any order. Returns 0, or -errno with the object named in `error`. */
int cluster_add(struct cluster *cluster, enum cluster_list list, json_t *json, struct error *error);
void cluster_forget_pods(struct cluster *cluster);

/* Drops the pods of nodes that no longer exist, and sorts. */
void cluster_finish(struct cluster *cluster);
void cluster_free(struct cluster *cluster); /* leaves it empty */

/* Puts "NAMESPACE/NAME: " of `object` before `cause`, in `error`. Returns -EBADMSG. */
int cluster_refuse(const json_t *object, const char *cause, struct error *error);
