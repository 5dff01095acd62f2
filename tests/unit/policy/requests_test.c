/* The formula, reached as the agent reaches it: through a Pod object. */
#include "check.h"

#include "base/cleanup.h"
#include "kube/decode.h"
#include "policy/resource_math.h"
#include "unit/kube/objects.h"

#define NAMED(name, cpu) "{name: " name ", " ASKS("cpu: " cpu) "}"
#define STATUS(name, actual, allocated)                                                            \
	"{name: " name ", allocatedResources: {cpu: " allocated "}, " ASKS("cpu: " actual) "}"
#define PENDING(reason) "{type: PodResizePending, reason: " reason "}"

/* clang-format off */
static const struct request_case {
	const char *name, *spec, *status, *want;
} cases[] = {
	{ "nothing", "containers: [{}]", "", "" },
	{ "apps add up",
	  "containers: [" APP("cpu: 100m, memory: 1Gi") ", " APP("cpu: 200m") "]", "",
	  "cpu=300m memory=1Gi" },
	{ "an init container can be the peak, name by name",
	  "containers: [" APP("cpu: 100m, memory: 2Gi") ", " APP("cpu: 200m") "],"
	  "initContainers: [" APP("cpu: 500m, memory: 1Gi") "]", "",
	  "cpu=500m memory=2Gi" },
	{ "a sidecar runs beside later init containers",
	  "containers: [" APP("cpu: 1") "], initContainers: [" SIDECAR("cpu: 1") ", " APP("cpu: 3") "]",
	  "", "cpu=4" },
	{ "but not beside earlier ones",
	  "containers: [" APP("cpu: 1") "], initContainers: [" APP("cpu: 3") ", " SIDECAR("cpu: 1") "]",
	  "", "cpu=3" },
	{ "a sidecar adds to the apps",
	  "containers: [" APP("cpu: 2") "], initContainers: [" SIDECAR("cpu: 1") "]", "", "cpu=3" },
	{ "GPUs follow the same rule",
	  "containers: [" APP("x.io/gpu: 1") "],"
	  "initContainers: [" SIDECAR("x.io/gpu: 1") ", " APP("x.io/gpu: 2") "]", "",
	  "x.io/gpu=3" },
	{ "ephemeral containers do not count",
	  "containers: [{}], ephemeralContainers: [" APP("cpu: 1") "]", "", "" },
	{ "pod-level requests replace, and overhead adds",
	  "containers: [" APP("cpu: 1") "], overhead: {cpu: 250m}, " ASKS("cpu: 4"), "",
	  "cpu=4250m" },
	{ "pod-level requests alone",
	  "containers: [{}], " ASKS("cpu: 4, memory: 8Gi"), "", "cpu=4 memory=8Gi" },
	{ "pod-level zero replaces too, but only for its names",
	  "containers: [" APP("cpu: 1, x.io/gpu: 1") "], " ASKS("cpu: 0, x.io/gpu: 5"), "",
	  "cpu=0 x.io/gpu=1" },
	{ "overhead alone", "containers: [{}], overhead: {cpu: 250m}", "", "cpu=250m" },
	{ "bytes are rounded after the sum",
	  "containers: [" APP("memory: 500m") ", " APP("memory: 1500m") "]", "", "memory=2" },
	{ "sums saturate",
	  "containers: [" APP("memory: 7Ei") ", " APP("memory: 7Ei") "]", "",
	  "memory=9223372036854775807" },
	{ "a shrinking container still holds what it had",
	  "containers: [" NAMED("a", "1") "]", "containerStatuses: [" STATUS("a", "3", "1") "]",
	  "cpu=3" },
	{ "what was granted counts",
	  "containers: [" NAMED("a", "1") "]", "containerStatuses: [" STATUS("a", "1", "2") "]",
	  "cpu=2" },
	{ "an infeasible resize does not count",
	  "containers: [" NAMED("a", "8") "]",
	  "containerStatuses: [" STATUS("a", "1", "1") "], conditions: [" PENDING("Infeasible") "]",
	  "cpu=1" },
	{ "a deferred one does, and the first condition decides",
	  "containers: [" NAMED("a", "8") "]",
	  "containerStatuses: [" STATUS("a", "1", "1") "],"
	  "conditions: [" PENDING("Deferred") ", " PENDING("Infeasible") "]",
	  "cpu=8" },
	{ "a grant without status.resources is ignored",
	  "containers: [" NAMED("a", "1") "]",
	  "containerStatuses: [{name: a, allocatedResources: {cpu: 5}, resources: null}]", "cpu=1" },
	{ "empty status.resources is enough",
	  "containers: [" NAMED("a", "1") "]",
	  "containerStatuses: [{name: a, allocatedResources: {cpu: 5}, resources: {}}]", "cpu=5" },
	{ "two containers that swap sizes hold both peaks",
	  "containers: [" NAMED("a", "1") ", " NAMED("b", "3") "]",
	  "containerStatuses: [" STATUS("b", "1", "1") ", " STATUS("a", "3", "3") "]", "cpu=6" },
	{ "a pod that shrinks as a whole still holds what it had",
	  "containers: [{}], overhead: {cpu: 1}, " ASKS("cpu: 1, memory: 2Gi"),
	  ASKS("cpu: 3, memory: 1Gi, x.io/gpu: 1") ", allocatedResources: {cpu: 2}", "cpu=4 memory=2Gi" },
	{ "or what it was granted, but not what is infeasible", "containers: [{}], " ASKS("cpu: 8"),
	  ASKS("cpu: 1") ", allocatedResources: {cpu: 2}, conditions: [" PENDING("Infeasible") "]", "cpu=2" },
	{ "a pod's grant without status.resources is ignored", "containers: [{}], " ASKS("cpu: 1"),
	  "allocatedResources: {cpu: 5}", "cpu=1" },
	{ "so is the status of a pod that asks nothing as a whole", "containers: [" APP("cpu: 1") "]",
	  ASKS("cpu: 3"), "cpu=1" },
	{ "a sidecar's status counts and an init container's does not",
	  "containers: [{}], initContainers: [" NAMED("i", "1") ", {name: s, restartPolicy: Always}]",
	  "initContainerStatuses: [" STATUS("i", "9", "9") ", " STATUS("s", "2", "2") "]", "cpu=2" },
};
/* clang-format on */

static void check_case(void **state)
{
	const struct request_case *row = *state;
	json_auto_t *json = object_from_yaml(
		"{metadata: {name: p, namespace: n, uid: u}, spec: {%s}, status: {%s}}", row->spec,
		row->status);
	AUTO(pod_free) struct pod pod = { 0 };
	struct error error;

	assert_int_equal(pod_from_json(json, &pod, &error), 0);
	assert_resources(&pod.requests, row->want);
}

static void totals_add_and_saturate(void **state)
{
	AUTO(resources_free) struct resources a = { 0 };
	AUTO(resources_free) struct resources b = { 0 };

	(void)state;
	resources_set(&a, "memory", 2000000000);
	resources_set(&a, "cpu", 500);
	resources_set(&b, "cpu", 1500);
	resources_set(&b, "hugepages-2Mi", 4 << 20);
	resources_add(&a, &b);
	assert_resources(&a, "cpu=2 hugepages-2Mi=4Mi memory=2G");
	resources_set(&b, "memory", INT64_MAX - 1);
	resources_add(&a, &b);
	assert_int_equal(resources_get(&a, "memory"), INT64_MAX);
	assert_null(resources_find(&a, "pods"));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(totals_add_and_saturate) };

	return RUN_TABLE(cases, check_case) | cmocka_run_group_tests(tests, NULL, NULL);
}
