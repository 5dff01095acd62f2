/*
 * Creators that race end within 1% of a limit. $NT_CREATORS (8) says how many there are, and
 * $NT_RETRY_SECONDS (2) for how long they go on after the first EDQUOT.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/capping.h"
#include "kernel/hooks.h"
#include "kernel/isolation.h"
#include "kernel/objects.h"

/* Each creator can be off by one, whatever the limit, so a small one is the harder test. */
#define LIMIT		(125 * creators_wanted())
#define POD_DIRECTORIES 7
#define MOST_CREATORS	64

static struct test_pod containers[2]; /* of one pod */
static struct test_pod *const pod = containers;
static char empty_dirs[2][PATH_SIZE * 2];

static int64_t lost_before; /* this race */

static int setting(const char *name, int usual, int most)
{
	const char *given = getenv(name);
	long value = given ? strtol(given, NULL, 10) : usual;

	assert_in_range(value, 1, most);
	return (int)value;
}

static int creators_wanted(void)
{
	return setting("NT_CREATORS", 8, MOST_CREATORS);
}

static uint64_t retry_ms(void)
{
	return 1000 * (uint64_t)setting("NT_RETRY_SECONDS", 2, 600);
}

static int64_t inodes_of_pod(void)
{
	return inodes_under(pod->dir) + inodes_under(pod->logs) +
	       inodes_under(containers[0].layer) + inodes_under(containers[1].layer);
}

static const struct race {
	const char *name;
	bool overlay, retries;
	bool by_room;  /* in place of a limit, and worked out anew at each step */
	bool repaired; /* meanwhile, which moves every inode to a new slot */
} races[] = {
	{ "plain, stopping at EDQUOT", .overlay = false },
	{ "plain, retrying", .retries = true },
	{ "under overlayfs, stopping at EDQUOT", .overlay = true },
	{ "under overlayfs, retrying", .overlay = true, .retries = true },
	{ "retrying, with room in place of a limit", .retries = true, .by_room = true },
	{ "retrying, with room, during a repair", .retries = true, .by_room = true,
	  .repaired = true },
	{ "retrying during a repair", .overlay = true, .retries = true, .repaired = true },
};

struct creator {
	char dir[PATH_SIZE * 3];
	bool retries;
};

static void create(const void *argument)
{
	const struct creator *creator = argument;
	int dir = MUST(open(creator->dir, O_PATH | O_DIRECTORY));

	raise(SIGSTOP);
	while ((try_create(dir) || creator->retries) && task_may_go_on())
		;
}

/* What the agent's loop does. Returns the refusals so far: another snapshot would hide a gain. */
static int64_t step(struct cap *cap)
{
	struct holder found;

	agent_tick();
	found = holder(pod->uid);
	cap->room[FS_NODE][PART_OWN] -= found.holdings[NODE_INODES].growth[PART_OWN].gained;
	ledger_set_caps(node.ledger, cap, 1, agent_now_ms());
	return (int64_t)(found.refusals.for_limit + found.refusals.for_pressure[FS_NODE]);
}

static void step_for(struct cap *cap, uint64_t ms)
{
	for (uint64_t until_ms = clock_now_ms() + ms; clock_now_ms() < until_ms;)
		step(cap);
}

/* A repair moves the root of each of the pod's directories before the cap can name its new slot. */
static int64_t most_allowed(void)
{
	return LIMIT + LIMIT / 100 + (lost_events() > lost_before ? POD_DIRECTORIES : 0);
}

static void check_end(int64_t inodes, int64_t refusals)
{
	print_message("%" PRId64 " inodes for a limit of %d, after %" PRId64
		      " refusals, with %" PRId64 " programs\n",
		      inodes, LIMIT, refusals_of(pod->uid) - refusals,
		      links_by(mechanism_expected()));
	assert_in_range(inodes, LIMIT - LIMIT / 100, most_allowed());
	AWAIT_EQUAL(reclaimable(pod->uid), inodes_of_pod());
	assert_int_equal(held(pod->uid, LOCATION_ELSEWHERE), 0);
}

static struct creator creators[MOST_CREATORS];
static pid_t tasks[MOST_CREATORS];
static int creator_count, losses_feigned;

