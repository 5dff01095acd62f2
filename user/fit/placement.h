/* What decides where a pod can land. Strings are owned and never NULL: a missing one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/pod.h"
#include "model/resources.h"

/* Taints that the control plane derives from a node's state. */
#define TAINT_NOT_READY	    "node.kubernetes.io/not-ready"
#define TAINT_UNREACHABLE   "node.kubernetes.io/unreachable"
#define TAINT_UNSCHEDULABLE "node.kubernetes.io/unschedulable"

struct toleration {
	char *key;
	char *operator;
	char *value;
	char *effect;
};

struct requirement {
	bool on_name; /* matchFields: tests the node's name, not a label */
	char *key;
	char *operator;
	char **values;
	size_t value_count;
};

/* Matches what meets all its requirements. With none, it matches any labels but no node. */
struct selector {
	struct requirement *requirements;
	size_t count;
};

/* A term of a pod's required anti-affinity. */
struct pod_term {
	struct selector pods;
	char **namespaces; /* the pod's own, if the term names none and has no selector for them */
	size_t namespace_count;
	bool has_namespace_selector;
	struct selector namespace_selector;
	char *topology_key;
};

struct host_port {
	char *ip; /* empty for all addresses */
	char *protocol;
	int64_t number;
};

struct host_ports {
	struct host_port *items;
	size_t count;
};

/* A pod to be placed, as the API server would store it. */
struct incoming_pod {
	char *title;	  /* "Deployment/web" */
	const char *kind; /* static; empty for a custom resource */
	char *namespace;
	bool namespace_relabeled; /* the manifest may change its labels */
	struct label *labels;
	size_t label_count;
	const char *const *added_labels; /* keys that its controller sets; static, ends with NULL */
	char *node_name;
	char *os;
	bool daemon; /* made for one node each, so the scheduler has no choice */
	bool has_priority_class;
	struct resources requests;
	struct host_ports ports;
	struct toleration *tolerations;
	size_t toleration_count;
	struct label *selector;
	size_t selector_count;
	struct selector *terms; /* required node affinity: if there are any, one must match */
	size_t term_count;
	char **unchecked; /* its other constraints, by field name */
	size_t unchecked_count;
};

/* What a node's bound, unfinished pods have taken. */
struct occupancy {
	struct resources requests;
	struct host_ports ports;
	int64_t pods;
	struct anti_affinity {
		const struct pod_term *term; /* not owned: replicas share it */
		char *pod;		     /* "NAMESPACE/NAME" */
	} * anti_affinities;
	size_t anti_affinity_count;
	int64_t lowest_priority;
	bool resizing;	/* a pod of several containers is in the middle of a resize */
	bool nominated; /* a pending pod has preempted others here, and waits for their room */
};
