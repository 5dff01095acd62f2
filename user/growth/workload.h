/* Which pods are replicas of each other, as far as a Pod object tells. */
#pragma once

#include "model/pod.h"

/* It points into the pod. */
struct workload {
	const char *kind; /* NULL for a pod that stands alone */
	const char *name; /* not terminated */
	size_t name_length;
};

/* Its Deployment or CronJob, else its controller. */
struct workload workload_of(const struct pod *pod);

/* For labels, in which a pod that stands alone is its own workload. The caller frees the name. */
const char *workload_kind(const struct pod *pod);
char *workload_name(const struct pod *pod);

/* The same for all replicas; 0 for a pod that stands alone. */
uint64_t workload_key(const struct pod *pod);

/* Differs between the pods of a workload if its template has changed, or an image. */
uint64_t workload_version(const struct pod *pod);

/* The same for the pods of one controller, and for no pod of another namespace; 0 without one. */
uint64_t controller_key(const struct pod *pod);
