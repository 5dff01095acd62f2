#include "check.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "fit/cluster.h"
#include "fit/filters.h"
#include "unit/kube/objects.h"

#define IDLE		  "containers: [{}], "
#define WANTS(list)	  "containers: [" APP(list) "]"
#define TOLERATES(fields) IDLE "tolerations: [{" fields "}]"
#define TAINT(effect)	  "taints: [{key: level, value: '5', effect: " effect "}]"
#define LEVEL_5		  "untolerated taint: level=5:NoSchedule"
#define PORT(fields)	  "containers: [{ports: [{" fields "}]}]"
#define TERMS(terms)                                                                               \
	IDLE "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "          \
	     "{nodeSelectorTerms: [" terms "]}}}"
#define TERM(key, how, values)                                                                     \
	"{matchExpressions: [{key: " key ", operator: " how ", values: [" values "]}]}"

/* The node, n1, has 2 CPUs, 4Gi, room for 2 pods, and the labels zone=a and cores=8. */
/* clang-format off */
static const struct fit_case {
	const char *name;
	const char *pod;
	const char *want; /* the reasons; NULL if it fits */
	const char *node, *ready, *bound, *phase, *kind;
	int copies; /* of the bound pod, beyond the first */
} cases[] = {
	{ "a full node", WANTS("cpu: 100m"), "insufficient cpu: needs 100m, has 0 free of 2000m",
	  .bound = WANTS("cpu: 2") },
	{ "an exact fit", WANTS("cpu: 500m, memory: 4Gi"), .bound = WANTS("cpu: 1500m") },
	{ "one byte too many", WANTS("memory: 4294967297"),
	  .want = "insufficient memory: needs 4294967297, has 4294967296 free of 4294967296" },
	{ "what is free is rounded down, in the unit of the request", WANTS("memory: 4Gi"),
	  "insufficient memory: needs 4Gi, has 3.999Gi free of 4Gi", .bound = WANTS("memory: 1") },
	{ "a decimal unit", WANTS("memory: 5G"), "insufficient memory: needs 5G, has 4.2G free of 4.294G",
	  .bound = WANTS("memory: 94967296") },
	{ "whole cores", WANTS("cpu: 2"), "insufficient cpu: needs 2, has 1.25 free of 2",
	  .bound = WANTS("cpu: 750m") },
	{ "zero fits an overfull node", WANTS("cpu: 0"), .bound = WANTS("cpu: 3") },
	{ "a resource that the node lacks", WANTS("x.io/gpu: 1"),
	  .want = "insufficient x.io/gpu: needs 1, has 0 free of 0" },
	{ "finished pods hold nothing", WANTS("cpu: 2"), .bound = WANTS("cpu: 2"),
	  .phase = "Failed", .copies = 5 },
	{ "the pod count", IDLE, "too many pods: has 2 of 2", .bound = IDLE, .copies = 1 },

	{ "a cordon is named once", IDLE, "cordoned",
	  .node = "unschedulable: true, taints: [{key: " TAINT_UNSCHEDULABLE ", effect: NoSchedule}]" },
	{ "a DaemonSet passes a cordon", IDLE, .node = "unschedulable: true", .kind = "DaemonSet" },
	{ "not ready, before any taint says so", IDLE, "not ready", .ready = "False" },
	{ "unreachable is another taint", TOLERATES("key: " TAINT_NOT_READY ", operator: Exists"),
	  "not ready", .ready = "Unknown" },
	{ "a pod may tolerate both", TOLERATES("operator: Exists"), .ready = "Unknown",
	  .node = "unschedulable: true" },
	{ "admission adds two tolerations", IDLE,
	  .node = "taints: [{key: " TAINT_NOT_READY ", effect: NoExecute}]" },

	{ "NoSchedule", IDLE, LEVEL_5, .node = TAINT("NoSchedule") },
	{ "NoExecute", IDLE, "untolerated taint: level=5:NoExecute", .node = TAINT("NoExecute") },
	{ "a soft taint never filters", IDLE, .node = TAINT("PreferNoSchedule") },
	{ "Equal is the default", TOLERATES("key: level, value: '5'"), .node = TAINT("NoSchedule") },
	{ "another value", TOLERATES("key: level, value: '6'"), LEVEL_5, .node = TAINT("NoSchedule") },
	{ "another effect", TOLERATES("operator: Exists, effect: NoExecute"), LEVEL_5,
	  .node = TAINT("NoSchedule") },
	{ "Gt tolerates nothing", TOLERATES("key: level, operator: Gt, value: '3'"), LEVEL_5,
	  .node = TAINT("NoSchedule") },
	{ "Lt tolerates nothing", TOLERATES("key: level, operator: Lt, value: '5'"), LEVEL_5,
	  .node = TAINT("NoSchedule") },

	{ "nodeName skips NoSchedule", IDLE "nodeName: n1", .node = TAINT("NoSchedule") },
	{ "nodeName excludes the others", IDLE "nodeName: n2", .want = "node name: needs n2" },
	{ "a selector", IDLE "nodeSelector: {zone: b, cores: '8', ssd: ''}",
	  .want = "node selector: needs zone=b, has a; node selector: needs ssd=, has no such label" },
	{ "one term is enough", TERMS(TERM("zone", "In", "b") ", " TERM("cores", "Gt", "'7'")),
	  .want = NULL },
	{ "no term matches", TERMS(TERM("zone", "NotIn", "a, b") ", " TERM("cores", "Lt", "'8'")),
	  .want = "node affinity: needs zone NotIn a,b or cores Lt 8" },
	{ "NotIn matches a missing label", TERMS(TERM("ssd", "NotIn", "x")), .want = NULL },
	{ "Lt needs an integer", TERMS(TERM("zone", "Lt", "'9'")),
	  .want = "node affinity: needs zone Lt 9" },
	{ "an empty term", TERMS("{}"),
	  .want = "node affinity: needs an empty term, which matches no node" },
	{ "matchFields", TERMS("{matchFields: [{key: metadata.name, operator: NotIn, values: [n1]}]}"),
	  .want = "node affinity: needs metadata.name NotIn n1" },

	{ "a host port", PORT("hostPort: 80"), "host port in use: 80/TCP",
	  .bound = PORT("hostPort: 80, protocol: TCP, hostIP: 10.0.0.1") },
	{ "another protocol", PORT("hostPort: 80, protocol: UDP"), .bound = PORT("hostPort: 80") },
	{ "another address", PORT("hostPort: 80, hostIP: 10.0.0.2"),
	  .bound = PORT("hostPort: 80, hostIP: 10.0.0.1") },
	{ "the host's network", "hostNetwork: true, " PORT("containerPort: 80"),
	  "host port in use: 80/TCP", .bound = PORT("hostPort: 80") },
	{ "a sidecar holds its port", PORT("hostPort: 80"), "host port in use: 80/TCP",
	  .bound = IDLE "initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}]}]" },
	{ "an init container does not", PORT("hostPort: 80"),
	  .bound = IDLE "initContainers: [{ports: [{hostPort: 80}]}]" },

	{ "every reason is given", WANTS("cpu: 3") ", nodeSelector: {zone: b}",
	  "cordoned; " LEVEL_5 "; node selector: needs zone=b, has a; "
	  "insufficient cpu: needs 3, has 2 free of 2",
	  .node = "unschedulable: true, " TAINT("NoSchedule") },
};
/* clang-format on */

