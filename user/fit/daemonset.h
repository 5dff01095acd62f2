/* What a DaemonSet's controller does with the pod that it has on a node. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "model/node.h"

/* Whether the pod stays. True also if the DaemonSet cannot be read. */
bool daemonset_selects_node(const json_t *daemonset, const struct node *node);
