/* The objects of a cluster, beside nodes and pods, that can change where a new pod lands. */
#pragma once

#include "fit/incoming_pod.h"

/* Annotations of a Namespace, for PodNodeSelector, PodTolerationRestriction and OpenShift. */
#define NODE_SELECTOR_ANNOTATION      "scheduler.alpha.kubernetes.io/node-selector"
#define TOLERATIONS_ANNOTATION	      "scheduler.alpha.kubernetes.io/defaultTolerations"
#define OPENSHIFT_SELECTOR_ANNOTATION "openshift.io/node-selector"

#define UNCHECKED_ANNOTATIONS "the namespace's node selector or tolerations"

struct namespace_info {
	char *name;
	struct label *labels;
	size_t label_count;
	bool sets_placement; /* it has one of those annotations */
};

/* A mutating webhook that is called for a new pod, or for a workload that makes pods. */
struct webhook {
	char *name;
	struct selector namespaces, pods;
	bool sees_pods;
	unsigned sees_kinds; /* a bit for each of workload_kinds */
};

/* Start from { 0 }. What it holds is in the readers' arena. */
struct admission {
	struct namespace_info *namespaces;
	size_t namespace_count;
	struct strings limited; /* namespaces with a LimitRange for containers */
	struct webhook *webhooks;
	size_t webhook_count;
	int64_t default_priority;
	struct strings device_resources; /* extended resources that a DeviceClass supplies */
};

/* Each takes in one object of its kind. */
void admission_add_namespace(struct admission *admission, struct reader *reader,
			     const json_t *json);
void admission_add_limit_range(struct admission *admission, struct reader *reader,
			       const json_t *json);
void admission_add_webhooks(struct admission *admission, struct reader *reader, const json_t *json);
void admission_add_priority_class(struct admission *admission, struct reader *reader,
				  const json_t *json);
void admission_add_device_class(struct admission *admission, struct reader *reader,
				const json_t *json);

/* Whether the metadata of a Namespace has one of the annotations above. */
bool namespace_sets_placement(struct reader *reader, const json_t *metadata);

/* Whatever its namespace, which is for the caller to match. */
bool webhook_may_see(const struct webhook *webhook, const struct incoming_pod *pod);
