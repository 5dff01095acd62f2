/* What a cap refuses, and whom it binds. */
#include <fcntl.h>
#include <inttypes.h>
#include <liburing.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "kernel/capping.h"
#include "kernel/objects.h"

#define SERVICE	  "/system.slice/leaky.service"
#define HOST_PATH "var/host-path"
#define MANY	  40 /* more than any cap here leaves */

static struct test_pod pod, other;
static char second[PATH_SIZE * 2]; /* another emptyDir of the first */

static void the_mechanism_suits_the_kernel(void **state)
{
	bool lsm = mechanism_expected() == BY_LSM;

	(void)state;
	print_message("%" PRId64 " LSM and %" PRId64 " fmod_ret programs\n", links_by(BY_LSM),
		      links_by(BY_FMOD_RET));
	assert_int_equal(links_by(BY_LSM) > 0, lsm);
	assert_int_equal(links_by(BY_FMOD_RET) > 0, !lsm);
	if (lsm && kernel_at_least(6, 2))
		assert_int_equal(links_by(BY_LSM), 1);
	else if (system("grep -q preempt=full /proc/cmdline") == 0)
		assert_true(links_by(mechanism_expected()) > 1);
	assert_null(snapshot()->contain_problem);
}

static int bind_socket(void)
{
	AUTO(close_fd) int fd = MUST(socket(AF_UNIX, SOCK_STREAM, 0));
	struct sockaddr_un address = { AF_UNIX, "socket" };

	return bind(fd, (struct sockaddr *)&address, sizeof(address));
}

static int through_io_uring(bool directory)
{
	struct io_uring_cqe *done;
	struct io_uring_sqe *request;
	struct io_uring ring;

	MUST(io_uring_queue_init(1, &ring, 0));
	request = io_uring_get_sqe(&ring);
	if (directory)
		io_uring_prep_mkdirat(request, AT_FDCWD, "ring-dir", 0755);
	else
		io_uring_prep_openat(request, AT_FDCWD, "ring-file", O_WRONLY | O_CREAT, 0644);
	MUST(io_uring_submit(&ring));
	MUST(io_uring_wait_cqe(&ring, &done));
	errno = -done->res;
	return done->res;
}

struct creates {
	const char *dir;
	bool overlay;
	int error; /* that each should get, or 0 */
};

static void expect(const struct creates *creates, int result, const char *call)
{
	if ((result < 0 ? errno : 0) == creates->error)
		return;
	print_error("%s: %s\n", call, result < 0 ? strerror(errno) : "not refused");
	_exit(1);
}

#define EXPECT(call) expect(creates, call, #call)

static bool has_tmpfile(const struct creates *creates)
{
	return !creates->overlay || kernel_at_least(6, 10);
}

static int64_t kinds_of_create(const struct creates *creates)
{
	return 8 + has_tmpfile(creates) + (creates->overlay ? 3 : 1);
}

static void create_each_kind(const void *argument)
{
	const struct creates *creates = argument;

	MUST(chdir(creates->dir));
	EXPECT(open("file", O_WRONLY | O_CREAT, 0644));
	EXPECT(mkdir("dir", 0755));
	EXPECT(mknod("fifo", S_IFIFO | 0644, 0));
	EXPECT(mknod("device", S_IFCHR | 0644, 0x103));
	EXPECT(symlink("file", "symlink"));
	EXPECT(bind_socket());
	EXPECT(through_io_uring(true));
	EXPECT(through_io_uring(false));
	if (has_tmpfile(creates))
		EXPECT(open(".", O_RDWR | O_TMPFILE, 0644));
	if (creates->overlay) {
		EXPECT(open("etc/0", O_WRONLY));
		EXPECT(chmod("etc/1", 0600));
		EXPECT(rename("etc/2", "moved"));
	} else {
		EXPECT(renameat2(AT_FDCWD, "old/1", AT_FDCWD, "moved", RENAME_WHITEOUT));
	}
}

static void use_what_exists(const void *dir)
{
	MUST(chdir(dir));
	write_file("old/0", "more");
	MUST(truncate("old/0", 1 << 20));
	MUST(chmod("old/0", 0600));
	MUST(link("old/0", "link"));
	MUST(rename("link", "old/link"));
	MUST(renameat2(AT_FDCWD, "old/2", AT_FDCWD, "old/3", RENAME_EXCHANGE));
	MUST(rename("old/2", "old/3"));
	MUST(unlink("old/3"));
}