static void build_node(const struct fit_case *row, struct cluster *cluster)
{
	json_auto_t *node = object_from_yaml(
		"{metadata: {name: n1, labels: {zone: a, cores: '8'}}, spec: {%s}, status: {conditions: "
		"[{type: Ready, status: '%s'}], allocatable: {cpu: 2, memory: 4Gi, pods: 2}}}",
		row->node ?: "", row->ready ?: "True");
	json_auto_t *pod = object_from_yaml("{spec: {nodeName: n1, %s}, status: {phase: %s}}",
					    row->bound ?: "", row->phase ?: "Running");
	struct error error;

	assert_int_equal(cluster_add(cluster, LIST_NODES, node, &error), 0);
	for (int i = 0; row->bound && i <= row->copies; i++)
		assert_int_equal(cluster_add(cluster, LIST_PODS, pod, &error), 0);
}

static void check_case(void **state)
{
	const struct fit_case *row = *state;
	AUTO(cluster_free) struct cluster cluster = { 0 };
	AUTO(manifest_free) struct manifest manifest = { 0 };
	AUTO(fit_reasons_free) struct fit_reasons reasons = { 0 };
	AUTO(buffer_free) struct buffer got = { 0 };
	AUTO(free_memory) char *text = NULL;
	struct error error;

	text = xasprintf("{kind: %s, spec: {template: {spec: {%s}}}}", row->kind ?: "Job",
			 row->pod);
	if (manifest_from_text(text, &manifest, &error) < 0)
		fail_msg("%s", error.text);
	build_node(row, &cluster);
	reasons = fit_check(manifest.pods, cluster.nodes);
	for (size_t i = 0; i < reasons.count; i++)
		buffer_printf(&got, "%s%s", i ? "; " : "", reasons.items[i]);
	assert_string_equal(buffer_text(&got), row->want ?: "");
}

int main(void)
{
	return RUN_TABLE(cases, check_case);
}
