#include "check.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "unit/kube/objects.h"

#define ONE_CPU		"containers: [" APP("cpu: 1") "]"
#define TEMPLATE	"template: {spec: {" ONE_CPU "}}"
#define RESOURCES(text) POD_MANIFEST("containers: [{resources: {" text "}}]")
#define POD		"kind: Pod\nspec:\n  containers:\n  - name: a\n"
#define REQUEST(text)	POD "    resources:\n      requests:\n        " text "\n"
#define REQUIRED	"requiredDuringSchedulingIgnoredDuringExecution"
#define EXPRESSION(text)                                                                           \
	POD "  affinity: {nodeAffinity: {" REQUIRED                                                \
	    ": {nodeSelectorTerms: [{\n    matchExpressions: [{" text "}]}]}}}"

/* clang-format off */
static const struct good_case {
	const char *name, *text;
	const char *requests; /* of the last pod */
	const char *summary;  /* each pod's title and unchecked fields, then each warning */
} good[] = {
	{ "a Deployment after its Service",
	  "kind: Service\nspec: {ports: []}\n---\nkind: Deployment\nmetadata: {name: web}\n"
	  "spec: {" TEMPLATE "}", "cpu=1", "Deployment/web" },
	{ "a CronJob", "{kind: CronJob, spec: {jobTemplate: {spec: {" TEMPLATE "}}}}",
	  "cpu=1", "CronJob" },
	{ "a custom workload", "{kind: Rollout, spec: {" TEMPLATE "}}", "cpu=1",
	  "Rollout what its controller adds" },
	{ "a custom kind with a built-in name",
	  POD "---\napiVersion: batch.volcano.sh/v1alpha1\nkind: Job\nspec: {tasks: [{" TEMPLATE "}]}",
	  "", "Pod; f:7: this Job has containers, but not in spec.template.spec, and is passed over" },
	{ "a LimitRange beside it", POD "---\nkind: LimitRange", "", "Pod LimitRange" },
	{ "Helm's lines", "Pulled: r.test/a:1\nDigest: sha256:0a\n---\n" POD, "", "Pod" },
	{ "a key twice", REQUEST("cpu: 1\n        cpu: 2") "---\n{kind: Secret, a: 1, a: 2}", "cpu=2", "Pod" },
	{ "an empty key in the wrong place", POD "  affinity:\n    nodeSelector:\n", "",
	  "Pod; f:6: nodeSelector does not belong here; it is empty, and is passed over" },
	{ "or beside the template", "kind: Job\nspec:\n  tolerations: []\n  " TEMPLATE, "cpu=1",
	  "Job; f:3: tolerations does not belong here; it is empty, and is passed over" },
	{ "a request with no value", REQUEST("cpu:\n      limits: {cpu: 2}"), "cpu=2",
	  "Pod keys with no value; f:7: cpu has no value, and is left out as by kubectl apply" },
	{ "numbers of YAML 1.1",
	  RESOURCES("requests: {cpu: 0x10, memory: 1_000_000, a/b: 0o17, a/c: '010', a/d: 09}"),
	  "a/b=15 a/c=10 a/d=9 cpu=16 memory=1M", "Pod" },
	{ "an octal amount", REQUEST("cpu: 010"), "cpu=8",
	  "Pod; f:7: cpu: 010 is octal in YAML, and means 8" },
	{ "a List of two",
	  "{kind: List, items: [{kind: Job, metadata: {generateName: a-}, spec: {" TEMPLATE "}}, "
	  "{kind: PodTemplate, " TEMPLATE "}]}", "cpu=1", "Job/a- PodTemplate" },
	{ "a PodList", "{kind: PodList, items: [{spec: {" ONE_CPU "}}]}", "cpu=1", "Pod" },
	{ "bare numbers", RESOURCES("requests: {cpu: 0.1, memory: 129e6, x.io/gpu: 2}"),
	  "cpu=100m memory=129M x.io/gpu=2", "Pod" },
	{ "limits stand in for missing requests only",
	  RESOURCES("requests: {cpu: 0}, limits: {cpu: 2, memory: 1Gi}"), "cpu=0 memory=1Gi", "Pod" },
	{ "each amount is rounded to a thousandth first",
	  POD_MANIFEST("containers: [" APP("cpu: 100u") ", " APP("cpu: 100u") "]"), "cpu=2m", "Pod" },
	{ "a pod-level limit stands in only where no container asks",
	  POD_MANIFEST(ONE_CPU ", resources: {limits: {cpu: 4, memory: 1Gi}}"),
	  "cpu=1 memory=1Gi", "Pod" },
	{ "anchors", POD_MANIFEST("containers: [&c " APP("cpu: 1") ", {<<: *c, name: b}]"),
	  "cpu=2", "Pod" },
	{ "empty values", POD "    resources:\n  nodeSelector:\n  tolerations: []\n", "", "Pod" },
	{ "constraints that are not checked",
	  "{kind: StatefulSet, spec: {volumeClaimTemplates: [{}], template: {spec: {" ONE_CPU ", "
	  "affinity: {podAntiAffinity: {" REQUIRED ": [{}]}}, topologySpreadConstraints: [{}, {}], "
	  "volumes: [{emptyDir: {}}, {persistentVolumeClaim: {}}], runtimeClassName: kata, "
	  "fromTheFuture: 1}}}}", "cpu=1",
	  "StatefulSet fromTheFuture affinity.podAntiAffinity topologySpreadConstraints "
	  "volumes.persistentVolumeClaim runtimeClassName volumeClaimTemplates" },
	{ "preferences are no constraints",
	  POD_MANIFEST(ONE_CPU ", topologySpreadConstraints: [{whenUnsatisfiable: ScheduleAnyway}], "
		       "schedulerName: default-scheduler"), "cpu=1", "Pod" },
};

