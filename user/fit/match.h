/* Selectors against labels, of which some may not be known. */
#pragma once

#include "fit/admission_model.h"
#include "model/node.h"

/* In this order, so that MIN is "and" and MAX is "or". */
enum match {
	MATCH_NO,
	MATCH_MAYBE,
	MATCH_YES,
};

/* NULL if the node has no such label. */
const char *node_label(const struct node *node, const char *key);

/* `value` is NULL for a missing label. */
bool match_requirement(const struct requirement *requirement, const char *value);

/* Maybe, if it turns on a label that the pod's controller will set. */
enum match match_pod(const struct selector *selector, const struct incoming_pod *pod);

/* `known` is NULL for a namespace that was not read. Then only the label with its name is sure. */
enum match match_namespace(const struct selector *selector, const char *name,
			   const struct namespace_info *known);
