/* The ways in which kubelets and runtimes lay out cgroups and layers. */
#include <sched.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/node.h"
#include "kernel/pods.h"
#include "ledger/ledger_parts.h"

/* In a path, U is the pod's UID, S the same as systemd writes it, and C a container's id. */
static const struct layout {
	const char *name;
	const char *container;
	const struct runtime *runtime;
	const char *uid;
} layouts[] = {
	{ "cgroupfs, Guaranteed", "/kubepods/podU/C", &containerd, NULL },
	{ "systemd, containerd",
	  "/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-podS.slice/cri-containerd-C.scope",
	  &containerd, NULL },
	{ "systemd, CRI-O", "/kubepods.slice/kubepods-podS.slice/crio-C.scope", &cri_o, NULL },
	{ "CRI-O with crun's sub-cgroup",
	  "/kubepods.slice/kubepods-podS.slice/crio-C.scope/container", &cri_o, NULL },
	{ "systemd, Docker",
	  "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podS.slice/docker-C.scope",
	  &docker, NULL },
	{ "a node in a container", "/docker/C/kubepods/besteffort/podU/C", &containerd, NULL },
	{ "a kubelet with a cgroup root",
	  "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/kubelet-kubepods-besteffort-podS.slice/cri-containerd-C.scope",
	  &containerd, NULL },
	{ "kubelet and runtime with different drivers",
	  "/system.slice/containerd.service/kubepods-burstable-podS.slice:cri-containerd:C",
	  &containerd, NULL },
	{ "a static pod", "/kubepods.slice/kubepods-podS.slice/cri-containerd-C.scope", &containerd,
	  "0123456789abcdef0123456789abcdef" },
};

static void expand(char *out, const char *pattern, const char *uid)
{
	for (; *pattern; pattern++) {
		char *start = out;

		if (*pattern == 'U' || *pattern == 'S')
			out = stpcpy(out, uid);
		else if (*pattern == 'C')
			out = stpcpy(out, container_id());
		else
			*out++ = *pattern;
		for (; *pattern == 'S' && start < out; start++) {
			if (*start == '-')
				*start = '_';
		}
	}
	*out = '\0';
}

static void check_layout(void **state)
{
	const struct layout *layout = *state;
	struct test_pod pod;

	pod_name(&pod);
	if (layout->uid)
		snprintf(pod.uid, sizeof(pod.uid), "%s", layout->uid);
	expand(pod.container, layout->container, pod.uid);
	pod_make_dirs(&pod);
	container_start(&pod, layout->runtime);
	pod_await(&pod);

	cgroup_enter(pod.container);
	make_files(text("%s/data", pod.root), 30);
	make_files(text("var/%s", pod.uid), 7);
	cgroup_enter("/");
	AWAIT_EQUAL(held(pod.uid, LOCATION_LAYER), inodes_under(pod.layer));
	AWAIT_EQUAL(held(pod.uid, LOCATION_ELSEWHERE), 1 + 7);
	assert_int_equal(holder(pod.uid).kind, HOLDER_POD);
	assert_true(holder(pod.uid).cpu_ns > 0);
	assert_int_equal(lost_events(), 0);
}

static void conmon_is_no_pod(void **state)
{
	char cgroup[PATH_SIZE];

	(void)state;
	expand(cgroup, "/system.slice/crio-conmon-C.scope", "");
	cgroup_enter(cgroup);
	make_file("var/conmon");
	AWAIT_EQUAL(held(cgroup, LOCATION_ELSEWHERE), 1);
	assert_int_equal(holder(cgroup).kind, HOLDER_CGROUP);
}

static void nobody_can_pass_for_another_pod(void **state)
{
	struct test_pod victim, liar;
	char user[PATH_SIZE * 2], nested[PATH_SIZE * 2];

	(void)state;
	pod_create(&victim);
	pod_create(&liar);
	snprintf(user, sizeof(user), "/user.slice%s", victim.cgroup);
	snprintf(nested, sizeof(nested), "%s%s", liar.container, victim.cgroup);
	make_dirs(text(CGROUPS "%s", user));
	MUST(chown(text(CGROUPS "%s", user), 1000, 1000));

	cgroup_enter(user);
	make_file("var/by-a-user");
	cgroup_enter(nested);
	make_file("var/by-a-pod");
	AWAIT_EQUAL(held(user, LOCATION_ELSEWHERE), 1);
	AWAIT_EQUAL(held(liar.uid, LOCATION_ELSEWHERE), 1);
	assert_int_equal(held(victim.uid, LOCATION_ELSEWHERE), 0);
}

