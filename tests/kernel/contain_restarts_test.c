/* Caps outlast an agent, but not for long. */
#include <bpf/bpf.h>
#include <fcntl.h>
#include <signal.h>

#include "abi/cap_rows.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "kernel/capping.h"

#define SERVICE "/system.slice/leaky.service"
#define MANY	40

static struct test_pod pod;
static const char *fs_type;

static int64_t pod_may_create(void)
{
	return creates_allowed(pod.container, pod.empty_dir, MANY);
}

static void caps_and_refusals_survive_a_restart_with_an_overlap(void **state)
{
	struct cap caps[] = { limit_of(&pod, 10), room_of(SERVICE, PART_ELSEWHERE, 5) };

	(void)state;
	assert_int_equal(creates_allowed(SERVICE, "var", 1), 1);
	AWAIT_EQUAL(held(SERVICE, LOCATION_ELSEWHERE), 1);
	caps_apply(caps, ARRAY_SIZE(caps));
	assert_int_equal(pod_may_create(), 10);
	agent_stop();
	assert_int_equal(pod_may_create(), 0);
	assert_int_equal(creates_allowed(SERVICE, "var", 2), 2);

	overlap_begin();
	agent_start();
	ledger_keep_caps(node.ledger, agent_now_ms());
	assert_int_equal(holder(pod.uid).quota, caps[0].limit);
	assert_int_equal(holder(pod.uid).refusals.for_limit, 2);
	assert_int_equal(creates_allowed(SERVICE, "var", MANY), 3);
	remove_some(pod.empty_dir, 4);
	assert_int_equal(pod_may_create(), 4);
	assert_int_equal(holder(pod.uid).refusals.for_limit, 3);
	assert_int_equal(holder(SERVICE).refusals.for_pressure[FS_NODE], 1);
	overlap_end();
	assert_int_equal(pod_may_create(), 0);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));

	/* The new agent's first verdict drops what it does not name. */
	cap_apply(caps[0]);
	assert_int_equal(creates_allowed(SERVICE, "var", MANY), MANY);
	assert_int_equal(pod_may_create(), 0);
	assert_int_equal(holder(pod.uid).refusals.for_limit, 5);
}

/* Sets a limit whose lease has only so long to run. Returns when that ends. */
static uint64_t limit_for(uint64_t ms)
{
	struct cap cap = limit_of(&pod, 0);
	uint64_t end_ms = agent_now_ms() + ms;

	/* A guest has only just booted. */
	while (end_ms <= NT_CAP_LEASE_MS) {
		sleep(1);
		end_ms = agent_now_ms() + ms;
	}
	ledger_set_caps(node.ledger, &cap, 1, end_ms - NT_CAP_LEASE_MS);
	return end_ms;
}

static void sleep_past(uint64_t ms)
{
	while (clock_now_ms() < ms + 20)
		usleep(50000);
}

static uint64_t lease_end_ms(void)
{
	AUTO(close_fd) int fd = MUST(bpf_obj_get(PINS "/nt_cap_control"));
	struct nt_cap_control control;

	MUST(bpf_map_lookup_elem(fd, &(uint32_t){ 0 }, &control));
	return control.deadline_ns / 1000000;
}

static void keeping_renews_the_lease(void **state)
{
	uint64_t end_ms = limit_for(1000);

	(void)state;
	ledger_keep_caps(node.ledger, agent_now_ms());
	sleep_past(end_ms);
	assert_int_equal(pod_may_create(), 0);
}

/* Each of these agents ends before its first verdict. */
static void a_crash_loop_does_not_renew_the_lease(void **state)
{
	uint64_t end_ms;

	(void)state;
	limit_for(NT_CAP_LEASE_MS);
	end_ms = lease_end_ms();
	agent_stop();
	agent_open();
	assert_int_equal(lease_end_ms(), end_ms);
	ledger_keep_caps(node.ledger, agent_now_ms());
	assert_true(lease_end_ms() > end_ms);

	end_ms = lease_end_ms();
	agent_stop();
	agent_start();
	ledger_keep_caps(node.ledger, agent_now_ms());
	assert_int_equal(lease_end_ms(), end_ms);
}

