/* Reads the objects that make up a struct admission. */
#pragma once

#include "fit/admission_model.h"
#include "kube/reader.h"

/* Annotations of a Namespace, for PodNodeSelector, PodTolerationRestriction and OpenShift. */
#define NODE_SELECTOR_ANNOTATION      "scheduler.alpha.kubernetes.io/node-selector"
#define TOLERATIONS_ANNOTATION	      "scheduler.alpha.kubernetes.io/defaultTolerations"
#define OPENSHIFT_SELECTOR_ANNOTATION "openshift.io/node-selector"

struct admission_source {
	const char *kind;
	const char *path; /* of the list, on the API server */
	void (*read)(struct reader *reader, const json_t *json, struct admission *admission);
};

extern const struct admission_source admission_sources[ADMISSION_LISTS];

/* Whether the metadata of a Namespace has one of those annotations. */
bool namespace_steers(struct reader *reader, const json_t *metadata);

void admission_free(struct admission *admission);
