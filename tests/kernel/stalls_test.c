/*
 * The loop waits for no disk. A call that did would never return here, and the alarm of the sandbox
 * would end the test.
 */
#include <fcntl.h>
#include <linux/fs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "kernel/node.h"
#include "kernel/pods.h"

#define PATIENCE_S 120

static struct test_pod pod;
static int frozen_fd = -1;

/* A frozen filesystem would outlive the test. */
static void give_up(int number)
{
	ioctl(frozen_fd, FITHAW, 0); /* NOLINT(bugprone-signal-handler): a bare system call */
	signal(number, SIG_DFL);
	raise(number);
}

/* Mounts a filesystem that answers nothing, until the descriptor that this returns is closed. */
static int stall(const char *path)
{
	int fd = MUST(open("/dev/fuse", O_RDWR | O_CLOEXEC));

	MUST(mount("stalled", path, "fuse", 0,
		   text("fd=%d,rootmode=40000,user_id=0,group_id=0", fd)));
	return fd;
}

static void stall_end(const char *path, int fd)
{
	MUST(umount2(path, MNT_DETACH));
	close(fd);
}

static void assert_counts_go_on(const char *name)
{
	int64_t before = held(pod.uid, LOCATION_EMPTYDIR);

	agent_run_for(1200);
	make_files(text("%s/%s", pod.empty_dir, name), 50);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), before + 1 + 50);
	assert_int_equal(snapshot()->gauges[NODE_INODES].total -
				 snapshot()->gauges[NODE_INODES].free,
			 inodes_used("var"));
}

static void the_search_for_pods_may_stall(void **state)
{
	struct test_pod late;
	int fd;

	(void)state;
	pod_name(&late);
	pod_make_dirs(&late);
	fd = stall("var/log");
	assert_counts_go_on("a");
	container_start(&late, &containerd);
	assert_counts_go_on("b");
	stall_end("var/log", fd);
	pod_await(&late);
}

static void the_path_of_a_filesystem_may_stall(void **state)
{
	int fd = stall("var/lib/containerd");

	(void)state;
	assert_counts_go_on("c");
	stall_end("var/lib/containerd", fd);
}

/* A repair opens every directory again, and the layers' are behind the stalled mount. */
static void a_new_mount_is_counted_while_the_walker_is_stalled(void **state)
{
	int fd = stall("var/lib/containerd");

	(void)state;
	control_map()->lost.recursion++;
	assert_counts_go_on("d");
	disk_mount("ext4", "var/lib/kubelet");
	AWAIT_EQUAL(snapshot()->gauges[NODE_INODES].unattributed, inodes_used("var/lib/kubelet"));
	cgroup_enter("/writer");
	make_files("var/lib/kubelet/new", 70);
	cgroup_enter("/");
	AWAIT_EQUAL(held("/writer", LOCATION_ELSEWHERE), 1 + 70);

	stall_end("var/lib/containerd", fd);
	MUST(umount("var/lib/kubelet"));
	pod_await(&pod);
	AWAIT(!snapshot()->degraded);
}

static void write_on(const void *dir)
{
	make_files(dir, 10);
}

static void a_filesystem_may_be_frozen(void **state)
{
	struct test_pod late;
	int64_t before = held(pod.uid, LOCATION_EMPTYDIR), during;
	pid_t writer;

	(void)state;
	pod_name(&late);
	pod_make_dirs(&late);
	frozen_fd = MUST(open("var", O_RDONLY | O_CLOEXEC));
	MUST(ioctl(frozen_fd, FIFREEZE, 0));
	writer = task_start(late.container, write_on, late.empty_dir);
	control_map()->lost.recursion++;
	agent_run_for(3000);
	during = held(pod.uid, LOCATION_EMPTYDIR);
	MUST(ioctl(frozen_fd, FITHAW, 0));
	close_fd(&frozen_fd);
	assert_int_equal(during, before);
	await_task(writer);
	pod_await(&late);
}

static void an_agent_starts_and_stops_on_a_stalled_filesystem(void **state)
{
	int fd = stall("var/log");

	(void)state;
	agent_run_for(1200);
	agent_stop();
	agent_open();
	assert_counts_go_on("e");
	assert_false(snapshot()->seeded);
	stall_end("var/log", fd);
	AWAIT(snapshot()->seeded);
}

int stall_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(the_search_for_pods_may_stall),
		EXACT_TEST(the_path_of_a_filesystem_may_stall),
		cmocka_unit_test(a_new_mount_is_counted_while_the_walker_is_stalled),
		cmocka_unit_test(a_filesystem_may_be_frozen),
		cmocka_unit_test(an_agent_starts_and_stops_on_a_stalled_filesystem),
	};

	signal(SIGALRM, give_up);
	signal(SIGTERM, give_up);
	signal(SIGINT, give_up);
	alarm(PATIENCE_S);
	node_prepare(type);
	pod_create(&pod);
	container_start(&pod, &containerd);
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
