/* Events that are lost: prevented where that is possible, else reported and repaired. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "kernel/node.h"
#include "kernel/objects.h"
#include "kernel/pods.h"

#define FIRST_COPIES 3
#define MOST_COPIES  8

/* One more could find a preempted task in every copy. contain_races_test.c has eight of each. */
#define CREATORS FIRST_COPIES

static const char *fs_type;
static struct test_pod pod;

static bool kernel_preempts(void)
{
	return kernel_at_least(7, 0) &&
	       system("grep -qE 'preempt=(none|voluntary)' /proc/cmdline") != 0;
}

/* The kernel's own count of the times that it skipped one of the first copies. */
static int64_t recursion_misses(void)
{
	int64_t total = 0;
	glob_t links;

	assert_int_equal(glob(text(PINS "/nt_link_%s_0_*", fs_type), 0, NULL, &links), 0);
	for (size_t i = 0; i < links.gl_pathc; i++) {
		AUTO(close_fd)
		int fd = MUST(bpf_prog_get_fd_by_id(pinned_program(links.gl_pathv[i])));
		struct bpf_prog_info program = {};

		MUST(bpf_obj_get_info_by_fd(fd, &program, &(uint32_t){ sizeof(program) }));
		total += (int64_t)program.recursion_misses;
	}
	globfree(&links);
	return total;
}

static int64_t copies_attached(void)
{
	return pins_named(text("nt_link_%s_*_nt_%s_free", fs_type, fs_type));
}

static void create_on_one_cpu(const void *argument)
{
	const char *dir = strdup(argument);

	bind_to_one_cpu();
	for (int round = 0; task_may_go_on(); round++) {
		make_files(dir, 50);
		remove_files(dir, 50);
		make_file(text("%s/kept%d", dir, round));
	}
}

static bool some_were_skipped(void)
{
	return !kernel_preempts() || recursion_misses() >= 20;
}

static bool has_backups(void)
{
	return copies_attached() > 1;
}

static void preemption_load(const char *name, bool (*until)(void))
{
	pid_t tasks[CREATORS];

	for (int i = 0; i < CREATORS; i++)
		tasks[i] = task_start(pod.container, create_on_one_cpu,
				      text("%s/%s%d", pod.empty_dir, name, i));
	agent_run_for(2000);
	AWAIT(until());
	for (int i = 0; i < CREATORS; i++)
		task_stop(tasks[i]);
}

/* Enough for the agent to take a miss that no backup answered for a loss. */
static void skip_some_checks(void)
{
	for (int check = 0; check < 5; check++, node.skipped_ms += 1000)
		agent_tick();
}

static void await_repair(void)
{
	AWAIT(!snapshot()->degraded && !snapshot()->gauges[NODE_INODES].error_bound);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
}

static void exact_when_tasks_preempt_each_other(void **state)
{
	(void)state;
	preemption_load("a", some_were_skipped);
	print_message("%" PRId64 " misses, %llu answered by backups\n", recursion_misses(),
		      control_map()->rescued);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
	assert_int_equal(held(pod.uid, LOCATION_ELSEWHERE), 0);
	assert_int_equal(copies_attached(), kernel_preempts() ? FIRST_COPIES : 1);
}

/* The agent is told that the kernel does not preempt, and has to find out. */
static void real_misses_are_noticed_and_repaired(void **state)
{
	(void)state;
	agent_remove();
	write_file("cmdline", "preempt=none\n");
	MUST(mount("cmdline", "/proc/cmdline", NULL, MS_BIND, NULL));
	agent_start();
	MUST(umount("/proc/cmdline"));
	assert_int_equal(copies_attached(), 1);

	preemption_load("b", has_backups);
	assert_true(snapshot()->lost_events[LOSS_RECURSION] > 0);
	node.skipped_ms += 60000; /* the pause between two repairs */
	await_repair();
	/* What the lone copy missed while the others were loaded says nothing against those. */
	skip_some_checks();
	assert_int_equal(copies_attached(), FIRST_COPIES);
}

/* No load makes the kernel skip three copies at will. */
static void feign_a_miss(void)
{
	control_map()->miss_balance--;
}

