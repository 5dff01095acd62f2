/* Waits and throttling against the kernel's own schedstat, cpu.stat and cpu.pressure. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "abi/waits.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/map_fds.h"
#include "kernel/node.h"
#include "kernel/pods.h"

#define CPU_V1	    "/sys/fs/cgroup/cpu"
#define WORKERS_MAX 100

/* A twenty-fifth of a CPU, which a task gets on a busy machine too. */
#define QUOTA_US  "2000"
#define PERIOD_US "50000"

/* What a delay can be off by: it is counted in steps of 1 ms, at a tick. */
#define SLACK_NS (5 * NS_PER_MS)

static struct test_pod pod;

/* The workers stay zombies until their test ends, so the kernel keeps their figures. */
static struct {
	pid_t pids[WORKERS_MAX];
	size_t count;
} workers;

/* The cpu controller's directories of the pod and its container, while they have a limit. */
static struct {
	char outer[2 * PATH_SIZE], inner[3 * PATH_SIZE];
	bool is_v1;
} limited;

static uint64_t number_after(const char *path, const char *label)
{
	AUTO(close_fd) int fd = MUST(open(path, O_RDONLY));
	char content[1024] = "";
	const char *found;

	MUST(read(fd, content, sizeof(content) - 1));
	found = strstr(content, label);
	MUST(found ? 0 : -1);
	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t throttled_in(const char *dir)
{
	return limited.is_v1 ? number_after(text("%s/cpu.stat", dir), "throttled_time ")
			     : number_after(text("%s/cpu.stat", dir), "throttled_usec ") * 1000;
}

static void limit_set(const char *dir)
{
	if (!limited.is_v1) {
		write_file(text("%s/cpu.max", dir), QUOTA_US " " PERIOD_US);
		return;
	}
	write_file(text("%s/cpu.cfs_period_us", dir), PERIOD_US);
	write_file(text("%s/cpu.cfs_quota_us", dir), QUOTA_US);
}

/* On v1, below the cgroup that the test was started in. */
static void groups_make_v1(void)
{
	AUTO(buffer_free) struct buffer own = { 0 };
	const char *line;

	MUST(buffer_read_file(&own, "/proc/self/cgroup", 1 << 16));
	line = strstr(own.data, ":cpu:") ?: strstr(own.data, ":cpu,cpuacct:");
	assert_non_null(line);
	line = strchr(line, '/');
	snprintf(limited.outer, sizeof(limited.outer), CPU_V1 "%.*s/nodetally-test-%d",
		 (int)strcspn(line, "\n"), line, getpid());
	snprintf(limited.inner, sizeof(limited.inner), "%s/container", limited.outer);
	make_dirs(limited.inner);
	/* So that it reaches its limit on a busy machine too. */
	write_file(text("%s/cpu.shares", limited.outer), "262144");
}

static void groups_make_v2(void)
{
	AUTO(buffer_free) struct buffer controllers = { 0 };

	MUST(buffer_read_file(&controllers, CGROUPS "/cgroup.controllers", 1024));
	if (!strstr(buffer_text(&controllers), "cpu ") &&
	    !strstr(buffer_text(&controllers), "cpu\n"))
		skip();
	for (const char *slash = pod.container; slash; slash = strchr(slash + 1, '/'))
		write_file(text(CGROUPS "%.*s/cgroup.subtree_control", (int)(slash - pod.container),
				pod.container),
			   "+cpu");
	snprintf(limited.outer, sizeof(limited.outer), CGROUPS "%s", pod.cgroup);
	snprintf(limited.inner, sizeof(limited.inner), CGROUPS "%s", pod.container);
}

static void limit_container(void)
{
	limited.is_v1 = access(CPU_V1 "/cpu.cfs_quota_us", F_OK) == 0;
	(limited.is_v1 ? groups_make_v1 : groups_make_v2)();
	limit_set(limited.inner);
}

static uint64_t own_cpu_ns(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

struct work {
	unsigned cpu_ms;
	unsigned nap_us; /* between turns */
	bool roams;	 /* among all CPUs; else it shares the first with the other workers */
};

static volatile struct {
	bool all_born;
	/* By cpu.stat, as a worker ended. The group can be throttled after its last task. */
	uint64_t throttled_ns;
} * shared;

static void work_do(struct work work)
{
	uint64_t until_ns;

	in_task = true;
	MUST(close_range(3, ~0U, 0));
	if (!work.roams)
		bind_to_one_cpu();
	if (limited.is_v1)
		write_file(text("%s/cgroup.procs", limited.inner), "0");
	while (work.cpu_ms && !shared->all_born)
		usleep(2000);
	for (until_ns = own_cpu_ns() + work.cpu_ms * NS_PER_MS; own_cpu_ns() < until_ns;) {
		for (volatile int i = 0; i < 50000; i++)
			continue;
		if (work.nap_us)
			usleep(work.nap_us);
	}
	if (*limited.inner)
		shared->throttled_ns =
			MAX(throttled_in(limited.inner), throttled_in(limited.outer));
}

/* They are born in the container, so all their delay is the pod's. */
static void workers_run(size_t count, struct work work)
{
	AUTO(close_fd) int cgroup = MUST(open(text(CGROUPS "%s", pod.container), O_PATH));
	struct clone_args args = { CLONE_INTO_CGROUP, .exit_signal = SIGCHLD,
				   .cgroup = (unsigned)cgroup };
	size_t first = workers.count;
	siginfo_t end;

	agent_await_rest();
	shared->all_born = false;
	while (workers.count < first + count) {
		pid_t pid = MUST(syscall(SYS_clone3, &args, sizeof(args)));

		if (pid == 0) {
			work_do(work);
			_exit(0);
		}
		workers.pids[workers.count++] = pid;
	}
	shared->all_born = true;
	for (size_t i = first; i < workers.count; i++) {
		MUST(waitid(P_PID, (id_t)workers.pids[i], &end, WEXITED | WNOWAIT));
		assert_true(end.si_code == CLD_EXITED && end.si_status == 0);
	}
	AWAIT(holder(pod.uid).running);
}

static bool agrees_with_schedstat(void)
{
	struct holder now = holder(pod.uid);
	uint64_t want_ns = 0, got_ns = now.wait_ns + now.throttled_ns;

	for (size_t i = 0; i < workers.count; i++)
		want_ns += number_after(text("/proc/%d/schedstat", workers.pids[i]), " ");
	return got_ns <= want_ns && got_ns >= want_ns - want_ns / 100;
}

/* A zombie may have to wait once more, for its last moment on a CPU. */
static struct holder counted(void)
{
	struct holder now;

	AWAIT(agrees_with_schedstat());
	now = holder(pod.uid);
	print_message("waited %.1f ms, throttled %.1f ms\n", (double)now.wait_ns / 1e6,
		      (double)now.throttled_ns / 1e6);
	return now;
}

static int pod_begin(void **state)
{
	(void)state;
	pod_create(&pod);
	return 0;
}

static int pod_end(void **state)
{
	(void)state;
	cgroup_remove(pod.cgroup);
	while (workers.count)
		waitpid(workers.pids[--workers.count], NULL, 0);
	if (limited.is_v1)
		MUST(rmdir(limited.inner) ?: rmdir(limited.outer));
	memset(&limited, 0, sizeof(limited));
	return 0;
}

static void tasks_that_share_a_cpu_wait(void **state)
{
	const char *pressure;
	struct holder now;
	int fd;

	(void)state;
	workers_run(3, (struct work){ .cpu_ms = 50 });
	now = counted();
	assert_true(now.wait_ns > 50 * NS_PER_MS);
	assert_int_equal(now.throttled_ns, 0);

	/* PSI has the time in which at least one of the three waited, as a mean over the CPUs. */
	pressure = text(CGROUPS "%s/cpu.pressure", pod.cgroup);
	fd = open(pressure, O_RDONLY);
	if (fd >= 0 && read(fd, &(char){ 0 }, 1) == 1)
		assert_in_range(number_after(pressure, "total=") * 1000,
				now.wait_ns / 3 / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) -
					SLACK_NS,
				now.wait_ns + SLACK_NS);
	close_fd(&fd);
}

struct addresses {
	uint64_t *items;
	size_t count;
};

static void note_address(const void *key, const void *value, void *context)
{
	struct addresses *addresses = context;

	(void)value;
	*APPEND(addresses->items, addresses->count) = *(const uint64_t *)key;
}

static size_t count_gone(int threads, const struct addresses *addresses)
{
	size_t gone = 0;

	for (size_t i = 0; i < addresses->count; i++)
		gone += bpf_map_lookup_elem(threads, &addresses->items[i], &(struct nt_thread){}) <
			0;
	return gone;
}

static void tasks_that_end_at_once_are_counted_and_forgotten(void **state)
{
	AUTO(close_fd) int threads = MUST(bpf_obj_get(PINS "/nt_threads"));
	const size_t workers_born = SIZED(WORKERS_MAX, 20);
	struct addresses addresses = { 0 };

	(void)state;
	workers_run(workers_born, (struct work){ 0 });
	assert_true(counted().wait_ns > 0);

	assert_int_equal(map_each(threads, note_address, &addresses), 0);
	while (workers.count)
		waitpid(workers.pids[--workers.count], NULL, 0);
	/* Other tasks on the machine may take over some of the addresses. */
	AWAIT(count_gone(threads, &addresses) >= workers_born / 2);
	free(addresses.items);
}

/* All else in schedstat is wait, so on an idle machine there is about none. */
static void assert_throttled_as_in_cpu_stat(uint64_t tasks)
{
	uint64_t got_ns = counted().throttled_ns, least_ns = shared->throttled_ns;
	uint64_t most_ns = tasks * (throttled_in(limited.inner) + throttled_in(limited.outer));

	print_message("cpu.stat has %.1f ms\n", (double)least_ns / 1e6);
	assert_true(least_ns > 10 * SLACK_NS);
	assert_in_range(got_ns, least_ns - least_ns / 50 - SLACK_NS, most_ns + SLACK_NS);
}

static void a_limit_is_no_wait(void **state)
{
	(void)state;
	limit_container();
	workers_run(1, (struct work){ .cpu_ms = 20 });
	assert_throttled_as_in_cpu_stat(1);
}

static void spin_on_first_cpu(const void *argument)
{
	(void)argument;
	bind_to_one_cpu();
	while (task_may_go_on())
		continue;
}

static void a_pod_that_is_throttled_and_waits_shows_each(void **state)
{
	pid_t rival = task_start("/rival", spin_on_first_cpu, NULL);

	(void)state;
	limit_container();
	workers_run(2, (struct work){ .cpu_ms = 12 });
	task_stop(rival);
	assert_throttled_as_in_cpu_stat(2);
	assert_true(holder(pod.uid).wait_ns > NS_PER_MS);
}

/* As the kubelet sets them. */
static void two_limits_are_no_wait_for_a_task_that_sleeps_and_moves(void **state)
{
	(void)state;
	limit_container();
	limit_set(limited.outer);
	workers_run(1, (struct work){ .cpu_ms = 20, .nap_us = 1, .roams = true });
	assert_throttled_as_in_cpu_stat(1);
}

static bool has_wait_entry(uint64_t id)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(PINS "/nt_waits"));

	return bpf_map_lookup_elem(fd, &id, &(struct nt_wait){}) == 0;
}