static void check_race(void **state)
{
	const struct race *race = *state;
	int count = creators_wanted();
	int64_t refusals = refusals_of(pod->uid), room;
	struct cap cap;

	for (int i = 0; i < count; i++, creator_count++) {
		snprintf(creators[i].dir, sizeof(creators[i].dir), "%s/%d",
			 race->overlay ? containers[i % 2].root : empty_dirs[i % 2], i);
		creators[i].retries = race->retries;
		make_dirs(creators[i].dir);
		tasks[i] = task_start(containers[i % 2].container, create, &creators[i]);
		task_await_rest(tasks[i]);
	}
	room = LIMIT - inodes_of_pod();
	cap = race->by_room ? room_of(pod->uid, PART_OWN, room) : limit_of(pod, room);
	lost_before = lost_events();
	cap_apply(cap);
	for (int i = 0; i < count; i++)
		MUST(kill(tasks[i], SIGCONT));
	AWAIT(step(&cap) > refusals);
	if (race->repaired) {
		control_map()->lost.recursion++;
		losses_feigned++;
		node.skipped_ms += 60000; /* the pause between two repairs */
		AWAIT(step(&cap) && dirs_in_state(NT_DIR_SUPERSEDED));
		/* The old slots are cleared as they are given up. */
		AWAIT(step(&cap) && !dirs_in_state(NT_DIR_SUPERSEDED));
	}
	step_for(&cap, race->retries && !race->repaired ? retry_ms() : 0);
	for (int i = 0; race->retries && i < count; i++)
		MUST(kill(tasks[i], SIGUSR1));
	for (int i = 0; i < count; i++)
		await_task(tasks[i]);
	check_end(inodes_of_pod(), refusals);
}

static int nothing_else_was_lost(void **state)
{
	return lost_events() == losses_feigned ? 0 : nothing_was_lost(state);
}

static int clear_race(void **state)
{
	caps_apply(NULL, 0);
	while (creator_count)
		remove_tree(creators[--creator_count].dir);
	return nothing_else_was_lost(state);
}

static void leak_from_the_start(const void *spec)
{
	container_run(spec);
	MUST(execl(
		"/bin/busybox", "sh", "-c",
		"exec 2>&-; leak() { while :; do true >/$1-$((i += 1)); done; }; leak a & leak b",
		NULL));
}

static void containers_leak_before_their_layers_are_found(void **state)
{
	struct cap cap = limit_of(pod, LIMIT - inodes_of_pod());
	int64_t refusals = refusals_of(pod->uid), by_runtime = 0, inodes;
	int64_t layers = held(pod->uid, LOCATION_LAYER);
	int64_t full = inodes_used("var") + LIMIT - inodes_of_pod();
	struct test_pod late[2];

	(void)state;
	lost_before = lost_events();
	cap_apply(cap);
	for (size_t i = 0; i < ARRAY_SIZE(late); i++) {
		late[i] = next_container(pod);
		container_mount(&late[i], &containerd);
		by_runtime += inodes_under(late[i].layer);
	}
	for (size_t i = 0; i < ARRAY_SIZE(late); i++) {
		late[i].process = task_start(late[i].container, leak_from_the_start,
					     &(struct container_spec){ .pod = &late[i] });
		task_await_rest(late[i].process);
		MUST(kill(late[i].process, SIGCONT));
	}
	/* First the kernel is on its own, and then the agent walks the layers under the leak. */
	for (uint64_t until_ms = await_deadline(); inodes_used("var") < full - LIMIT / 100;
	     usleep(100000))
		assert_true(clock_now_ms() < until_ms);
	usleep(500000);
	AWAIT(refusals_of(pod->uid) > refusals);
	AWAIT(held(pod->uid, LOCATION_LAYER) > layers && !holder(pod->uid).walking);
	step_for(&cap, retry_ms());
	for (size_t i = 0; i < ARRAY_SIZE(late); i++)
		cgroup_remove(late[i].container);

	inodes = inodes_of_pod() + inodes_under(late[0].layer) + inodes_under(late[1].layer);
	print_message("%" PRId64 " inodes for a limit of %d, %" PRId64 " of them the runtime's\n",
		      inodes, LIMIT, by_runtime);
	assert_in_range(inodes, LIMIT - LIMIT / 100, most_allowed() + by_runtime);
	AWAIT_EQUAL(reclaimable(pod->uid), inodes);
}

/* Where the kernel skips programs, so many busy tasks soon have the agent attach all its copies. */
static void backups_for_a_crowd(void)
{
	if (!kernel_at_least(7, 0))
		return;
	agent_open();
	control_map()->backups_needed = BACKUPS_MANY;
	agent_stop();
}

int contain_race_tests(const char *type)
{
	struct CMUnitTest tests[ARRAY_SIZE(races) + 1] = {
		[ARRAY_SIZE(races)] = cmocka_unit_test_teardown(
			containers_leak_before_their_layers_are_found, nothing_else_was_lost),
	};

	for (size_t i = 0; i < ARRAY_SIZE(races); i++)
		tests[i] = (struct CMUnitTest){ races[i].name, check_race, NULL, clear_race,
						(void *)&races[i] };
	node_prepare(type);
	image_with_busybox();
	pod_create(pod);
	containers[1] = next_container(pod);
	for (size_t i = 0; i < ARRAY_SIZE(containers); i++) {
		container_start(&containers[i], &containerd);
		snprintf(empty_dirs[i], sizeof(empty_dirs[i]), "%s-%zu", pod->empty_dir, i);
		make_dirs(empty_dirs[i]);
	}
	/* Emulated creates are slow, so there most of the limit is filled once for all races. */
	make_files(pod->empty_dir, SIZED(0, LIMIT * 6 / 10));
	backups_for_a_crowd();
	if (!capping_start())
		return unable_tests();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
