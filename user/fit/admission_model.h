/* The objects of a cluster, beside nodes and pods, that can change where a new pod lands. */
#pragma once

#include "fit/placement.h"

enum admission_list {
	LIST_NAMESPACES,
	LIST_LIMIT_RANGES,
	LIST_WEBHOOKS,
	LIST_PRIORITY_CLASSES,
	LIST_DEVICE_CLASSES,
	ADMISSION_LISTS,
};

#define UNCHECKED_STEERING "the namespace's node selector or tolerations"

struct namespace_info {
	char *name;
	struct label *labels;
	size_t label_count;
	bool steers; /* its annotations give its pods a node selector or tolerations */
};

/* A mutating webhook that is called for a new pod, or for a workload that makes pods. */
struct webhook {
	char *name;
	struct selector namespaces, pods;
	bool sees_pods;
	const char **workloads; /* their kinds, which are static */
	size_t workload_count;
};

/* Start from { 0 }. */
struct admission {
	bool read[ADMISSION_LISTS];
	struct namespace_info *namespaces;
	size_t namespace_count;
	char **limited; /* namespaces with a LimitRange for containers */
	size_t limited_count;
	struct webhook *webhooks;
	size_t webhook_count;
	int64_t default_priority;
	char **device_resources; /* extended resources that a DeviceClass supplies */
	size_t device_resource_count;
};