static void backups_come_in_steps_and_stay(void **state)
{
	(void)state;
	agent_remove();
	agent_start();
	feign_a_miss();
	AWAIT_EQUAL(copies_attached(), FIRST_COPIES);
	agent_stop();
	feign_a_miss();
	agent_start();
	assert_int_equal(copies_attached(), FIRST_COPIES);
	feign_a_miss();
	AWAIT_EQUAL(copies_attached(), MOST_COPIES);
	agent_stop();
	agent_start();
	assert_int_equal(copies_attached(), MOST_COPIES);
	assert_int_equal(lost_events(), 3);
	node.skipped_ms += 60000;
	await_repair();
	make_files(text("%s/by-eight", pod.empty_dir), 100);
	AWAIT_EQUAL(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
}

/* The programs are blinded for a while, and the loss is put down as the kernel's would be. */
static void missed_creates_and_frees_are_repaired(void **state)
{
	const char *dir = strdup(text("%s/blind", pod.empty_dir));
	volatile struct nt_control *control = control_map();
	bool can_verify = streq(fs_type, "xfs") || kernel_at_least(6, 15);
	uint32_t dev = control->fs[FS_NODE].dev;
	int64_t growth, used;
	int fd;

	(void)state;
	make_files(dir, 300);
	cgroup_enter("/host");
	make_files("var/host", 100);
	cgroup_enter("/");
	AWAIT_EQUAL(held("/host", LOCATION_ELSEWHERE), 101);
	growth = growth_of(pod.uid, PART_OWN);

	control->fs[FS_NODE].dev = 0;
	make_files(text("%s/unseen", dir), 50);
	cgroup_enter("/host");
	make_file("var/host/unseen");
	cgroup_enter("/");
	fd = open_unlinked(dir);
	used = inodes_used("var");
	remove_files(dir, 200);
	remove_files("var/host", 40);
	AWAIT_EQUAL(inodes_used("var"), used - 240);
	control->fs[FS_NODE].dev = dev;
	control->lost.recursion += 53 + 240;

	assert_true(snapshot()->degraded);
	assert_true(held(pod.uid, LOCATION_EMPTYDIR) > inodes_under(pod.empty_dir) + 1);
	assert_true(held(pod.uid, LOCATION_EMPTYDIR) -
			    (int64_t)snapshot()->gauges[NODE_INODES].error_bound <=
		    inodes_under(pod.empty_dir) + 1);
	/* The next agent has to finish what this one began. */
	AWAIT(dirs_in_state(NT_DIR_SUPERSEDED));
	assert_int_equal(growth_of(pod.uid, PART_OWN), growth);
	agent_stop();
	agent_open();
	growth = growth_of(pod.uid, PART_OWN);
	AWAIT(!snapshot()->degraded);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir) + 1);
	/* Nothing says who made the unseen file outside, so it stays unattributed. */
	assert_int_equal(held("/host", LOCATION_ELSEWHERE), can_verify ? 61 : 101);
	assert_int_equal(growth_of(pod.uid, PART_OWN), growth);
	close(fd);
}

static void a_pod_that_found_no_free_slot_is_taken_in_later(void **state)
{
	const uint64_t squatter = NT_OWNER_DIRECTORY - 1;
	struct test_pod late;

	(void)state;
	AWAIT(!dirs_in_state(NT_DIR_SUPERSEDED));
	replace_slots(NT_OWNER_FREE, squatter);
	pod_create(&late);
	make_files(late.empty_dir, 30);
	AWAIT(snapshot()->lost_events[LOSS_OWNERS_FULL] > 0 && holder(late.uid).running);
	agent_tick();
	assert_true(snapshot()->degraded);
	assert_int_equal(reclaimable(late.uid), 0);

	replace_slots(squatter, NT_OWNER_FREE);
	pod_await(&late);
	AWAIT(!snapshot()->degraded);
}

/* Sends the agent's log to the file "log". Returns the descriptor for log_restore. */
static int log_capture(void)
{
	AUTO(close_fd) int log = MUST(open("log", O_WRONLY | O_CREAT | O_TRUNC, 0644));
	int terminal = MUST(dup(STDERR_FILENO));

	MUST(dup2(log, STDERR_FILENO));
	return terminal;
}

