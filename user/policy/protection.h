/* What the settings say about one pod: whether it may be evicted at all, and its limits. */
#pragma once

#include "base/error.h"
#include "policy/eviction_config.h"

/* What protects the holder, a pod; or OBSTACLE_NONE. */
enum obstacle pod_protection(const struct eviction_config *config, const struct holder *holder);

/* Whether it has --protect-label, whatever else protects it. `pod` may be NULL. */
bool pod_grows_on_purpose(const struct eviction_config *config, const struct pod *pod);

/* Whether a listed pod may be evicted for what it writes elsewhere. */
bool eviction_stops_writer(const struct eviction_config *config, const struct holder *holder);

/* By --enforce-namespaces alone. A NULL pod is in no namespace that can be listed. */
bool namespace_is_enforced(const struct eviction_config *config, const struct pod *pod);

/* For eviction. If not, it is only observed. */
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

/* If so, no pod is evicted for this limit. */
static inline bool limit_is_quota(const struct snapshot *snapshot, enum fs_resource resource)
{
	return resource == FS_INODES && snapshot->contain == CONTAIN_READY;
}

/* What a pod is evicted for or, as a quota, refused at. */
struct limit limit_in_force(const struct eviction_config *config, const struct snapshot *snapshot,
			    const struct holder *holder, enum fs_resource resource);

/* "--pod-inode-limit", "its Namespace", "its own annotation" */
const char *limit_source_phrase(enum limit_source source, enum fs_resource resource);

/* A quantity above zero, such as "100k" or "1.5Gi", as the annotations and the flags have it. */
int limit_parse(const char *text, enum fs_resource resource, uint64_t *out, struct error *error);