static void restarts_of_the_container_and_the_agent_lose_nothing(void **state)
{
	uint64_t id = cgroup_id(pod.container);

	(void)state;
	workers_run(2, (struct work){ .cpu_ms = 20 });
	counted();
	assert_true(has_wait_entry(id));
	cgroup_remove(pod.container);
	AWAIT(!cgroup_has_entry(id));
	assert_false(has_wait_entry(id));

	overlap_begin();
	agent_stop();
	agent_start();
	make_dirs(text(CGROUPS "%s", pod.container));
	workers_run(2, (struct work){ .cpu_ms = 20 });
	overlap_end();
	counted();
}

static void a_reading_of_creations_alone_is_fresh_and_keeps_the_times(void **state)
{
	struct holder before, after = {};
	const struct snapshot *taken;

	(void)state;
	workers_run(2, (struct work){ .cpu_ms = 10 });
	before = counted();
	cgroup_enter(pod.container);
	make_files(pod.empty_dir, 5);
	cgroup_enter("/tester");
	taken = ledger_snapshot(node.ledger, LEDGER_CREATED, agent_now_ms());
	for (size_t i = 0; i < taken->holder_count; i++)
		if (streq(taken->holders[i].id, pod.uid))
			after = taken->holders[i];
	assert_int_equal(after.holdings[NODE_INODES].created,
			 before.holdings[NODE_INODES].created + 5);
	assert_true(after.cpu_ns >= before.cpu_ns && after.wait_ns >= before.wait_ns);
}