/* The bounds hold however slow the machine is. */
static void create_once_lapsed(const void *argument)
{
	int dir = MUST(open(pod.empty_dir, O_PATH | O_DIRECTORY));
	uint64_t end_ms = *(const uint64_t *)argument;

	for (uint64_t began_ms = clock_now_ms(); !try_create(dir); began_ms = clock_now_ms()) {
		errno = ETIME;
		MUST(began_ms <= end_ms + 20 ? 0 : -1);
		usleep(50000);
	}
	MUST(clock_now_ms() + 20 >= end_ms ? 0 : -1);
}

static void caps_lapse_with_no_agent_and_stay_lapsed(void **state)
{
	uint64_t end_ms = limit_for(2000);

	(void)state;
	assert_true(NT_CAP_LEASE_MS < 60000);
	agent_stop();
	run_in(pod.container, create_once_lapsed, &end_ms);
	agent_start();
	ledger_keep_caps(node.ledger, agent_now_ms());
	assert_int_equal(pod_may_create(), MANY);
	assert_int_equal(holder(pod.uid).quota, 0);

	/* The same after a hang. */
	end_ms = limit_for(500);
	sleep_past(end_ms);
	ledger_keep_caps(node.ledger, agent_now_ms());
	assert_int_equal(pod_may_create(), MANY);
	cap_apply(limit_of(&pod, 3));
	assert_int_equal(pod_may_create(), 3);
}

static void clean_up_beside_an_agent(const void *unused)
{
	struct error error;
	int r = ledger_remove_pins(node.config.host_root, node.config.pin_dir, &error);

	(void)unused;
	errno = -r;
	MUST(r == -EBUSY ? 0 : -1);
}

static void cleanup_ends_caps_beside_a_hung_agent(void **state)
{
	(void)state;
	cap_apply(limit_of(&pod, 0));
	assert_int_equal(pod_may_create(), 0);
	run_in("/admin", clean_up_beside_an_agent, NULL);
	assert_int_equal(pod_may_create(), MANY);
	ledger_keep_caps(node.ledger, agent_now_ms());
	assert_int_equal(pod_may_create(), MANY);
}

static void a_limit_adds_up_both_filesystems_and_room_does_not(void **state)
{
	struct cap cap = room_of(pod.uid, PART_OWN, 2);

	(void)state;
	caps_apply(NULL, 0);
	disk_mount(streq(fs_type, "xfs") ? "ext4" : "xfs", "var/lib/containerd");
	container_start(&pod, &containerd);
	pod_await(&pod);
	AWAIT_EQUAL(holder(pod.uid).holdings[IMAGE_INODES].amount[LOCATION_LAYER],
		    inodes_under(pod.layer));
	cap_apply(limit_of(&pod, 10));
	assert_int_equal(creates_allowed(pod.container, pod.root, 6), 6);
	assert_int_equal(pod_may_create(), 4);
	remove_some(pod.empty_dir, 2);
	assert_int_equal(creates_allowed(pod.container, pod.root, MANY), 2);

	cap_apply(cap);
	assert_int_equal(creates_allowed(pod.container, pod.root, MANY), MANY);
	cap.bound[FS_IMAGE][PART_OWN] = true;
	cap.room[FS_IMAGE][PART_OWN] = 5;
	cap_apply(cap);
	assert_int_equal(creates_allowed(pod.container, pod.root, MANY), 5);
	assert_int_equal(pod_may_create(), 2);
	assert_int_equal(holder(pod.uid).refusals.for_pressure[FS_IMAGE], 1);
}