static void check_kinds(const char *id, const char *cgroup, struct creates creates, struct cap cap)
{
	int64_t used, refusals = refusals_of(id);

	cap_apply(cap);
	used = inodes_used("var");
	creates.error = EDQUOT;
	run_in(cgroup, create_each_kind, &creates);
	assert_int_equal(refusals_of(id) - refusals, kinds_of_create(&creates));
	run_in(cgroup, use_what_exists, creates.dir);
	/* Unless the copy of /etc has stayed. */
	frees_await();
	assert_in_range(inodes_used("var"), used - 2, used - 2 + creates.overlay);

	caps_apply(NULL, 0);
	creates.error = 0;
	run_in(cgroup, create_each_kind, &creates);
	assert_int_equal(refusals_of(id) - refusals, kinds_of_create(&creates));
}

static void every_kind_of_create_is_refused_in_an_empty_dir(void **state)
{
	(void)state;
	make_files(text("%s/old", pod.empty_dir), 4);
	check_kinds(pod.uid, pod.container, (struct creates){ .dir = pod.empty_dir },
		    limit_of(&pod, 0));
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir) + 1);
}

static void every_kind_of_create_is_refused_in_a_layer(void **state)
{
	(void)state;
	make_files(text("%s/old", pod.root), 4);
	check_kinds(pod.uid, pod.container, (struct creates){ .dir = pod.root, .overlay = true },
		    room_of(pod.uid, PART_OWN, 0));
	AWAIT_EQUAL(held(pod.uid, LOCATION_LAYER), inodes_under(pod.layer));
}

static void every_kind_of_create_is_refused_a_service(void **state)
{
	(void)state;
	make_files("var/spool/old", 4);
	make_dirs(CGROUPS SERVICE);
	assert_int_equal(creates_allowed(SERVICE, "var/spool", 1), 1);
	AWAIT_EQUAL(held(SERVICE, LOCATION_ELSEWHERE), 1);
	check_kinds(SERVICE, SERVICE, (struct creates){ .dir = "var/spool" },
		    room_of(SERVICE, PART_ELSEWHERE, 0));
	AWAIT_EQUAL(held(SERVICE, LOCATION_ELSEWHERE), inodes_under("var/spool") - 2 - 2);
}

/* The agent does nothing after it has set the limit. */
static void creates_fail_at_the_limit_and_work_again_after_deletes(void **state)
{
	struct cap cap = limit_of(&pod, 20);
	struct refusals before = holder(pod.uid).refusals, after;
	uint64_t began_ms = agent_now_ms();

	(void)state;
	cap_apply(cap);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 20);
	assert_int_equal(reclaimable(pod.uid), cap.limit);
	assert_int_equal(holder(pod.uid).quota, cap.limit);
	remove_some(pod.empty_dir, 7);
	assert_int_equal(creates_allowed(pod.container, pod.root, MANY), 7);
	remove_some(pod.root, 3);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 3);

	after = holder(pod.uid).refusals;
	assert_int_equal(after.for_limit - before.for_limit, 3);
	assert_memory_equal(after.for_pressure, before.for_pressure, sizeof(after.for_pressure));
	assert_in_range(after.last_ms, began_ms - 20, agent_now_ms());

	cap.doubt = 4;
	cap_apply(cap);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 4);
	assert_int_equal(holder(pod.uid).quota, cap.limit);
	caps_apply(NULL, 0);
	assert_int_equal(holder(pod.uid).quota, 0);
}

static void a_limit_adds_up_the_directories_of_the_pod_and_no_others(void **state)
{
	(void)state;
	cap_apply(limit_of(&pod, 15));
	assert_int_equal(creates_allowed(pod.container, second, 3), 3);
	assert_int_equal(creates_allowed(pod.container, HOST_PATH, MANY), MANY);
	assert_int_equal(creates_allowed(pod.container, pod.root, 3), 3);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, 3), 3);
	assert_int_equal(creates_allowed("/kubelet", pod.logs, 3), 3);
	assert_int_equal(creates_allowed(pod.container, second, MANY), 3);

	assert_int_equal(creates_allowed(pod.container, HOST_PATH, MANY), MANY);
	assert_int_equal(creates_allowed(pod.container, other.empty_dir, MANY), MANY);
}

