/* What the settings say about one pod: whether it may be evicted at all, and its inode limit. */
#pragma once

#include "base/error.h"
#include "policy/eviction_config.h"

/* What protects the holder, a pod; or OBSTACLE_NONE. */
enum obstacle pod_protection(const struct eviction_config *config, const struct holder *holder);

/* The lower of the node's limit and the pod's annotation, if that is well formed; 0 for none. */
uint64_t pod_inode_limit(const struct eviction_config *config, const struct pod *pod);

/* A quantity above zero, such as "100k", as the annotation and the flags have it. */
int inode_limit_parse(const char *text, uint64_t *out, struct error *error);
