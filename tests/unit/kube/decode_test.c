#include "check.h"

#include <errno.h>

#include "base/cleanup.h"
#include "kube/decode.h"
#include "objects.h"

static int keep(void *out, json_t *document)
{
	*(json_t **)out = json_incref(document);
	return 0;
}

/* Through the splitter, so that a member which the table lacks fails the test. */
static json_t *filtered(const struct json_field *fields, const char *yaml)
{
	json_auto_t *whole = object_from_yaml("%s", yaml);
	AUTO(free_memory) char *text = json_dumps(whole, 0);
	json_t *kept = NULL;
	const struct json_split_handler handler = { .document = keep,
						    .context = &kept,
						    .fields = fields };
	AUTO(json_split_free) struct json_split *split = json_split_new(&handler);
	struct error error;

	assert_int_equal(json_split_feed(split, text, strlen(text), &error), 0);
	return kept;
}

static void decode_pod(const char *yaml, struct pod *pod)
{
	json_auto_t *json = filtered(pod_fields, yaml);
	struct error error;

	assert_int_equal(pod_from_json(json, pod, &error), 0);
}

static void every_image_that_a_pod_names(void **state)
{
	AUTO(pod_free) struct pod pod = { 0 };

	(void)state;
	decode_pod("metadata: {name: p, namespace: n, uid: u}\n"
		   "spec: {containers: [{image: a}], initContainers: [{image: b}],\n"
		   "       ephemeralContainers: [{image: c}],\n"
		   "       volumes: [{name: v, emptyDir: {}}, {name: w, image: {reference: d}}]}",
		   &pod);
	assert_int_equal(pod.images.count, 4);
	for (const char *name = "abcd"; *name; name++)
		assert_true(strings_have(&pod.images, (char[]){ *name, 0 }));
}

static void the_claim_at_each_mount_path(void **state)
{
	AUTO(pod_free) struct pod pod = { 0 };

	(void)state;
	decode_pod("metadata: {name: p, namespace: n, uid: u}\n"
		   "spec:\n"
		   "  volumes: [{name: v, persistentVolumeClaim: {claimName: c}}, {name: h}]\n"
		   "  containers: [{volumeMounts: [{name: v, mountPath: /data/},\n"
		   "                               {name: v, mountPath: /both}]}]\n"
		   "  initContainers: [{volumeMounts: [{name: h, mountPath: /both}]}]",
		   &pod);
	assert_string_equal(label_value(pod.claim_mounts, pod.claim_mount_count, "/data"), "c");
	assert_string_equal(label_value(pod.claim_mounts, pod.claim_mount_count, "/both"), "");
}

static void a_pod_with_everything(void **state)
{
	AUTO(pod_free) struct pod pod = { 0 };

	(void)state;
	decode_pod(
		"metadata:\n"
		"  {name: p, namespace: n, uid: u, labels: {app: web}, deletionTimestamp: t,\n"
		"   deletionGracePeriodSeconds: 0,\n"
		"   annotations: {kubernetes.io/config.mirror: h, kubernetes.io/config.hash: x,\n"
		"                 nodetally/inode-limit: 10k, nodetally/bytes-limit: 1.5Gi},\n"
		"   ownerReferences: [{name: other}, {apiVersion: apps/v1, kind: DaemonSet,\n"
		"                      name: d, uid: du, controller: true}]}\n"
		"spec: {priority: -5, terminationGracePeriodSeconds: 60, overhead: {cpu: 1m},\n"
		"       resources: {requests: {memory: 1Gi}}, containers: [{name: a}],\n"
		"       initContainers: [{name: s, restartPolicy: Always}]}\n"
		"status:\n"
		"  {phase: Failed, qosClass: Guaranteed, startTime: t,\n"
		"   conditions: [{type: DisruptionTarget, status: 'True'}],\n"
		"   containerStatuses: [{name: a, resources: {requests: {cpu: 2}}}],\n"
		"   initContainerStatuses: [{name: s, resources: {}, allocatedResources: {cpu: 1}}]}",
		&pod);
	assert_string_equal(pod.uid, "u");
	assert_string_equal(pod.host_uid, "h");
	assert_string_equal(pod.inode_limit, "10k");
	assert_string_equal(pod.bytes_limit, "1.5Gi");
	assert_string_equal(pod.controller.kind, "DaemonSet");
	assert_string_equal(pod.controller.uid, "du");
	assert_int_equal(pod.label_count, 1);
	assert_string_equal(pod.labels[0].value, "web");
	assert_int_equal(pod.priority, -5);
	assert_int_equal(pod.qos, QOS_GUARANTEED);
	assert_int_equal(pod.grace_s, 0);
	assert_true(pod.mirror && pod.finished && pod.terminating && pod.disrupted);
	assert_resources(&pod.requests, "cpu=3001m memory=1Gi");
}

