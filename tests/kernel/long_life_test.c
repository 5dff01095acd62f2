/* What has ended gives back its slots and map entries. */
#include <poll.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "kernel/node.h"
#include "kernel/pods.h"

static void a_removed_cgroup_leaves_its_inodes_to_the_nearest_living_ancestor(void **state)
{
	uint64_t id;

	(void)state;
	cgroup_enter("/slice/job/step");
	make_files("var/job", 30);
	cgroup_enter("/");
	id = cgroup_id("/slice/job/step");
	AWAIT_EQUAL(held("/slice/job/step", LOCATION_ELSEWHERE), 31);

	cgroup_remove("/slice/job");
	AWAIT_EQUAL(held("/slice", LOCATION_ELSEWHERE), 31);
	assert_null(holder("/slice/job/step").id);
	AWAIT(!cgroup_has_entry(id));
	assert_int_equal(held("/slice", LOCATION_ELSEWHERE), 31);
	assert_int_equal(holder("/slice").holdings[NODE_INODES].created, 0);
	assert_int_equal(growth_of("/slice", PART_ELSEWHERE), 31);
	remove_tree("var/job");
	AWAIT_EQUAL(held("/slice", LOCATION_ELSEWHERE), 0);
}

static void a_deleted_pod_gives_everything_back(void **state)
{
	int64_t dirs = map_entries("nt_dirs");
	struct test_pod pod;
	uint64_t id;

	(void)state;
	pod_create(&pod);
	container_start(&pod, &containerd);
	pod_await(&pod);
	id = cgroup_id(pod.container);
	assert_int_equal(map_entries("nt_dirs"), dirs + 4);
	assert_true(cgroup_has_entry(id));

	pod_delete(&pod);
	AWAIT(!holder(pod.uid).id);
	AWAIT_EQUAL(map_entries("nt_dirs"), dirs);
	AWAIT(!cgroup_has_entry(id));
}

/* One process passes through them all, which is several times faster than a fork for each. */
static void run_jobs(const void *argument)
{
	int count = *(const int *)argument;

	for (int i = 0; i < count; i++) {
		MUST(mkdir(text(CGROUPS "/jobs/%d", i), 0755));
		write_file(text(CGROUPS "/jobs/%d/cgroup.procs", i), "0");
		make_file(text("var/jobs/%d", i));
		if (i > 0)
			MUST(rmdir(text(CGROUPS "/jobs/%d", i - 1)));
	}
	cgroup_enter("/jobs");
	MUST(rmdir(text(CGROUPS "/jobs/%d", count - 1)));
}

static void check_jobs(int count)
{
	int64_t slots, chunks = control_map()->chunks;

	make_dirs("var/jobs");
	slots = slots_taken();
	await_task(task_start("/jobs", run_jobs, &count));
	AWAIT_EQUAL(held("/jobs", LOCATION_ELSEWHERE), count);
	AWAIT(slots_taken() <= slots + 1);
	assert_int_equal(held("/jobs", LOCATION_ELSEWHERE), count);
	assert_in_range(control_map()->chunks - chunks, 1, count / NT_CHUNK_INODES + 16);
	assert_true(snapshot()->holder_count < 20);

	remove_files("var/jobs", count);
	AWAIT_EQUAL(held("/jobs", LOCATION_ELSEWHERE), 0);
	AWAIT(control_map()->chunks <= chunks + 64);
}

static void short_lived_cgroups_that_each_leave_a_file(void **state)
{
	(void)state;
	check_jobs(SIZED(3000, 300));
}

static void more_short_lived_cgroups_than_there_are_slots(void **state)
{
	(void)state;
	check_jobs(100000);
}

static void cgroups_that_overflow_the_map_while_no_agent_runs_are_given_back(void **state)
{
	struct test_pod pod;

	(void)state;
	agent_stop();
	for (int i = 0; i <= NT_CGROUPS; i++) {
		MUST(mkdir(CGROUPS "/brief", 0755));
		MUST(rmdir(CGROUPS "/brief"));
	}
	assert_int_equal(map_entries("nt_cgroups"), NT_CGROUPS);
	pod_create(&pod);
	cgroup_enter(pod.container);
	make_files(pod.empty_dir, 30);
	cgroup_enter("/");

	agent_open();
	assert_true(snapshot()->lost_events[LOSS_CGROUPS_FULL] > 0);
	assert_true(snapshot()->degraded);
	AWAIT(!snapshot()->degraded);
	AWAIT(map_entries("nt_cgroups") < NT_CGROUPS / 2);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), 31);
}

static bool event_arrives(int timeout_ms)
{
	return poll(&(struct pollfd){ ledger_fd(node.ledger), POLLIN, 0 }, 1, timeout_ms) == 1;
}

static void a_cgroup_that_comes_or_goes_wakes_the_agent(void **state)
{
	(void)state;
	AWAIT(ledger_fd(node.ledger) >= 0 && !event_arrives(0));
	MUST(mkdir(CGROUPS "/news", 0755));
	assert_true(event_arrives(10000));
	AWAIT(ledger_fd(node.ledger) >= 0 && !event_arrives(0));
	MUST(rmdir(CGROUPS "/news"));
	assert_true(event_arrives(10000));
}

/* A file that stays keeps each round's directory, so XFS puts the next round somewhere new. */
static void wander(const void *dir)
{
	for (int round = 0; round < SIZED(12, 3); round++) {
		const char *here = strdup(text("%s/%d", (const char *)dir, round));

		make_files(here, SIZED(10000, 1500));
		remove_files(here, SIZED(10000, 1500));
		make_file(text("%s/kept", here));
	}
}

static void empty_chunks_are_given_back_beside_writers(void **state)
{
	int64_t chunks = control_map()->chunks;
	pid_t tasks[2];

	(void)state;
	make_files("var/a", 0);
	make_files("var/b", 0);
	tasks[0] = task_start("/wanderer", wander, "var/a");
	tasks[1] = task_start("/wanderer", wander, "var/b");
	await_task(tasks[0]);
	await_task(tasks[1]);
	AWAIT_EQUAL(held("/wanderer", LOCATION_ELSEWHERE),
		    inodes_under("var/a") + inodes_under("var/b") - 2);
	AWAIT(control_map()->chunks <= chunks + 64 + 24);
	assert_int_equal(control_map()->chunks, map_entries("nt_inodes"));
}

int long_life_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_removed_cgroup_leaves_its_inodes_to_the_nearest_living_ancestor),
		EXACT_TEST(a_deleted_pod_gives_everything_back),
		EXACT_TEST(short_lived_cgroups_that_each_leave_a_file),
		EXACT_TEST(empty_chunks_are_given_back_beside_writers),
	};

	node_prepare(type);
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Tracepoints see the whole machine, so these would overflow the maps of every other agent on it.
 */
int flood_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(a_cgroup_that_comes_or_goes_wakes_the_agent),
		EXACT_TEST(more_short_lived_cgroups_than_there_are_slots),
		cmocka_unit_test(cgroups_that_overflow_the_map_while_no_agent_runs_are_given_back),
	};

	node_prepare(type);
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