static void a_restarted_container_leaves_its_layer_to_the_pod(void **state)
{
	struct test_pod pod;
	char first[PATH_SIZE];
	int64_t both;

	(void)state;
	pod_create(&pod);
	container_start(&pod, &containerd);
	pod_await(&pod);
	make_files(pod.root, 40);
	container_stop(&pod);
	memcpy(first, pod.layer, sizeof(first));

	MUST(snprintf(pod.container, sizeof(pod.container), "%s",
		      text("%s/%s", pod.cgroup, container_id())));
	container_start(&pod, &containerd);
	make_files(pod.root, 20);
	both = inodes_under(first) + inodes_under(pod.layer);
	AWAIT_EQUAL(held(pod.uid, LOCATION_LAYER), both);

	container_stop(&pod);
	cgroup_remove(pod.cgroup);
	AWAIT(!holder(pod.uid).running);
	assert_int_equal(held(pod.uid, LOCATION_LAYER), both);
	remove_tree(first);
	AWAIT_EQUAL(held(pod.uid, LOCATION_LAYER), inodes_under(pod.layer));
}

static void an_agent_in_its_own_cgroup_namespace_finds_pods_and_itself(void **state)
{
	struct test_pod pod, own;

	(void)state;
	pod_create(&pod);
	pod_create(&own);
	agent_remove();
	cgroup_enter(own.container);
	MUST(unshare(CLONE_NEWCGROUP));
	agent_start();
	assert_true(holder(pod.uid).running);
	assert_false(holder(pod.uid).is_self);
	assert_true(holder(own.uid).is_self);
}

static void a_log_directory_that_is_made_anew_is_found(void **state)
{
	struct test_pod pod;
	int open_log;

	(void)state;
	pod_create(&pod);
	pod_await(&pod);
	open_log = open_unlinked(pod.logs);
	remove_tree(pod.logs);
	make_files(pod.logs, 20);
	AWAIT(held(pod.uid, LOCATION_LOGS) > inodes_under(pod.logs));
	close(open_log);
	AWAIT_EQUAL(held(pod.uid, LOCATION_LOGS), inodes_under(pod.logs));
}

/* Repairs look for it too, but after long losses they are ten minutes apart. */
static void a_log_directory_that_found_no_room_is_tried_again_soon(void **state)
{
	const uint64_t squatter = NT_OWNER_DIRECTORY - 1;
	struct test_pod pod;
	int64_t lost;

	(void)state;
	pod_name(&pod);
	node.ledger->repair.ended_ms = agent_now_ms();
	node.ledger->repair.backoff_ms = 600000;
	replace_slots(NT_OWNER_FREE, squatter);
	pod_make_dirs(&pod);
	lost = lost_events();
	AWAIT(lost_events() >= lost + 2); /* the kubelet's directory too */
	assert_int_equal(held(pod.uid, LOCATION_LOGS), 0);

	replace_slots(squatter, NT_OWNER_FREE);
	for (int second = 0; second < 7; second++) {
		node.skipped_ms += 1000;
		agent_tick();
	}
	AWAIT_EQUAL(held(pod.uid, LOCATION_LOGS), inodes_under(pod.logs));
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), 1);
	assert_int_equal(growth_of(pod.uid, PART_OWN), 0);
}

int layout_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(conmon_is_no_pod),
		EXACT_TEST(nobody_can_pass_for_another_pod),
		EXACT_TEST(a_restarted_container_leaves_its_layer_to_the_pod),
		EXACT_TEST(a_log_directory_that_is_made_anew_is_found),
		cmocka_unit_test(a_log_directory_that_found_no_room_is_tried_again_soon),
		/* Last: there is no way back out of the namespace. */
		cmocka_unit_test(an_agent_in_its_own_cgroup_namespace_finds_pods_and_itself),
	};
	int failed;

	node_prepare(type);
	agent_start();
	failed = RUN_TABLE(layouts, check_layout);
	return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
