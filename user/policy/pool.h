/*
 * A pool is the nodes of one zone that are alike to a pod that selects its node. The fleet's cap
 * would let all but one of a pool be tainted, and a burst of its pods would then land on that one.
 * Pure.
 */
#pragma once

#include "model/node.h"

/* The most nodes of a pool that are counted. A larger one has only the fleet's cap. */
#define POOL_NODES_MAX 1000

/* The label selector for the pool of `node`. `label` may name the key to go by. The caller frees
 * it. */
char *pool_selector(const struct node *node, const char *label);

/* How many of a pool's nodes may carry the load taints, or 0 if the fleet's cap is enough. */
uint64_t pool_cap(uint64_t pool_nodes, uint64_t fleet_nodes, uint64_t fleet_cap);

/* Whether a count of the pool that is `age_ms` old is to be made again. */
bool pool_count_is_stale(uint64_t pool_nodes, bool fleet_changed, uint64_t age_ms);