/* As after an upgrade from 0.1.0. */
static void pins_without_waits_keep_their_counts(void **state)
{
	uint64_t cpu_ns;

	(void)state;
	workers_run(2, (struct work){ .cpu_ms = 10 });
	cpu_ns = counted().cpu_ns;
	while (workers.count)
		waitpid(workers.pids[--workers.count], NULL, 0);
	agent_stop();
	shell("rm " PINS "/nt_waits " PINS "/nt_threads");
	agent_start();
	assert_true(holder(pod.uid).cpu_ns >= cpu_ns);
	workers_run(2, (struct work){ .cpu_ms = 10 });
	assert_true(counted().wait_ns > 0);
}

/* The kernel's BTF is made to look like that of one without CONFIG_SCHED_INFO. */
static void a_kernel_that_records_no_delays_counts_cpu_time_alone(void **state)
{
	(void)state;
	assert_true(snapshot()->times_waits);
	agent_remove();
	shell("LC_ALL=C sed 's/sched_info/sched_none/g' /sys/kernel/btf/vmlinux >btf");
	MUST(mount("btf", "/sys/kernel/btf/vmlinux", NULL, MS_BIND, NULL));
	agent_start();
	workers_run(1, (struct work){ .cpu_ms = 10 });
	assert_false(snapshot()->times_waits);
	assert_true(holder(pod.uid).cpu_ns >= 10 * NS_PER_MS);
}

#define POD_TEST(test) cmocka_unit_test_setup_teardown(test, pod_begin, pod_end)

int wait_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		POD_TEST(tasks_that_share_a_cpu_wait),
		POD_TEST(tasks_that_end_at_once_are_counted_and_forgotten),
		POD_TEST(a_limit_is_no_wait),
		POD_TEST(a_pod_that_is_throttled_and_waits_shows_each),
		POD_TEST(two_limits_are_no_wait_for_a_task_that_sleeps_and_moves),
		POD_TEST(restarts_of_the_container_and_the_agent_lose_nothing),
		POD_TEST(a_reading_of_creations_alone_is_fresh_and_keeps_the_times),
		POD_TEST(pins_without_waits_keep_their_counts),
		POD_TEST(a_kernel_that_records_no_delays_counts_cpu_time_alone),
	};

	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	assert_true(shared != MAP_FAILED);
	node_prepare(type);
	cgroup_enter("/tester"); /* a cgroup with processes cannot hand on a controller */
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
