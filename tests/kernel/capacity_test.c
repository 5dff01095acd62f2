/* nt_inodes grows with the number in use, and what it has no room for still has a maker. */
#include <bpf/bpf.h>

#include "base/cleanup.h"
#include "kernel/node.h"
#include "kernel/pods.h"

#define SMALL (32 * NT_CHUNK_INODES)

static struct test_pod pod, other;

static void start_small(void)
{
	if (node.ledger)
		agent_remove();
	remove_tree(pod.empty_dir);
	remove_tree(other.empty_dir);
	make_dirs(pod.empty_dir);
	make_dirs(other.empty_dir);
	node.config.max_inodes = SMALL;
	agent_start();
}

static int64_t hidden(const struct test_pod *of)
{
	return (int64_t)holder(of->uid).holdings[NODE_INODES].hidden[PART_OWN];
}

static void make_named(const struct test_pod *in, const char *prefix, int count)
{
	cgroup_enter(in->container);
	for (int i = 0; i < count; i++)
		make_file(text("%s/%s%d", in->empty_dir, prefix, i));
	cgroup_enter("/");
}

static void a_count_goes_on_past_a_full_map(void **state)
{
	(void)state;
	start_small();
	make_named(&pod, "a", 4 * SMALL);
	assert_true(snapshot()->lost_events[LOSS_INODES_FULL] > 0);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), 1 + 4 * SMALL);
	assert_int_equal(held(pod.uid, LOCATION_ELSEWHERE), 0);
	assert_int_equal(growth_of(pod.uid, PART_OWN), 4 * SMALL);
	assert_int_equal(holder(pod.uid).holdings[NODE_INODES].created, 4 * SMALL);
	assert_int_equal(growth_trend(&snapshot()->gauges[NODE_INODES].unattributed_growth,
				      snapshot()->now_ms)
				 .growth,
			 0);

	agent_stop();
	make_named(&pod, "b", 100);
	agent_open();
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), 1 + 4 * SMALL + 100);
}

static void one_that_frees_what_it_makes_gains_nothing_and_leaves_an_error_bound(void **state)
{
	int64_t used = inodes_used("var"), before = held(other.uid, LOCATION_EMPTYDIR);

	(void)state;
	make_files(other.empty_dir, 500);
	remove_files(other.empty_dir, 500);
	AWAIT_EQUAL(inodes_used("var"), used);
	assert_int_equal(held(other.uid, LOCATION_EMPTYDIR), before);
	assert_true(held(pod.uid, LOCATION_EMPTYDIR) < inodes_under(pod.empty_dir));
	assert_true(held(pod.uid, LOCATION_EMPTYDIR) + hidden(&pod) >= inodes_under(pod.empty_dir));
}

static void what_old_and_new_programs_both_see_counts_once(void **state)
{
	int64_t used, before, created;

	(void)state;
	agent_stop();
	overlap_begin();
	agent_open();
	used = inodes_used("var");
	before = held(pod.uid, LOCATION_EMPTYDIR);
	created = (int64_t)holder(pod.uid).holdings[NODE_INODES].created;
	make_named(&pod, "c", SMALL);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), before + SMALL);
	assert_int_equal(holder(pod.uid).holdings[NODE_INODES].created, created + SMALL);
	assert_int_equal(held(pod.uid, LOCATION_ELSEWHERE), 0);
	for (int i = 0; i < SMALL; i++)
		MUST(unlink(text("%s/c%d", pod.empty_dir, i)));
	AWAIT_EQUAL(inodes_used("var"), used);

	/* The same inode numbers come again, and are no repeats. */
	make_named(&pod, "d", SMALL);
	assert_int_equal(holder(pod.uid).holdings[NODE_INODES].created, created + 2 * SMALL);
	assert_true(held(pod.uid, LOCATION_EMPTYDIR) <= inodes_under(pod.empty_dir));
	overlap_end();
}

static void counts_are_exact_again_once_there_is_room(void **state)
{
	(void)state;
	agent_stop();
	node.config.max_inodes = 0;
	agent_open();
	AWAIT(!snapshot()->degraded);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
	assert_int_equal(hidden(&pod), 0);
	assert_true(growth_of(pod.uid, PART_OWN) <= inodes_under(pod.empty_dir));
	AWAIT_EQUAL(map_entries("nt_overflow"), 1);
}

static void make_slowly(const void *dir)
{
	for (int i = 0; task_may_go_on(); i++) {
		make_file(text("%s/%d-%d", (const char *)dir, getpid(), i));
		if (i % 8 == 0)
			usleep(SIZED(20000, 100000));
	}
}

/* Pinned small, as a release with a fixed size leaves it on a large disk. */
static void the_map_grows_under_racing_creators_and_loses_nothing(void **state)
{
	pid_t tasks[3];

	(void)state;
	start_small();
	agent_stop();
	node.config.max_inodes = 0;
	agent_start();
	assert_int_equal(control_map()->abi_version, NT_ABI_VERSION);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = task_start(pod.container, make_slowly, pod.empty_dir);
	AWAIT(held(pod.uid, LOCATION_EMPTYDIR) > SIZED(4, 2) * SMALL);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		task_stop(tasks[i]);
	AWAIT(!snapshot()->degraded);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
	assert_int_equal(control_map()->abi_version, NT_ABI_EXTENDED);
	assert_true(control_map()->chunks > map_entries("nt_inodes"));
}

static void a_grown_map_is_taken_over_and_given_back(void **state)
{
	int64_t grown = control_map()->chunks;

	(void)state;
	cgroup_enter("/host");
	make_files("var/host", 100);
	cgroup_enter("/");
	agent_stop();
	remove_files("var/host", 40);
	agent_start();
	AWAIT_EQUAL(held("/host", LOCATION_ELSEWHERE), 1 + 60);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));

	remove_tree(pod.empty_dir);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), 0);
	if (!quick)
		AWAIT(control_map()->chunks < grown / 4);
}

int capacity_tests(const char *type)
{
	/* Each goes on from where the one before it ended. */
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_count_goes_on_past_a_full_map),
		cmocka_unit_test(
			one_that_frees_what_it_makes_gains_nothing_and_leaves_an_error_bound),
		cmocka_unit_test(what_old_and_new_programs_both_see_counts_once),
		cmocka_unit_test(counts_are_exact_again_once_there_is_room),
		EXACT_TEST(the_map_grows_under_racing_creators_and_loses_nothing),
		EXACT_TEST(a_grown_map_is_taken_over_and_given_back),
	};

	node_prepare(type);
	pod_create(&pod);
	pod_create(&other);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
