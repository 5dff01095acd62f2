/* What the settings say about one pod: whether it may be evicted at all, and its limits. */
#pragma once

#include "base/error.h"
#include "policy/eviction_config.h"

/* What protects the holder, a pod; or OBSTACLE_NONE. */
enum obstacle pod_protection(const struct eviction_config *config, const struct holder *holder);

/* If not, it is only observed. */
bool pod_is_enforced(const struct eviction_config *config, const struct pod *pod);

/* Whether --enforce-namespaces is an empty list. */
bool enforces_nowhere(const struct eviction_config *config);
#define ENFORCED_NOWHERE                                                                           \
	"--enforce-namespaces is empty, so every pod is only observed; name some, or write '*' for all"

bool pod_is_of_daemonset(const struct pod *pod);

const char *limit_annotation(enum fs_resource resource);

/* Its annotation for the resource as written, or NULL. */
const char *pod_limit_text(const struct pod *pod, enum fs_resource resource);

struct limit {
	uint64_t amount; /* 0: none */
	enum limit_source source;
	uint64_t without_namespace;
};

/* The lowest of the flag, the Namespace's annotation and the pod's, as far as they are valid. */
struct limit pod_limit(const struct eviction_config *config, const struct holder *holder,
		       enum fs_resource resource);

/* "--pod-inode-limit", "its Namespace", "its own annotation" */
const char *limit_source_phrase(enum limit_source source, enum fs_resource resource);

/* A quantity above zero, such as "100k" or "1.5Gi", as the annotations and the flags have it. */
int limit_parse(const char *text, enum fs_resource resource, uint64_t *out, struct error *error);
