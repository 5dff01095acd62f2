/* What fit says beyond one node's own filters. The cluster is read as a saved copy is. */
#include "check.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "fit/diagnosis.h"
#include "fit/dump.h"
#include "unit/kube/objects.h"

#define BOUND(spec, status)                                                                        \
	"{kind: Pod, metadata: {name: db, namespace: ns}, spec: {" spec "}, status: {" status "}}"
#define SHUNS(term)                                                                                \
	BOUND("nodeName: a, affinity: {podAntiAffinity: "                                          \
	      "{requiredDuringSchedulingIgnoredDuringExecution: [{" term "}]}}",                   \
	      "")
#define WEB		"labelSelector: {matchLabels: {app: web}}, "
#define BY_ZONE		"topologyKey: zone"
#define TEAM		"namespaceSelector: {matchLabels: {team: x}}, "
#define NAMESPACE(more) ", {kind: Namespace, metadata: {name: other, " more "}}"
#define FULL(priority)                                                                             \
	BOUND("nodeName: a, priority: " priority ", containers: [" APP("cpu: 2") "]", "")
#define WANTS(list)	   "containers: [" APP(list) "]"
#define TAINT(key, effect) "{key: " key ", effect: " effect "}"
#define HOOK_ON(group, resource, more)                                                             \
	"{kind: MutatingWebhookConfiguration, webhooks: [{name: w.test, rules: [{operations: "     \
	"[CREATE], apiGroups: [" group "], resources: [" resource "]}], " more "}]}"
#define WEBHOOK(resource, more) HOOK_ON("''", resource, more)
#define OWN_NAMESPACE(more)	"{kind: Namespace, metadata: {name: other, " more "}}\n---\n"

/*
 * Each node has 2 CPUs. a and b are in one zone, c is in another and has a GPU, and d is in none.
 * The pod is of a Deployment with the label app=web, in the namespace ns.
 */
