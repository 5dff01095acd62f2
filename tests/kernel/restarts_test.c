/* Counting goes on across kills and upgrades. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/node.h"
#include "kernel/pods.h"

#define BATCH 20

static struct test_pod pod;
static uint64_t start_ms; /* how long a start takes on this machine */

/* Switches often, so that many CPU events fall where old and new programs overlap. */
static void churn(const void *dir)
{
	int round = 0;

	for (; task_may_go_on(); round++) {
		make_files(dir, BATCH);
		remove_files(dir, BATCH);
		make_file(text("%s/kept%d", (const char *)dir, round));
		nanosleep(&(struct timespec){ .tv_nsec = 1000 }, NULL);
	}
}

static void restart_many_times(void)
{
	agent_stop();
	for (int round = 0; round < SIZED(12, 2); round++) {
		uint32_t old = pinned_program(CPU_LINK);
		pid_t agent = agent_fork();

		/* Anywhere in its start, and every other time while it replaces the programs. */
		if (round % 2)
			AWAIT(pinned_program(CPU_LINK) != old);
		usleep((unsigned)((uint64_t)random() % (start_ms * (round % 2 ? 500 : 1000))));
		task_kill(agent);
	}
	agent_start();
}

static void nothing_is_lost_or_counted_twice(void **state)
{
	pid_t inside, outside;
	int64_t kept;

	(void)state;
	make_dirs("var/outside");
	inside = task_start(pod.container, churn, pod.empty_dir);
	outside = task_start("/host", churn, "var/outside");
	restart_many_times();
	task_stop(inside);
	task_stop(outside);

	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
	/* No walk could have put these right. */
	kept = inodes_under("var/outside") - 1;
	AWAIT_EQUAL(held("/host", LOCATION_ELSEWHERE), kept);
	assert_int_equal(holder("/host").holdings[NODE_INODES].created, kept * (BATCH + 1));
	assert_in_range(holder("/host").cpu_ns, cgroup_cpu_stat_ns("/host") / 1000 * 995,
			cgroup_cpu_stat_ns("/host") / 1000 * 1005);
}

/* An upgrade's overlap lasts a millisecond. Here it lasts as long as the load. */
static void old_and_new_programs_may_overlap(void **state)
{
	pid_t task;

	(void)state;
	agent_stop();
	overlap_begin();
	agent_start();

	make_dirs("var/overlap");
	task = task_start("/overlap", churn, "var/overlap");
	AWAIT(cgroup_cpu_stat_ns("/overlap") > 300000000);
	task_stop(task);
	AWAIT_EQUAL(held("/overlap", LOCATION_ELSEWHERE), inodes_under("var/overlap") - 1);
	assert_int_equal(holder("/overlap").holdings[NODE_INODES].created,
			 (inodes_under("var/overlap") - 1) * (BATCH + 1));
	assert_in_range(holder("/overlap").cpu_ns, cgroup_cpu_stat_ns("/overlap") / 100 * 99,
			cgroup_cpu_stat_ns("/overlap") / 100 * 101);
	overlap_end();
}

int restart_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(nothing_is_lost_or_counted_twice),
		EXACT_TEST(old_and_new_programs_may_overlap),
	};

	node_prepare(type);
	pod_create(&pod);
	start_ms = clock_now_ms();
	agent_start();
	start_ms = clock_now_ms() - start_ms;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
