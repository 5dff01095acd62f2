#include "fit/workload_kinds.h"

/* clang-format off */
#define TEMPLATE   "spec", "template", "spec"
#define JOB_LABELS "controller-uid", "batch.kubernetes.io/controller-uid", "job-name", \
	"batch.kubernetes.io/job-name", "batch.kubernetes.io/job-completion-index"

const struct workload_kind workload_kinds[] = {
	{ "Pod", .path = { "spec" } },
	{ "CronJob", { "spec", "jobTemplate", TEMPLATE }, "batch", { "cronjobs", "jobs" },
	  { JOB_LABELS } },
	{ "DaemonSet", { TEMPLATE }, "apps", { "daemonsets" },
	  { "controller-revision-hash", "pod-template-generation" } },
	{ "Deployment", { TEMPLATE }, "apps", { "deployments", "replicasets" },
	  { "pod-template-hash" } },
	{ "Job", { TEMPLATE }, "batch", { "jobs" }, { JOB_LABELS } },
	{ "PodTemplate", { "template", "spec" }, "", .resources = { "podtemplates" } },
	{ "ReplicaSet", { TEMPLATE }, "apps", .resources = { "replicasets" } },
	{ "ReplicationController", { TEMPLATE }, "", .resources = { "replicationcontrollers" } },
	{ "StatefulSet", { TEMPLATE }, "apps", { "statefulsets" },
	  { "controller-revision-hash", "apps.kubernetes.io/pod-index",
	    "statefulset.kubernetes.io/pod-name" } },
	/* One such as an Argo Rollout often keeps a template where a Deployment does. */
	{ .path = { TEMPLATE } },
};
/* clang-format on */