static void a_pod_with_nothing_but_a_borrowed_hash(void **state)
{
	AUTO(pod_free) struct pod pod = { 0 };

	(void)state;
	decode_pod("metadata: {name: p, namespace: n, uid: u, deletionTimestamp: null,\n"
		   "           annotations: {kubernetes.io/config.hash: theirs}}\n"
		   "status: {conditions: [{type: DisruptionTarget, status: 'False'}]}",
		   &pod);
	assert_string_equal(pod.host_uid, "u");
	assert_null(pod.controller.kind);
	assert_null(pod.inode_limit);
	assert_int_equal(pod.grace_s, 30);
	assert_false(pod.mirror || pod.finished || pod.terminating || pod.disrupted);
}

static void a_mirror_that_no_kubelet_reports_on_is_none(void **state)
{
	AUTO(pod_free) struct pod pod = { 0 };

	(void)state;
	decode_pod("metadata: {name: p, namespace: n, uid: u, annotations:\n"
		   "  {kubernetes.io/config.mirror: theirs, kubernetes.io/config.hash: theirs}}\n"
		   "status: {phase: Pending, qosClass: BestEffort}",
		   &pod);
	assert_string_equal(pod.host_uid, "u");
	assert_false(pod.mirror);
}

static void an_owner_with_a_nul_is_none(void **state)
{
	json_auto_t *json =
		json_pack("{s:{s:s, s:s, s:s, s:[{s:s%, s:s, s:b}]}}", "metadata", "name", "p",
			  "namespace", "n", "uid", "u", "ownerReferences", "apiVersion", "apps/v1",
			  sizeof("apps/v1"), "kind", "DaemonSet", "controller", true);
	AUTO(pod_free) struct pod pod = { 0 };
	struct error error;

	(void)state;
	assert_int_equal(pod_from_json(json, &pod, &error), 0);
	assert_null(pod.controller.kind);
}

static void a_pod_with_no_uid_is_refused(void **state)
{
	json_auto_t *json = object_from_yaml("metadata: {name: p, namespace: n}");
	struct pod pod = { 0 };
	struct error error;

	(void)state;
	assert_int_equal(pod_from_json(json, &pod, &error), -EBADMSG);
	assert_string_equal(error.text, "metadata.uid is missing");
	assert_null(pod.name);
}

static void a_node_keeps_its_taints_whole(void **state)
{
	json_auto_t *json =
		filtered(node_fields,
			 "metadata: {name: n, uid: u, resourceVersion: '7'}\n"
			 "spec: {taints: [{key: k, effect: NoExecute, timeAdded: t, new: [1]}]}\n"
			 "status: {allocatable: {cpu: 3920m, memory: 1024Ki, pods: '110'}}");
	AUTO(node_free) struct node node = { 0 };
	struct error error;

	(void)state;
	assert_int_equal(node_from_json(json, &node, &error), 0);
	assert_string_equal(node.uid, "u");
	assert_string_equal(node.resource_version, "7");
	assert_int_equal(node.taint_count, 1);
	assert_string_equal(node.taints[0].value, "");
	assert_string_equal(
		node.taints[0].json,
		"{\"key\":\"k\",\"effect\":\"NoExecute\",\"timeAdded\":\"t\",\"new\":[1]}");
	assert_resources(&node.allocatable, "cpu=3920m memory=1Mi pods=110");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_claim_at_each_mount_path),
		cmocka_unit_test(a_pod_with_everything),
		cmocka_unit_test(every_image_that_a_pod_names),
		cmocka_unit_test(a_pod_with_nothing_but_a_borrowed_hash),
		cmocka_unit_test(a_mirror_that_no_kubelet_reports_on_is_none),
		cmocka_unit_test(an_owner_with_a_nul_is_none),
		cmocka_unit_test(a_pod_with_no_uid_is_refused),
		cmocka_unit_test(a_node_keeps_its_taints_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
