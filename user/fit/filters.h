/* Whether a pod can land on a node, by the filters of kube-scheduler that need only that node. */
#pragma once

#include "fit/cluster.h"

/* Each reason is a rule, such as "insufficient cpu", and may go on with ": " and the figures. */
struct fit_reasons {
	struct arena arena;
	char **items;
	size_t count;
	bool unresolvable;    /* one of them would hold on the empty node too */
	struct strings notes; /* what qualifies the answer, from diagnosis_judge() */
};

#define FIT_REFUSE(reasons, ...)                                                                   \
	(*ARENA_APPEND(&(reasons)->arena, (reasons)->items, (reasons)->count) =                    \
		 arena_printf(&(reasons)->arena, __VA_ARGS__))

/* Every reason against the node. None means that the pod fits. */
struct fit_reasons fit_check(const struct incoming_pod *pod, const struct node_info *info);
void fit_reasons_free(struct fit_reasons *reasons);

/* NULL if the node has no such label. */
const char *node_label(const struct node *node, const char *key);

bool fit_tolerates(const struct incoming_pod *pod, const struct taint *taint);

/* Whether a DaemonSet's controller leaves its pod on the node. True if it cannot be read. */
bool daemonset_selects_node(const json_t *daemonset, const struct node *node);