static void each_part_has_its_own_room(void **state)
{
	struct refusals before = holder(pod.uid).refusals, after;

	(void)state;
	cap_apply(room_of(pod.uid, PART_OWN, 10));
	assert_int_equal(creates_allowed(pod.container, HOST_PATH, MANY), MANY);
	assert_int_equal(creates_allowed(pod.container, pod.root, 4), 4);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 6);
	remove_some(HOST_PATH, 5);
	remove_some(pod.root, 2);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 2);

	cap_apply(room_of(pod.uid, PART_ELSEWHERE, 10));
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), MANY);
	assert_int_equal(creates_allowed(pod.container, pod.root, MANY), MANY);
	assert_int_equal(creates_allowed(pod.container, HOST_PATH, MANY), 10);
	remove_some(pod.empty_dir, 5);
	remove_some(HOST_PATH, 2);
	assert_int_equal(creates_allowed(pod.container, HOST_PATH, MANY), 2);

	after = holder(pod.uid).refusals;
	assert_int_equal(after.for_pressure[FS_NODE] - before.for_pressure[FS_NODE], 4);
	assert_int_equal(after.for_limit, before.for_limit);
}

static void room_below_zero_has_to_be_freed_first(void **state)
{
	(void)state;
	cap_apply(room_of(pod.uid, PART_OWN, -5));
	remove_some(pod.empty_dir, 5);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 0);
	remove_some(pod.empty_dir, 2);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 2);
}

static void room_counts_from_the_snapshot(void **state)
{
	struct cap cap = room_of(pod.uid, PART_OWN, 10);

	(void)state;
	caps_apply(NULL, 0);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, 4), 4);
	ledger_set_caps(node.ledger, &cap, 1, agent_now_ms());
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 6);
}

/* A new layer is a gain, with the four directories that the runtime has made for it. */
static void a_new_layer_takes_room_once(void **state)
{
	struct test_pod next = next_container(&pod);
	int64_t before = held(pod.uid, LOCATION_LAYER);

	(void)state;
	cap_apply(room_of(pod.uid, PART_OWN, 30));
	container_mount(&next, &containerd);
	assert_int_equal(creates_allowed(next.container, next.root, 10), 10);
	container_enter(&next, next.root);
	AWAIT_EQUAL(held(pod.uid, LOCATION_LAYER), before + 4 + 10);
	assert_int_equal(creates_allowed(next.container, next.root, MANY), 30 - 4 - 10);
}

static void a_starting_container_does_not_make_a_host_path_count(void **state)
{
	struct test_pod next = next_container(&pod);

	(void)state;
	assert_int_equal(creates_allowed(pod.container, HOST_PATH, MANY), MANY);
	make_dirs(text(CGROUPS "%s", next.container));
	agent_run_for(300);
	cap_apply(limit_of(&pod, 10));
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 10);
	cgroup_remove(next.container);
}

/* The programs are blinded for a while, and the loss is put down as the kernel's would be. */
static void what_a_repair_finds_takes_no_room(void **state)
{
	volatile struct nt_control *control = control_map();
	uint32_t dev = control->fs[FS_NODE].dev;
	int64_t before = held(pod.uid, LOCATION_EMPTYDIR);

	(void)state;
	cap_apply(room_of(pod.uid, PART_OWN, 10));
	control->fs[FS_NODE].dev = 0;
	make_files(text("%s/unseen", pod.empty_dir), MANY);
	control->fs[FS_NODE].dev = dev;
	control->lost.recursion += 1 + MANY;
	assert_true(snapshot()->degraded);
	AWAIT(!snapshot()->degraded && !snapshot()->gauges[NODE_INODES].error_bound);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), before + 1 + MANY);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, MANY), 10);
}

static struct cap no_room_at_all(const char *id)
{
	struct cap cap = room_of(id, PART_OWN, 0);

	cap.bound[FS_NODE][PART_ELSEWHERE] = true;
	return cap;
}

/* The agent has not seen these cgroups. */
static void every_cgroup_below_a_pod_is_bound(void **state)
{
	struct test_pod next = next_container(&pod);

	(void)state;
	cap_apply(no_room_at_all(pod.uid));
	assert_int_equal(creates_allowed(next.container, pod.empty_dir, 1), 0);
	assert_int_equal(creates_allowed(text("%s/a/b/c/d/e", pod.container), pod.root, 1), 0);
	assert_int_equal(creates_allowed(text("%s/a", next.container), HOST_PATH, 1), 0);
	assert_int_equal(creates_allowed(text("%s%s", pod.container, other.cgroup), HOST_PATH, 1),
			 0);
}