static const struct bad_case {
	const char *name, *text, *want;
} bad[] = {
	{ "empty", "# nothing\n", "f:1: empty" },
	{ "prose", "\nhello", "f:2: not a Kubernetes object" },
	{ "no kind", POD "---\nspec: {}", "f:6: not a Kubernetes object" },
	{ "no workload", "apiVersion: v1\nkind: Service", "f:2: no Pod or workload" },
	{ "a kind in lower case", POD "---\nkind: pod", "f:6: there is no kind \"pod\"; did you" },
	{ "a misspelt kind", "apiVersion: apps/v1\nkind: DemonSet\nspec: {" TEMPLATE "}",
	  "f:2: apps/v1 has no kind \"DemonSet\"" },
	{ "no template", "kind: Job\nspec:\n  parallelism: 1", "f:3: Job has no template" },
	{ "no containers", "kind: Pod\nspec:\n  containers: []", "f:3: Pod has no containers" },
	{ "a forgotten dash", "kind: Pod\nspec:\n  containers:\n    name: a",
	  "f:3: containers must be a list" },
	{ "a wrong unit", REQUEST("memory: 2GB"), "f:7: memory: \"2GB\" is not a quantity" },
	{ "a negative amount", REQUEST("cpu: -1"), "f:7: cpu: -1 is negative" },
	{ "the line of a key's last value", REQUEST("cpu: 1\n        cpu: x"), "f:8: cpu: \"x\" is not" },
	{ "half a port", POD "    ports: [{hostPort: 80.5}]", "f:5: hostPort must be a plain whole" },
	{ "a selector with no colon", POD "  nodeSelector: {disk=ssd}", "f:5: \"disk=ssd\" has no value" },
	{ "a key with no colon", POD "  affinity: {zone=a}", "f:5: affinity has no field \"zone=a\"" },
	{ "a first object with no kind", "spec: {}\n---\n" POD, "f:1: not a Kubernetes object" },
	{ "a list for an amount", REQUEST("cpu: [1]"), "f:7: cpu must be a quantity" },
	{ "an unknown resource", REQUEST("CPU: 1"), "f:7: \"CPU\" is not a resource" },
	{ "a request above its limit", REQUEST("cpu: 2\n      limits: {cpu: 1}"),
	  "f:7: the request for cpu is above its limit" },
	{ "a misspelt key", POD "    resorces: {limits: {cpu: 1}}",
	  "f:5: a container has no field \"resorces\"; did you mean \"resources\"?" },
	{ "a selector that slipped deeper", POD "  affinity:\n    podAntiAffinity:\n      nodeSelector: {a: b}",
	  "f:7: nodeSelector does not belong in an affinity to pods" },
	{ "a misindented key", POD "    resources:\n    requests: {cpu: 1}",
	  "f:6: requests does not belong in a container" },
	{ "a selector beside the template", "kind: Job\nspec:\n  nodeSelector: {a: b}\n  " TEMPLATE,
	  "f:3: nodeSelector is outside the pod's spec" },
	{ "a bare boolean for a label", POD "  nodeSelector:\n    ssd: true",
	  "f:6: ssd must be a string; put it in quotes" },
	{ "a wrong effect", POD "  tolerations:\n  - {key: a, effect: noschedule}",
	  "f:6: effect cannot be \"noschedule\"; use one of: NoSchedule" },
	{ "a toleration of nothing", POD "  tolerations:\n  - effect: NoSchedule",
	  "f:6: a toleration with no key" },
	{ "In with no values", EXPRESSION("key: a, operator: In"), "f:6: In takes at least one" },
	{ "a bare number for a value", EXPRESSION("key: a, operator: Gt, values: [3]"),
	  "f:6: values must be strings" },
	{ "a Markdown fence", "```yaml\n" POD "```",
	  "f:1: found character that cannot start any token; remove the Markdown fence" },
	{ "a no-break space that fails a line later", "a:\xc2\xa0x\nkind: Pod",
	  "f:2: mapping values are not allowed in this context; line 1 has a no-break space" },
	{ "a comment in JSON", "// a pod\n{\n  \"kind\": \"Pod\"\n}",
	  "f:3: mapping values are not allowed in this context; line 1 has a // comment" },
	{ "an escape in a value", REQUEST("cpu: \"\\e[2J\""), "f:7: cpu: \"\\x1b[2J\" is not" },
};
/* clang-format on */

static void check_good(void **state)
{
	const struct good_case *row = *state;
	AUTO(manifest_free) struct manifest manifest = { 0 };
	AUTO(buffer_free) struct buffer summary = { 0 };
	struct error error;

	if (manifest_from_text(row->text, &manifest, &error) < 0)
		fail_msg("%s", error.text);
	for (size_t i = 0; i < manifest.count; i++) {
		buffer_printf(&summary, "%s%s", i ? " " : "", manifest.pods[i].title);
		for (size_t j = 0; j < manifest.pods[i].unchecked.count; j++)
			buffer_printf(&summary, " %s", manifest.pods[i].unchecked.items[j]);
	}
	for (size_t i = 0; i < manifest.warnings.count; i++)
		buffer_printf(&summary, "; %s", manifest.warnings.items[i]);
	assert_string_equal(buffer_text(&summary), row->summary);
	assert_resources(&manifest.pods[manifest.count - 1].requests, row->requests);
}

static void check_bad(void **state)
{
	const struct bad_case *row = *state;
	struct manifest manifest = { 0 };
	struct error error;

	assert_true(manifest_from_text(row->text, &manifest, &error) < 0);
	if (!skip_prefix(error.text, row->want))
		fail_msg("got: %s", error.text);
}

int main(void)
{
	return RUN_TABLE(good, check_good) | RUN_TABLE(bad, check_bad);
}