/* clang-format off */
static const struct diagnosis_case {
	const char *name;
	const char *objects;
	const char *want; /* y or n for each node, with ? if it has a note; then what is unchecked */
	const char *pod, *namespace, *taints, *kind;
	const char *last; /* the last reason or note of node a */
	const char *before; /* the manifest's other documents */
	bool assumed;
} cases[] = {
	{ "nothing in the way", "", .want = "yyyy" },
	{ "a zone is closed", SHUNS(WEB BY_ZONE), "nnyy",
	  .last = "anti-affinity of a bound pod: ns/db keeps it out of zone=1" },
	{ "a key that the bound pod's node lacks", SHUNS(WEB "topologyKey: rack"), .want = "yyyy" },
	{ "other labels", SHUNS("labelSelector: {matchLabels: {app: db}}, " BY_ZONE), .want = "yyyy" },
	{ "no selector matches none", SHUNS(BY_ZONE), .want = "yyyy" },
	{ "an empty one matches all", SHUNS("labelSelector: {}, " BY_ZONE), .want = "nnyy" },
	{ "nodeName skips it", SHUNS(WEB BY_ZONE), "ynnn", .pod = "containers: [{}], nodeName: a" },
	{ "another namespace", SHUNS(WEB BY_ZONE), "yyyy", .namespace = "other" },
	{ "which may be a guess", SHUNS(WEB BY_ZONE), "yyyy metadata.namespace", .namespace = "other",
	  .assumed = true },
	{ "named namespaces replace its own", SHUNS(WEB "namespaces: [other], " BY_ZONE), .want = "yyyy" },
	{ "all namespaces", SHUNS(WEB "namespaceSelector: {}, " BY_ZONE), "nnyy", .namespace = "other",
	  .assumed = true },
	{ "a namespace's labels", SHUNS(WEB TEAM BY_ZONE) NAMESPACE("labels: {team: x}"), "nnyy",
	  .namespace = "other" },
	{ "that do not match", SHUNS(WEB TEAM BY_ZONE) NAMESPACE("labels: {}"), "yyyy", .namespace = "other" },
	{ "that were not read", SHUNS(WEB TEAM BY_ZONE), .want = "y?y?yy anti-affinity of bound pods" },
	{ "its name is always known",
	  SHUNS(WEB "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ns}}, " BY_ZONE),
	  .want = "nnyy" },
	{ "a sure term beats an unsure one", SHUNS(WEB BY_ZONE) ", " SHUNS(WEB TEAM BY_ZONE), .want = "nnyy" },
	{ "a label that the controller sets",
	  SHUNS("labelSelector: {matchLabels: {app: web, pod-template-hash: x}}, " BY_ZONE),
	  .want = "y?y?yy anti-affinity of bound pods" },
	{ "that another controller would", SHUNS("labelSelector: {matchLabels: {job-name: x}}, " BY_ZONE),
	  .want = "yyyy" },

	{ "a device that no node has", "", "nnnn x.io/tpu from DRA", .pod = WANTS("x.io/tpu: 1") },
	{ "one that a node has", "", "nnyn", .pod = WANTS("x.io/gpu: 1") },
	{ "and a DeviceClass too", "{kind: DeviceClass, spec: {extendedResourceName: x.io/gpu}}",
	  "nnyn x.io/gpu from DRA", .pod = WANTS("x.io/gpu: 1") },
	{ "a taint in the device's name", "", "n?nyn tolerations that admission may add",
	  .pod = WANTS("x.io/gpu: 1"), .taints = TAINT("x.io/gpu", "NoSchedule") },
	{ "for a pod that wants none", "", "nyyy", .taints = TAINT("x.io/gpu", "NoSchedule") },
	{ "Gt", "", "nyyy tolerations with Gt or Lt", .taints = TAINT("k", "NoSchedule"),
	  .pod = "containers: [{}], tolerations: [{key: k, operator: Gt, value: '1'}]" },

	{ "a soft taint", "", "y?yyy", .taints = TAINT("hot", "PreferNoSchedule"),
	  .last = "the scheduler avoids it: soft taint hot" },
	{ "that is tolerated", "", "yyyy", .taints = TAINT("hot", "PreferNoSchedule"),
	  .pod = "containers: [{}], tolerations: [{key: hot}]" },
	{ "a DaemonSet has no choice", "", "yyyy", .taints = TAINT("hot", "PreferNoSchedule"),
	  .kind = "DaemonSet" },

	{ "equals are not preempted", FULL("0"), "nyyy", .pod = WANTS("cpu: 1") },
	{ "a placeholder is", FULL("-10"), "n?yyy preemption", .pod = WANTS("cpu: 1") },
	{ "unless the node is too small anyway", FULL("-10"), "nnnn", .pod = WANTS("cpu: 3") },
	{ "a default class", FULL("0") ", {kind: PriorityClass, globalDefault: true, value: 5}",
	  "n?yyy preemption", .pod = WANTS("cpu: 1") },
	{ "a nominated node", BOUND("", "nominatedNodeName: b"), .want = "yy?yy room held for a preempting pod" },
	{ "a resize", BOUND("nodeName: a, containers: [" APP("cpu: 2") ", {}]",
			    "conditions: [{type: PodResizeInProgress}]"),
	  "n?yyy a resize under way", .pod = WANTS("cpu: 1") },
	{ "a pod that shrinks as a whole", BOUND("nodeName: a, " ASKS("cpu: 1"), ASKS("cpu: 2")), "nyyy",
	  .pod = WANTS("cpu: 1") },
	{ "another system", "", "y?yyy the kubelet's admission", .pod = "containers: [{}], os: {name: windows}" },
	{ "a named node under pressure", "", "y?nnn the kubelet's admission",
	  .pod = "containers: [{}], nodeName: a", .taints = TAINT("node.kubernetes.io/disk-pressure", "NoSchedule") },

	{ "a LimitRange", "{kind: LimitRange, metadata: {namespace: ns}, spec: {limits: [{defaultRequest: {}}]}}",
	  .want = "yyyy LimitRange" },
	{ "one for volumes", "{kind: LimitRange, metadata: {namespace: ns}, spec: {limits: [{max: {}}]}}",
	  .want = "yyyy" },
	{ "a namespace that steers", "{kind: Namespace, metadata: {name: ns, annotations: {openshift.io/node-selector: a=b}}}",
	  .want = "yyyy the namespace's node selector or tolerations" },
	{ "a webhook", WEBHOOK("pods", TEAM), .want = "yyyy webhook w.test" },
	{ "for other namespaces", WEBHOOK("pods", TEAM) NAMESPACE(""), "yyyy", .namespace = "other" },
	{ "for other pods", WEBHOOK("'*'", "objectSelector: {matchLabels: {a: b}}"), .want = "yyyy" },
	{ "for other kinds", WEBHOOK("services", ""), .want = "yyyy" },
	{ "for pods and their parts", WEBHOOK("'pods/*'", ""), .want = "yyyy webhook w.test" },
	{ "for one part", WEBHOOK("pods/binding", ""), .want = "yyyy" },
	{ "for the workload", HOOK_ON("apps", "deployments", ""), .want = "yyyy webhook w.test" },
	{ "for what that makes", HOOK_ON("apps", "replicasets", ""), .want = "yyyy webhook w.test" },
	{ "for other workloads", HOOK_ON("apps", "statefulsets", ""), .want = "yyyy" },
	{ "a namespace that the manifest labels", WEBHOOK("pods", TEAM) NAMESPACE(""), "yyyy webhook w.test",
	  .namespace = "other", .before = OWN_NAMESPACE("labels: {team: x}") },
	{ "or only names", WEBHOOK("pods", TEAM) NAMESPACE(""), "yyyy",
	  .namespace = "other", .before = OWN_NAMESPACE("") },
	{ "or makes steer", "", "yyyy the namespace's node selector or tolerations",
	  .namespace = "other", .before = OWN_NAMESPACE("annotations: {openshift.io/node-selector: a=b}") },

	{ "a sysctl", "", "yyyy securityContext.sysctls",
	  .pod = "containers: [{}], securityContext: {sysctls: [{name: net.core.somaxconn}]}" },
	{ "an AppArmor profile", "", "yyyy securityContext.appArmorProfile",
	  .pod = "containers: [{securityContext: {appArmorProfile: {type: RuntimeDefault}}}]" },
	{ "or none", "", "yyyy", .pod = "containers: [{}], securityContext: {appArmorProfile: {type: Unconfined}}" },
};
/* clang-format on */