static void nobody_else_is_bound(void **state)
{
	struct cap caps[] = { no_room_at_all(pod.uid), no_room_at_all(SERVICE) };
	char conmon[PATH_SIZE * 2];

	(void)state;
	snprintf(conmon, sizeof(conmon), "%s/crio-conmon-%s.scope", pod.cgroup, container_id());
	caps[0].limit = 1;
	caps_apply(caps, ARRAY_SIZE(caps));
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, 1), 0);
	assert_int_equal(creates_allowed(SERVICE, HOST_PATH, 1), 0);

	assert_int_equal(creates_allowed("/system.slice/kubelet.service", pod.empty_dir, 3), 3);
	assert_int_equal(creates_allowed("/runtime", pod.root, 3), 3);
	assert_int_equal(creates_allowed(conmon, pod.logs, 3), 3);
	assert_int_equal(creates_allowed(other.container, other.empty_dir, 3), 3);
	assert_int_equal(creates_allowed(other.container, pod.empty_dir, 3), 3);
	assert_int_equal(creates_allowed(other.container, HOST_PATH, 3), 3);
	assert_int_equal(creates_allowed(SERVICE "/child", HOST_PATH, 3), 3);
	assert_int_equal(creates_allowed("/system.slice", HOST_PATH, 3), 3);
	make_files(text("%s/by-the-agent", pod.empty_dir), 3);

	/* The host's root is a tmpfs. */
	assert_int_equal(creates_allowed(pod.container, ".", 3), 3);
	assert_int_equal(creates_allowed(SERVICE, ".", 3), 3);
	assert_int_equal(refusals_of(other.uid), 0);
}

static void a_service_that_restarts_is_bound_again(void **state)
{
	struct cap cap = room_of(SERVICE, PART_ELSEWHERE, 0);

	(void)state;
	for (int gone_for_a_step = 0; gone_for_a_step <= 1; gone_for_a_step++) {
		cap_apply(cap);
		cgroup_remove(SERVICE);
		if (gone_for_a_step) {
			AWAIT(!holder(SERVICE).id);
			cap_apply(cap);
		}
		assert_int_equal(creates_allowed("/system.slice/next.service", HOST_PATH, 3), 3);
		make_dirs(CGROUPS SERVICE);
		agent_run_for(1000);
		cap_apply(cap);
		assert_int_equal(creates_allowed(SERVICE, HOST_PATH, MANY), 0);
	}
}

static int lift_caps(void **state)
{
	(void)state;
	caps_apply(NULL, 0);
	return 0;
}

#define CAP_TEST(test) cmocka_unit_test_setup_teardown(test, lift_caps, nothing_was_lost)

int contain_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		CAP_TEST(the_mechanism_suits_the_kernel),
		CAP_TEST(every_kind_of_create_is_refused_in_an_empty_dir),
		CAP_TEST(every_kind_of_create_is_refused_in_a_layer),
		CAP_TEST(every_kind_of_create_is_refused_a_service),
		CAP_TEST(creates_fail_at_the_limit_and_work_again_after_deletes),
		CAP_TEST(a_limit_adds_up_the_directories_of_the_pod_and_no_others),
		CAP_TEST(each_part_has_its_own_room),
		CAP_TEST(room_below_zero_has_to_be_freed_first),
		CAP_TEST(room_counts_from_the_snapshot),
		CAP_TEST(a_new_layer_takes_room_once),
		CAP_TEST(a_starting_container_does_not_make_a_host_path_count),
		CAP_TEST(every_cgroup_below_a_pod_is_bound),
		CAP_TEST(nobody_else_is_bound),
		CAP_TEST(a_service_that_restarts_is_bound_again),
		cmocka_unit_test(what_a_repair_finds_takes_no_room),
	};

	node_prepare(type);
	make_dirs(HOST_PATH);
	pod_create(&pod);
	pod_create(&other);
	snprintf(second, sizeof(second), "%s-2", pod.empty_dir);
	make_dirs(second);
	container_start(&pod, &containerd);
	if (!capping_start())
		return unable_tests();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
