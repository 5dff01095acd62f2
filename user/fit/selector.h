/* Node selector terms and label selectors. They are read into the reader's arena. */
#pragma once

#include "kube/reader.h"

#define REQUIRED_TERMS "requiredDuringSchedulingIgnoredDuringExecution"

struct requirement {
	bool on_name; /* matchFields: tests the node's name, not a label */
	char *key;
	char *op;
	struct strings values;
};

/* Matches what meets all its requirements. With none, it matches any labels but no node. */
struct selector {
	struct requirement *requirements;
	size_t count;
};

/* A term of a pod's required anti-affinity. */
struct pod_term {
	struct selector pods;
	struct strings
		namespaces; /* the pod's own, if the term names none and has no selector for them */
	bool has_namespace_selector;
	struct selector namespace_selector;
	char *topology_key;
};

/* For labels of which some are not known. In this order, so that MIN is "and" and MAX is "or". */
enum match {
	MATCH_NO,
	MATCH_MAYBE,
	MATCH_YES,
};

/* Adds the matchExpressions of `json`, or with `on_name` its matchFields. */
void selector_read_requirements(struct reader *reader, const json_t *json, bool on_name,
				struct selector *selector);

/* The label selector at `key`: matchLabels and matchExpressions. A missing one is empty. */
struct selector selector_read(struct reader *reader, const json_t *parent, const char *key);

/* `namespace` is that of the pod which has the term. */
struct pod_term pod_term_read(struct reader *reader, const json_t *json, const char *namespace);

/* `value` is NULL for a missing label. */
bool requirement_matches(const struct requirement *requirement, const char *value);
