/* What the settings say about one pod: whether it may be evicted at all, and its limits. */
#pragma once

#include "base/error.h"
#include "policy/eviction_config.h"

/* What protects the holder, a pod; or OBSTACLE_NONE. */
enum obstacle pod_protection(const struct eviction_config *config, const struct holder *holder);

bool pod_is_of_daemonset(const struct pod *pod);

/* Its annotation for the resource as written, or NULL. */
const char *pod_limit_text(const struct pod *pod, enum fs_resource resource);

/* The lower of the node's limit and the pod's annotation, if that is well formed; 0 for none. */
uint64_t pod_limit(const struct eviction_config *config, const struct pod *pod,
		   enum fs_resource resource);

/* A quantity above zero, such as "100k" or "1.5Gi", as the annotations and the flags have it. */
int limit_parse(const char *text, enum fs_resource resource, uint64_t *out, struct error *error);
