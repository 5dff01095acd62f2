/* What belongs to a container that has a mount namespace of its own, as under a real runtime. */
#include "base/cleanup.h"
#include "host/cgroup_path.h"
#include "kernel/isolation.h"
#include "kernel/node.h"

/* In a path, %s is the container's id. */
static const struct volume_case {
	const char *name;
	const struct runtime *runtime;
	const char *volume;
	bool goes_with_container;
} volume_cases[] = {
	{ "a VOLUME under containerd", &containerd,
	  "var/lib/containerd/io.containerd.grpc.v1.cri/containers/%s/volumes/5e1f", true },
	{ "a VOLUME under CRI-O", &cri_o,
	  "var/lib/containers/storage/overlay-containers/%s/userdata/mounts/5e1f", true },
	{ "a VOLUME under Docker", &docker,
	  "var/lib/docker/volumes/5e1f%.0s000000000000000000000000000000000000000000000000000000000001/_data",
	  true },
	{ "a hostPath into Docker's volumes, under containerd", &containerd,
	  "var/lib/docker/volumes/5e1f%.0s000000000000000000000000000000000000000000000000000000000002/_data",
	  false },
	{ "a hostPath into another container's VOLUME", &containerd,
	  "var/lib/containerd/io.containerd.grpc.v1.cri/containers/5e1f%.0s000000000000000000000000000000000000000000000000000000000003/volumes/5e1f",
	  false },
};

static void check_volume(void **state)
{
	const struct volume_case *row = *state;
	const char *mark = strchr(row->volume, '%');
	bool has_id = mark[1] == 's';
	char volume[PATH_SIZE];
	struct test_pod pod;

	pod_create(&pod);
	MUST(snprintf(volume, sizeof(volume), "%.*s%s%s", (int)(mark - row->volume), row->volume,
		      has_id ? cgroup_container_id(pod.container) : "", strchr(mark, 's') + 1));
	make_files(volume, 10);
	container_start_isolated(&pod, row->runtime, (struct container_spec){ .volume = volume });
	pod_await(&pod);

	cgroup_enter(pod.container);
	make_files(text("/proc/%d/root/data/new", pod.process), 30);
	cgroup_enter("/");
	AWAIT_EQUAL(held(pod.uid, LOCATION_LAYER),
		    inodes_under(pod.layer) + (row->goes_with_container ? 1 + 10 + 1 + 30 : 0));
	assert_int_equal(held(pod.uid, LOCATION_ELSEWHERE), row->goes_with_container ? 0 : 1 + 30);
}

static const struct guest_case {
	const char *name;
	bool enters_namespace;
} guest_cases[] = {
	{ "a debug pod with another's root does not get its layer", false },
	{ "nor does one in another's mount namespace", true },
};

/* The order in which pods are found depends on their names, so there are several. */
static void check_guests(void **state)
{
	const struct guest_case *row = *state;
	struct test_pod app, guests[8];

	agent_remove();
	pod_create(&app);
	container_start_isolated(&app, &containerd, (struct container_spec){});
	make_files(app.root, 100);
	for (size_t i = 0; i < ARRAY_SIZE(guests); i++) {
		pod_create(&guests[i]);
		container_start_isolated(
			&guests[i], &containerd,
			(struct container_spec){ .host = app.process,
						 .enters_namespace = row->enters_namespace });
	}
	for (int round = 0; round < 2; round++) {
		agent_start();
		assert_int_equal(held(app.uid, LOCATION_LAYER),
				 round ? 0 : inodes_under(app.layer));
		for (size_t i = 0; i < ARRAY_SIZE(guests); i++)
			assert_int_equal(held(guests[i].uid, LOCATION_LAYER),
					 row->enters_namespace ? 0 : inodes_under(guests[i].layer));
		if (round)
			break;
		/* Not even when they are the only ones left in it. */
		task_kill(app.process);
		agent_remove();
	}
}

static void a_debug_pod_does_not_get_the_layer_of_a_container_outside_pods(void **state)
{
	struct test_pod plain = { .container = "/docker/plain", .dir = "var/lib/docker/plain" },
			guest;

	(void)state;
	agent_stop();
	make_dirs(plain.dir);
	make_file(text("%s/etc-hosts", plain.dir));
	container_start_isolated(&plain, &docker, (struct container_spec){});
	pod_create(&guest);
	container_start_isolated(
		&guest, &containerd,
		(struct container_spec){ .host = plain.process, .enters_namespace = true });
	agent_start();
	assert_int_equal(held(guest.uid, LOCATION_LAYER), 0);
}

/* The same mends what an earlier release has pinned. */
static void a_layer_that_a_chroot_claimed_goes_back_to_its_container(void **state)
{
	struct test_pod app, guest;
	struct container_spec spec = { .pod = &app };

	(void)state;
	pod_create(&app);
	pod_create(&guest);
	container_mount(&app, &containerd);
	make_files(app.root, 100);
	container_enter(&guest, app.root);
	AWAIT_EQUAL(held(guest.uid, LOCATION_LAYER), inodes_under(app.layer));

	agent_stop();
	task_await_rest(task_start(app.container, container_run, &spec));
	for (int start = 0; start < 2; start++) {
		agent_stop();
		agent_start();
		assert_int_equal(held(app.uid, LOCATION_LAYER), inodes_under(app.layer));
		assert_int_equal(held(guest.uid, LOCATION_LAYER), 0);
	}
}

static void a_layer_with_a_filesystem_to_itself_is_not_imagefs(void **state)
{
	const struct runtime *runtime = &(struct runtime){ containerd.layers, "upper" };
	struct test_pod pod, other;

	(void)state;
	pod_create(&pod);
	pod_create(&other);
	/* Layers are numbered in turn. */
	container_mount(&other, runtime);
	disk_mount("ext4", text("%s/%lu", runtime->layers,
				strtoul(strrchr(other.layer, '/') + 1, NULL, 10) + 1));
	container_start_isolated(&pod, runtime, (struct container_spec){});
	container_enter(&other, other.root);
	pod_await(&other);
	assert_int_not_equal(inodes_used(pod.layer), inodes_used("var"));
	assert_false(snapshot()->gauges[IMAGE_INODES].present);
}

int container_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_debug_pod_does_not_get_the_layer_of_a_container_outside_pods),
		EXACT_TEST(a_layer_that_a_chroot_claimed_goes_back_to_its_container),
		EXACT_TEST(a_layer_with_a_filesystem_to_itself_is_not_imagefs),
	};
	int failed;

	node_prepare(type);
	agent_start();
	failed = RUN_TABLE(volume_cases, check_volume);
	failed += RUN_TABLE(guest_cases, check_guests);
	return failed + cmocka_run_group_tests(tests, NULL, NULL);
}
