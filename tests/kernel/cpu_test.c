/* CPU time against the kernel's own cpu.stat. */
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "host/load.h"
#include "kernel/node.h"
#include "kernel/pods.h"

/* Loads end by the time they have used, so that a busy machine makes the sample no smaller. */
#define LOAD_NS 300000000

static bool has_used_enough(const char *cgroup)
{
	return cgroup_cpu_stat_ns(cgroup) >= LOAD_NS;
}

static void spin(const void *cgroup)
{
	while (!has_used_enough(cgroup)) {
		for (volatile int i = 0; i < 1000000; i++)
			continue;
	}
}

static void sleep_often(const void *cgroup)
{
	while (!has_used_enough(cgroup)) {
		for (int i = 0; i < 200; i++)
			nanosleep(&(struct timespec){ .tv_nsec = 1000 }, NULL);
	}
}

static void fork_storm(const void *cgroup)
{
	while (!has_used_enough(cgroup)) {
		for (int i = 0; i < 8; i++) {
			if (MUST(fork()) == 0)
				_exit(0);
		}
		while (wait(NULL) > 0)
			continue;
	}
}

static void assert_within_one_percent(uint64_t got_ns, uint64_t want_ns)
{
	print_message("counted %.4f of cpu.stat\n", (double)got_ns / (double)want_ns);
	assert_true(want_ns >= LOAD_NS);
	assert_in_range(got_ns, want_ns - want_ns / 100, want_ns + want_ns / 100);
}

static const struct load {
	const char *name;
	task_body *body;
	const char *cgroup;
} loads[] = {
	{ "a spinner", spin, "/spinner" },
	{ "a frequent sleeper", sleep_often, "/sleeper" },
	{ "a fork storm", fork_storm, "/storm" },
};

static void check_load(void **state)
{
	const struct load *load = *state;

	await_task(task_start(load->cgroup, load->body, load->cgroup));
	AWAIT(holder(load->cgroup).running);
	assert_within_one_percent(holder(load->cgroup).cpu_ns, cgroup_cpu_stat_ns(load->cgroup));
}

static void a_pod_keeps_the_time_of_nested_and_ended_cgroups(void **state)
{
	char nested[PATH_SIZE + 16];
	struct test_pod pod;
	uint64_t id;

	(void)state;
	pod_create(&pod);
	snprintf(nested, sizeof(nested), "%s/a/b", pod.container);
	await_task(task_start(nested, spin, nested));
	AWAIT(holder(pod.uid).running);
	assert_within_one_percent(holder(pod.uid).cpu_ns, cgroup_cpu_stat_ns(pod.cgroup));

	id = cgroup_id(nested);
	assert_true(cgroup_has_entry(id));
	cgroup_remove(pod.container);
	assert_within_one_percent(holder(pod.uid).cpu_ns, cgroup_cpu_stat_ns(pod.cgroup));
	AWAIT(!cgroup_has_entry(id));
	agent_stop();
	agent_start();
	assert_within_one_percent(holder(pod.uid).cpu_ns, cgroup_cpu_stat_ns(pod.cgroup));
}

static void a_host_cgroup_is_counted_without_its_children(void **state)
{
	(void)state;
	await_task(task_start("/parent/child", spin, "/parent/child"));
	AWAIT(holder("/parent").running);
	assert_int_equal(holder("/parent").cpu_ns, 0);
	assert_true(holder("/parent/child").cpu_ns > 0);
}

static volatile int *spinning;

static void spin_on_cpu(const void *cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(*(const size_t *)cpu, &one);
	MUST(sched_setaffinity(0, sizeof(one), &one));
	__atomic_add_fetch(spinning, 1, __ATOMIC_SEQ_CST);
	while (true)
		continue;
}

static void a_saturated_machine_is_all_in_use(void **state)
{
	struct idle_time before, after;
	struct error error;
	cpu_set_t allowed;
	double percent;

	(void)state;
	spinning = mmap(NULL, sizeof(*spinning), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	assert_true(spinning != MAP_FAILED);
	MUST(sched_getaffinity(0, sizeof(allowed), &allowed));
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &allowed))
			task_start("/saturating", spin_on_cpu, &cpu);
	}
	AWAIT_EQUAL(*spinning, CPU_COUNT(&allowed));
	assert_int_equal(load_idle_time("", clock_now_ms(), &before, &error), 0);
	usleep(300000);
	assert_int_equal(load_idle_time("", clock_now_ms(), &after, &error), 0);
	cgroup_remove("/saturating");
	assert_true(load_cpu_usage(&before, &after, &percent));
	print_message("%.1f%% of %u CPUs\n", percent, after.cpus);
	assert_true(percent >= 99.9 * CPU_COUNT(&allowed) / after.cpus);
}

static void bpftool_shows_named_fields(void **state)
{
	(void)state;
	shell("bpftool -j map dump pinned " PINS "/nt_cgroups >dump");
	shell("grep -q '\"cpu_ns\":[1-9][0-9]*,\"inodes_created\":.*\"inodes_live\":' dump");
	shell("bpftool map show pinned " PINS "/nt_cgroups | grep -q 'name nt_cgroups '");
}

int cpu_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_pod_keeps_the_time_of_nested_and_ended_cgroups),
		EXACT_TEST(a_host_cgroup_is_counted_without_its_children),
		EXACT_TEST(a_saturated_machine_is_all_in_use),
		EXACT_TEST(bpftool_shows_named_fields),
	};

	node_prepare(type);
	agent_start();
	return RUN_TABLE(loads, check_load) + cmocka_run_group_tests(tests, NULL, NULL);
}
