/* The kernel wakes the agent at the very file that crosses a line, and seldom otherwise. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "kernel/bytes.h"
#include "kernel/pods.h"

#define FILES SIZED(2000, 200)

/* Each early ring leaves a quarter of the headroom at most. */
#define MOST_RINGS 9

static struct test_pod pod;
static uint64_t lines[GAUGES];
static int rings;

static uint64_t free_of(enum gauge_id id)
{
	struct statfs fs;

	MUST(statfs("var", &fs));
	return id == NODE_BYTES ? fs.f_bavail * (uint64_t)fs.f_bsize : fs.f_ffree;
}

static bool has_rung(void)
{
	struct pollfd alarm = { ledger_alarm_fd(node.ledger), .events = POLLIN };

	return MUST(poll(&alarm, 1, 0));
}

/* So much more may be used, and no more. */
static void allow(enum gauge_id id, int64_t amount)
{
	memset(lines, 0, sizeof(lines));
	lines[id] = free_of(id) - (uint64_t)amount;
	rings = 0;
	assert_true(ledger_arm(node.ledger, lines));
	assert_false(has_rung());
}

/* What the agent does when it wakes. */
static bool is_woken_for_crossing(void)
{
	if (!has_rung())
		return false;
	rings++;
	return !ledger_arm(node.ledger, lines);
}

/* Each CPU in turn, so that all hold some of the gain back. */
static void move_to_next_cpu(const cpu_set_t *allowed)
{
	size_t cpu = (size_t)MUST(sched_getcpu());
	cpu_set_t one;

	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, allowed));
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	MUST(sched_setaffinity(0, sizeof(one), &one));
}

static void leak_until_woken(const char *name, int allowed)
{
	cpu_set_t cpus;
	int made = 0;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus));
	make_dirs(text("%s/%s", pod.empty_dir, name));
	allow(NODE_INODES, allowed);
	while (made < 2 * allowed + 2 && !is_woken_for_crossing()) {
		if (made % (allowed / 20 + 1) == 0)
			move_to_next_cpu(&cpus);
		make_file(text("%s/%s/%d", pod.empty_dir, name, made++));
	}
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus));
	assert_int_equal(made, allowed + 1);
	assert_in_range(rings, 1, MOST_RINGS);
}

static void it_rings_at_the_file_that_crosses(void **state)
{
	(void)state;
	leak_until_woken("none", 0);
	leak_until_woken("few", 7);
	leak_until_woken("many", FILES);
}

static void it_rings_once_and_only_if_armed(void **state)
{
	(void)state;
	allow(NODE_INODES, 0);
	make_file("var/first");
	assert_true(has_rung());
	assert_false(ledger_arm(node.ledger, lines));
	assert_true(ledger_arm(node.ledger, (uint64_t[GAUGES]){}));
	make_dirs("var/unarmed");
	make_data_files("var/unarmed", 50, 8 * KIB);
	assert_false(has_rung());
}

static void other_gauges_and_filesystems_do_not_ring_it(void **state)
{
	(void)state;
	make_file("var/data");
	allow(NODE_INODES, 0);
	allocate("var/data", 8 * MIB);
	make_dirs("not-counted");
	make_files("not-counted", 50);
	assert_false(has_rung());
}

/* XFS frees in the background, so each round waits for that. */
static void files_that_come_and_go_do_not_ring_it(void **state)
{
	uint64_t before;

	(void)state;
	make_dirs("var/churn");
	before = free_of(NODE_INODES);
	allow(NODE_INODES, 100);
	for (int round = 0; round < 10; round++) {
		make_files("var/churn", 50);
		remove_files("var/churn", 50);
		SOON_EQUAL(free_of(NODE_INODES), before);
	}
	assert_false(has_rung());
}

static void it_rings_at_the_write_that_crosses(void **state)
{
	AUTO(close_fd)
	int fd = MUST(open(text("%s/log", pod.empty_dir), O_WRONLY | O_CREAT | O_APPEND, 0644));

	(void)state;
	exact_hooks_await();
	allow(NODE_BYTES, SIZED(20, 4) * MIB + 128 * KIB);
	while (!is_woken_for_crossing()) {
		assert_true(free_of(NODE_BYTES) >= lines[NODE_BYTES]);
		write_bytes(fd, 256 * KIB);
	}
	assert_true(free_of(NODE_BYTES) < lines[NODE_BYTES]);
	assert_in_range(rings, 1, MOST_RINGS);
}

static void one_allocation_rings_it_and_a_replaced_file_does_not(void **state)
{
	uint64_t before = free_of(NODE_BYTES);

	(void)state;
	allow(NODE_BYTES, 4 * LARGE_FILE);
	for (int round = 0; round < 4; round++) {
		allocate("var/large", 2 * LARGE_FILE);
		MUST(unlink("var/large"));
		SOON_EQUAL(free_of(NODE_BYTES) + MIB > before, true);
	}
	assert_false(has_rung());
	allocate("var/large", 5 * LARGE_FILE);
	assert_true(is_woken_for_crossing());
}

/* The old programs are left armed, and see every event too. */
static void a_new_agent_has_an_alarm_of_its_own(void **state)
{
	(void)state;
	allow(NODE_INODES, 3);
	agent_stop();
	overlap_begin();
	agent_start();
	make_dirs("var/restarted");
	allow(NODE_INODES, 100);
	make_files("var/restarted", 70);
	assert_false(has_rung());
	leak_until_woken("overlap", 100);
	overlap_end();
}

int alarm_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(it_rings_at_the_file_that_crosses),
		EXACT_TEST(it_rings_once_and_only_if_armed),
		EXACT_TEST(other_gauges_and_filesystems_do_not_ring_it),
		EXACT_TEST(files_that_come_and_go_do_not_ring_it),
		EXACT_TEST(it_rings_at_the_write_that_crosses),
		EXACT_TEST(one_allocation_rings_it_and_a_replaced_file_does_not),
		EXACT_TEST(a_new_agent_has_an_alarm_of_its_own),
	};

	node_prepare(type);
	pod_create(&pod);
	agent_start();
	cgroup_enter(pod.container);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