static void log_restore(int terminal)
{
	MUST(dup2(terminal, STDERR_FILENO));
	close(terminal);
}

/* There are enough descriptors to find the pod, but not to descend into its tree. */
static void a_walk_that_fails_is_reported_once_and_repaired(void **state)
{
	const volatile struct nt_control *control = control_map();
	uint64_t earlier = control->lost.walk;
	struct test_pod deep;
	struct rlimit usual;
	int64_t counted;
	bool degraded;
	int terminal;

	(void)state;
	agent_stop(); /* which ends the back-off of earlier repairs */
	agent_open();
	/* A search would find the pod before its files, and hold descriptors that we count on. */
	agent_await_rest();
	pod_create(&deep);
	make_files(text("%s/1/2/3/4/5/6/7/8/9/10/11/12", deep.empty_dir), 30);
	terminal = log_capture();
	MUST(getrlimit(RLIMIT_NOFILE, &usual));
	MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ descriptor_limit(7), usual.rlim_max }));
	/* A repair has ended, and its walk has failed too. */
	AWAIT(control->repaired.walk > earlier &&
	      snapshot()->lost_events[LOSS_WALK] > control->repaired.walk);
	/* Before the limit is lifted: from then on, a repair can succeed at any moment. */
	degraded = snapshot()->degraded;
	counted = held(deep.uid, LOCATION_EMPTYDIR);
	MUST(setrlimit(RLIMIT_NOFILE, &usual));
	log_restore(terminal);
	assert_true(degraded);
	assert_true(counted < inodes_under(deep.empty_dir));
	shell("test $(grep -c 'could not be read to its end' log) = 1");

	AWAIT(!snapshot()->degraded);
	AWAIT_EQUAL(held(deep.uid, LOCATION_EMPTYDIR), inodes_under(deep.empty_dir));
}

static void a_full_map_is_reported_once_and_repaired(void **state)
{
	int terminal;

	(void)state;
	agent_remove();
	remove_tree(pod.empty_dir);
	make_dirs(pod.empty_dir);
	node.config.max_inodes = 32 * NT_CHUNK_INODES;
	agent_start();

	terminal = log_capture();
	make_files("var/filler", 40 * NT_CHUNK_INODES);
	make_files(pod.empty_dir, 500);
	agent_run_for(1500);
	make_files(text("%s/more", pod.empty_dir), 100);
	agent_run_for(1500);
	log_restore(terminal);
	assert_true(snapshot()->lost_events[LOSS_INODES_FULL] > 0);
	assert_true(snapshot()->degraded);
	/* What is in a directory that found no room itself counts as `elsewhere`. */
	assert_in_range(held(pod.uid, LOCATION_EMPTYDIR), 1 + 500, inodes_under(pod.empty_dir));
	shell("test $(grep -c 'inodes_full.*raise --max-inodes' log) = 1");

	remove_tree("var/filler");
	await_repair();
}

int loss_tests(const char *type)
{
	const struct CMUnitTest everywhere[] = {
		EXACT_TEST(exact_when_tasks_preempt_each_other),
		cmocka_unit_test(missed_creates_and_frees_are_repaired),
		cmocka_unit_test(a_pod_that_found_no_free_slot_is_taken_in_later),
		cmocka_unit_test(a_walk_that_fails_is_reported_once_and_repaired),
		cmocka_unit_test(a_full_map_is_reported_once_and_repaired),
	};
	const struct CMUnitTest with_real_misses[] = {
		cmocka_unit_test(real_misses_are_noticed_and_repaired),
	};
	const struct CMUnitTest with_feigned_misses[] = {
		cmocka_unit_test(backups_come_in_steps_and_stay),
	};
	int failed;

	fs_type = type;
	node_prepare(type);
	pod_create(&pod);
	agent_start();
	failed = cmocka_run_group_tests(everywhere, NULL, NULL);
	node.config.max_inodes = 1 << 20;
	if (kernel_preempts())
		return failed + cmocka_run_group_tests(with_real_misses, NULL, NULL);
	return failed + cmocka_run_group_tests(with_feigned_misses, NULL, NULL);
}
