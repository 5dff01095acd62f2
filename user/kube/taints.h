/* Our taints among a Node's. One is ours only with our exact key and PreferNoSchedule. */
#pragma once

#include <jansson.h>

#include "model/node.h"
#include "policy/taint.h"

/* As a set of TAINT_BITs. */
unsigned taints_carried(const struct node *node, const char *prefix);

/*
 * A merge patch that leaves exactly `wanted` of ours. It has to replace the whole list, so it
 * repeats every other taint as it was, and the server refuses it if `node` is out of date.
 * Returns NULL if one of those cannot be repeated.
 */
json_t *taints_patch(const struct node *node, const char *prefix, unsigned wanted);