#define NODE(name, labels, taints, more)                                                           \
	"{kind: Node, metadata: {name: " name ", labels: {" labels "}}, spec: {taints: [" taints   \
	"]}, status: {allocatable: {cpu: 2, pods: 9, " more "}}}, "
#define NODES                                                                                      \
	NODE("a", "zone: '1', kubernetes.io/os: linux", "%s", "")                                  \
	NODE("b", "zone: '1'", "", "")                                                             \
	NODE("c", "zone: '2'", "", "x.io/gpu: 1") NODE("d", "", "", "")

static void read_cluster(const struct diagnosis_case *row, struct cluster *cluster)
{
	json_auto_t *list =
		object_from_yaml("{items: [" NODES "%s]}", row->taints ?: "", row->objects);
	AUTO(free_memory) char *text = json_dumps(list, 0);
	AUTO(close_file) FILE *stream = fmemopen(text, strlen(text), "r");
	struct error error;

	if (dump_read(stream, "f", cluster, &error) < 0)
		fail_msg("%s", error.text);
}

static void check_case(void **state)
{
	const struct diagnosis_case *row = *state;
	AUTO(cluster_free) struct cluster cluster = { 0 };
	AUTO(manifest_free) struct manifest manifest = { 0 };
	AUTO(diagnosis_free) struct diagnosis diagnosis = { 0 };
	AUTO(buffer_free) struct buffer got = { 0 };
	AUTO(free_memory) char *text = NULL;
	const struct node_info *entry;
	struct error error;

	text = xasprintf(
		"%s{kind: %s, spec: {template: {metadata: {labels: {app: web}}, spec: {%s}}}}",
		row->before ?: "", row->kind ?: "Deployment", row->pod ?: "containers: [{}]");
	if (manifest_from_text(text, &manifest, &error) < 0)
		fail_msg("%s", error.text);
	read_cluster(row, &cluster);
	if (row->assumed)
		cluster.context_namespace = arena_strdup(&cluster.arena, row->namespace);
	diagnosis = diagnosis_begin(manifest.pods, &cluster, row->assumed ? NULL : row->namespace ?: "ns");
	for (entry = cluster.nodes; entry; entry = entry->hh.next) {
		AUTO(fit_reasons_free)
		struct fit_reasons said = diagnosis_judge(&diagnosis, entry);

		buffer_printf(&got, "%c%s", said.count ? 'n' : 'y', said.notes.count ? "?" : "");
		if (row->last && entry == cluster.nodes)
			assert_string_equal(said.notes.count
						    ? said.notes.items[said.notes.count - 1]
					    : said.count ? said.items[said.count - 1]
							 : "",
					    row->last);
	}
	for (size_t i = 0; i < diagnosis.unchecked.count; i++)
		buffer_printf(&got, " %s", diagnosis.unchecked.items[i]);
	assert_string_equal(buffer_text(&got), row->want);
}

int main(void)
{
	return RUN_TABLE(cases, check_case);
}