/* The old links are held open, as a link that the kernel has yet to release is. */
static void an_agent_without_the_switch_removes_the_program(void **state)
{
	int64_t pins = pins_named("nt_link_*") - links_by(BY_LSM) - links_by(BY_FMOD_RET);

	(void)state;
	cap_apply(limit_of(&pod, 0));
	agent_stop();
	overlap_begin();
	node.config.contain = false;
	agent_start();
	assert_int_equal(snapshot()->contain, CONTAIN_OFF);
	assert_int_equal(links_by(BY_LSM) + links_by(BY_FMOD_RET), 0);
	assert_int_equal(pins_named("nt_link_*"), pins);
	assert_int_equal(pod_may_create(), MANY);
	overlap_end();
	cap_apply(limit_of(&pod, 0));
	assert_int_equal(pod_may_create(), MANY);
	assert_int_equal(holder(pod.uid).quota, 0);
	assert_int_equal(held(pod.uid, LOCATION_EMPTYDIR), inodes_under(pod.empty_dir));
}

/* These pins have no map for caps, like those of the release before. */
static void cleanup_ends_the_caps_of_a_stopped_agent(void **state)
{
	(void)state;
	agent_stop();
	node.config.contain = true;
	agent_start();
	cap_apply(limit_of(&pod, 3));
	assert_int_equal(pod_may_create(), 3);
	overlap_begin();
	agent_remove();
	assert_int_equal(access(PINS, F_OK), -1);
	assert_int_equal(pod_may_create(), MANY);
	overlap_end();
}

/* It may overshoot until the agent's next step. */
static void check_limit_holds_after_a_step(const struct test_pod *of, struct cap cap)
{
	cap_apply(cap);
	assert_true(reclaimable(of->uid) >= (int64_t)cap.limit);
	assert_int_equal(creates_allowed(of->container, of->empty_dir, MANY), 0);
	assert_int_equal(holder(of->uid).quota, cap.limit);
	cap.limit = limit_of(of, MANY).limit;
	cap_apply(cap);
	assert_int_equal(creates_allowed(of->container, of->empty_dir, MANY), MANY);
}

static void a_limit_holds_with_more_volumes_than_a_cap_lists(void **state)
{
	struct test_pod wide;

	(void)state;
	agent_remove();
	pod_create(&wide);
	for (int i = 0; i < NT_CAP_SLOTS + MANY; i++)
		make_dirs(text("%s-%d", wide.empty_dir, i));
	agent_start();
	assert_int_equal(held(wide.uid, LOCATION_EMPTYDIR), 1 + NT_CAP_SLOTS + MANY);
	check_limit_holds_after_a_step(&wide, limit_of(&wide, 0));
	pod_delete(&wide);
}

static void a_limit_holds_past_a_full_map(void **state)
{
	const int room = 16 * NT_CHUNK_INODES;
	struct cap cap;

	(void)state;
	agent_remove();
	node.config.max_inodes = room;
	agent_start();
	cap = limit_of(&pod, 2 * room);
	assert_int_equal(creates_allowed(pod.container, pod.empty_dir, 3 * room), 3 * room);
	assert_true(snapshot()->lost_events[LOSS_INODES_FULL] > 0);
	check_limit_holds_after_a_step(&pod, cap);
}

int contain_restart_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		EXACT_TEST(caps_and_refusals_survive_a_restart_with_an_overlap),
		EXACT_TEST(cleanup_ends_caps_beside_a_hung_agent),
		EXACT_TEST(keeping_renews_the_lease),
		EXACT_TEST(a_crash_loop_does_not_renew_the_lease),
		EXACT_TEST(caps_lapse_with_no_agent_and_stay_lapsed),
		EXACT_TEST(a_limit_adds_up_both_filesystems_and_room_does_not),
		EXACT_TEST(an_agent_without_the_switch_removes_the_program),
		EXACT_TEST(cleanup_ends_the_caps_of_a_stopped_agent),
		cmocka_unit_test(a_limit_holds_with_more_volumes_than_a_cap_lists),
		cmocka_unit_test(a_limit_holds_past_a_full_map),
	};

	fs_type = type;
	node_prepare(type);
	pod_create(&pod);
	if (!capping_start())
		return unable_tests();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
