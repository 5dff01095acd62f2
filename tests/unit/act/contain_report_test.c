/* What is said of containments, and how often. The Event sender is replaced at link time. */
#include "act/contain_report.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "check.h"

#define PODS	  250
#define MINUTE_MS UINT64_C(60000)

struct kube_events {
	struct buffer sent; /* "Reason Kind/name" a line */
	char last[1025];    /* message */
	size_t count;
};

void events_emit(struct kube_events *events, const struct event_object *object,
		 enum event_type type, const char *reason, const char *message)
{
	assert_int_equal(type == EVENT_NORMAL, streq(reason, "InodeContainmentEnded"));
	assert_in_range(snprintf(events->last, sizeof(events->last), "%s", message), 1, 1024);
	buffer_printf(&events->sent, "%s %s/%s\n", reason, object->kind, object->name);
	events->count++;
}

size_t events_waiting(const struct kube_events *events)
{
	(void)events;
	return 0;
}

static struct scene {
	struct kube_events events;
	struct history history;
	struct contain_reporter reporter;
	struct snapshot snapshot;
	struct verdict verdict;
	struct holder holders[PODS];
	struct holder_row rows[PODS];
	struct pod pods[PODS];
	char names[PODS][16];
} scene;

static const struct containment for_pressure = { CONTAINMENT_ACTIVE, TRIGGER_HARD, PART_OWN,
						 .climb = { 40000, 120000 } };
static const struct containment at_limit = { CONTAINMENT_ACTIVE, TRIGGER_LIMIT, .part = PART_OWN };

/* A new agent, which has only the history. */
static void restart(uint64_t down_ms)
{
	contain_reporter_free(&scene.reporter);
	scene.snapshot.now_ms += down_ms;
	history_begin(&scene.history, scene.snapshot.now_ms);
	scene.reporter =
		(struct contain_reporter){ &scene.history,
					   .sender = { &scene.events, .node_name = "n1" } };
}

static int setup(void **state)
{
	static const struct spot spot = { "/host", "app", "/tmp/a\033[2J\n", "php" };

	(void)state;
	memset(&scene, 0, sizeof(scene));
	scene.snapshot = (struct snapshot){ clock_now_ms() + MINUTE_MS, .holders = scene.holders,
					    .holder_count = PODS,	.seeded = true,
					    .clustered = true,		.pods_synced = true,
					    .contain = CONTAIN_READY };
	scene.verdict.gauges[NODE_INODES] = (struct gauge_verdict){
		NODE_INODES,	   .total = 100000,
		.free = 7900,	   .trigger = TRIGGER_HARD,
		.threshold = 8000, .hard_threshold = 8000,
		.shortfall = 100,  .rows = scene.rows,
		.row_count = PODS,
	};
	for (unsigned i = 0; i < PODS; i++) {
		char *name = scene.names[i];

		snprintf(name, sizeof(scene.names[i]), "p%u", i);
		scene.pods[i] =
			(struct pod){ .namespace = "ops",
				      .name = name,
				      .uid = name,
				      .controller = { "apps/v1", "DaemonSet", "logs", "c" } };
		scene.holders[i] =
			(struct holder){ name, hash_text(name), &scene.pods[i], .quota = 50000 };
		scene.holders[i].holdings[NODE_INODES] =
			(struct holding){ .amount[LOCATION_LAYER] = 50000,
					  .spots[PART_OWN] = &spot };
		scene.rows[i] =
			(struct holder_row){ &scene.holders[i],
					     &scene.holders[i].holdings[NODE_INODES], i + 1,
					     .limit = 50000, .limit_source = LIMIT_OF_NAMESPACE };
	}
	history_init(&scene.history);
	restart(0);
	return 0;
}

static int teardown(void **state)
{
	(void)state;
	contain_reporter_free(&scene.reporter);
	history_free(&scene.history);
	buffer_free(&scene.events.sent);
	return 0;
}

/* Steps for that long. Whoever is contained keeps trying, if `trying`. */
static void pass(uint64_t ms, uint64_t step_ms, bool trying)
{
	for (uint64_t gone_ms = 0; gone_ms < ms; gone_ms += step_ms) {
		scene.snapshot.now_ms += step_ms;
		for (enum gauge_id id = 0; id < GAUGES; id++)
			scene.verdict.gauges[id].now_ms = scene.snapshot.now_ms;
		for (size_t i = 0; trying && i < PODS; i++) {
			scene.holders[i].refusals.last_ms = scene.snapshot.now_ms;
			scene.holders[i].refusals.for_pressure[FS_NODE]++;
		}
		contain_report(&scene.reporter, &scene.snapshot, &scene.verdict);
		history_tick(&scene.history, scene.snapshot.now_ms);
	}
}

static void pass_seconds(uint64_t seconds)
{
	pass(seconds * 1000, 1000, true);
}

/* Since the last time. */
static void assert_sent(const char *want)
{
	assert_string_equal(buffer_text(&scene.events.sent), want);
	buffer_free(&scene.events.sent);
}

static uint64_t counted(const char *trigger, const char *result)
{
	uint64_t count = 0;

	TABLE_EACH(struct nt_sum, sum, &scene.history.counters.sums)
		if (streq(sum->action, "contain") && streq(sum->trigger, trigger) &&
		    streq(sum->result, result))
			count += sum->count;
	return count;
}

static void assert_entry_has(const char *result, const char *part)
{
	AUTO(free_memory) char *member = xasprintf("\"result\":\"%s\"", result);

	TABLE_EACH(struct nt_decision, entry, &scene.history.entries)
		if (strstr(entry->json, member)) {
			if (!strstr(entry->json, part))
				fail_msg("no %s in %s", part, entry->json);
			return;
		}
	fail_msg("no entry is %s", result);
}

#define EVERYWHERE(reason) reason " Pod/p0\n" reason " DaemonSet/logs\n" reason " Node/n1\n"

static void a_cause_is_told_why_and_reminded_and_released(void **state)
{
	(void)state;
	scene.rows[0].containment = for_pressure;
	pass_seconds(600);
	assert_sent(EVERYWHERE("InodeContained"));
	assert_string_equal(
		scene.events.last,
		"No more inodes for pod ops/p0. Its creates in its own directories on nodefs fail with EDQUOT (Disk quota exceeded) for its part in the node's inode pressure, until that ends or it deletes files. It holds 50000 inodes there, and gained 40000 in 2 minutes. nodefs has 7900 of 100000 inodes free (7.9%), under the hard threshold of 8000, and needs 100 more. Stop the growth, and delete the files or the pod. The growth is in app: /tmp/a\\x1b[2J\\x0a, written by php.");
	assert_entry_has("contained", "\"threshold\":8000,\"part\":\"own\",\"climb\":40000");
	pass_seconds(1);
	assert_sent(EVERYWHERE("InodeContained"));

	scene.rows[0].containment = (struct containment){ 0 };
	pass_seconds(30);
	assert_sent(EVERYWHERE("InodeContainmentEnded"));
	assert_int_equal(counted("hard", "contained"), 1);
	assert_int_equal(counted("hard", "released"), 1);
	assert_entry_has("released", "\"workload\":\"logs\"");
	assert_entry_has("released", "\"creates_refused\":602");
}

static void one_that_comes_back_counts_again_and_its_last_event_is_true(void **state)
{
	(void)state;
	scene.pods[0].controller.kind = NULL;
	for (int i = 0; i < 20; i++) {
		scene.rows[0].containment = i % 2 ? (struct containment){ 0 } : for_pressure;
		pass_seconds(5);
	}
	assert_int_equal(counted("hard", "contained"), 10);
	assert_int_equal(counted("hard", "released"), 10);
	assert_sent("InodeContained Pod/p0\nInodeContained Node/n1\n"
		    "InodeContainmentEnded Pod/p0\nInodeContainmentEnded Node/n1\n"
		    "InodeContained Pod/p0\nInodeContained Node/n1\n");
	pass_seconds(600);
	assert_sent("InodeContainmentEnded Pod/p0\nInodeContainmentEnded Node/n1\n");
}

static void a_restart_neither_counts_nor_tells_it_again(void **state)
{
	(void)state;
	scene.rows[0].containment = for_pressure;
	scene.rows[1].containment = at_limit;
	pass_seconds(5);
	assert_sent(EVERYWHERE("InodeContained") "InodeLimitReached Pod/p1\n");
	restart(20 * MINUTE_MS);

	/* Until it knows the pods, its verdict says nothing of them. */
	scene.snapshot.pods_synced = false;
	scene.verdict.gauges[NODE_INODES].row_count = 0;
	pass_seconds(5);
	scene.snapshot.pods_synced = true;
	scene.verdict.gauges[NODE_INODES].row_count = PODS;
	pass_seconds(120);
	assert_sent("");
	assert_int_equal(counted("hard", "contained") + counted("limit", "contained"), 2);
	assert_int_equal(counted("hard", "released") + counted("limit", "released"), 0);
}

static void a_release_between_two_agents_is_recorded_once(void **state)
{
	(void)state;
	scene.rows[0].containment = for_pressure;
	pass_seconds(1);
	assert_sent(EVERYWHERE("InodeContained"));
	scene.rows[0].containment = (struct containment){ 0 };
	for (int i = 0; i < 2; i++) {
		restart(60 * MINUTE_MS);
		pass_seconds(3);
	}
	assert_sent(EVERYWHERE("InodeContainmentEnded"));
	assert_int_equal(counted("hard", "released"), 1);
	assert_entry_has("released",
			 "threshold again. An earlier agent last saw it contained at 2");
}

static void a_pod_that_is_gone_is_released_without_an_event(void **state)
{
	(void)state;
	scene.rows[PODS - 1].containment = for_pressure;
	pass_seconds(1);
	buffer_free(&scene.events.sent);
	scene.snapshot.holder_count = scene.verdict.gauges[NODE_INODES].row_count = PODS - 1;
	pass_seconds(3);
	assert_sent("");
	assert_entry_has("released", "It is gone.");
}

static void a_cgroup_is_told_of_on_the_node(void **state)
{
	(void)state;
	scene.holders[0].kind = HOLDER_CGROUP;
	scene.holders[0].pod = NULL;
	scene.holders[0].id = "/spool\n\xff.service";
	scene.rows[0].containment = for_pressure;
	pass_seconds(1);
	assert_non_null(
		strstr(scene.events.last, "cgroup /spool\\x0a\\xff.service. Its creates on"));
	scene.rows[0].containment = (struct containment){ 0 };
	pass_seconds(3);
	assert_sent("InodeContained Node/n1\nInodeContainmentEnded Node/n1\n");
}

static void inodes_that_take_the_disk_are_told_of_in_bytes(void **state)
{
	struct gauge_verdict *bytes = &scene.verdict.gauges[NODE_BYTES];
	struct holder_row row = { scene.holders, &scene.holders[0].holdings[NODE_BYTES],
				  .containment = for_pressure };

	(void)state;
	scene.holders[0].holdings[NODE_BYTES].metadata[PART_OWN] = 3 << 20;
	*bytes = (struct gauge_verdict){ NODE_BYTES, .total = 1 << 30, .rows = &row,
					 .row_count = 1 };
	pass_seconds(1);
	assert_non_null(
		strstr(scene.events.last,
		       "disk pressure, until that ends or it deletes files. It holds 3MiB there"));

	/* The end of one of two reasons is no end. */
	scene.rows[0].containment = for_pressure;
	pass_seconds(1);
	bytes->row_count = 0;
	pass_seconds(3);
	assert_sent(EVERYWHERE("InodeContained"));
	assert_entry_has("released", "\"resource\":\"bytes\"");
}

static void what_is_not_in_force_has_an_entry_alone(void **state)
{
	(void)state;
	scene.snapshot.contain_problem = "add bpf to lsm=";
	scene.rows[0].containment = scene.rows[1].containment = for_pressure;
	scene.rows[0].containment.state = CONTAINMENT_OBSERVED;
	scene.rows[1].containment.state = CONTAINMENT_UNABLE;
	pass_seconds(700);
	scene.rows[0].containment = scene.rows[1].containment = (struct containment){ 0 };
	pass_seconds(5);
	assert_sent("");
	assert_int_equal(counted("hard", "observed"), 1);
	assert_int_equal(counted("hard", "failed"), 1);
	assert_int_equal(counted("hard", "released"), 0);
	assert_entry_has("failed", "\"answer\":\"add bpf to lsm=\"");
}

static void a_pod_that_is_back_at_its_limit_is_no_news(void **state)
{
	(void)state;
	for (int i = 0; i < 9; i++) {
		scene.rows[0].containment = i % 2 ? (struct containment){ 0 } : at_limit;
		pass_seconds(50);
	}
	assert_sent("InodeLimitReached Pod/p0\n");
	assert_non_null(strstr(
		scene.events.last,
		"fail with EDQUOT (Disk quota exceeded) at its limit of 50000 inodes, set by its Namespace,"));
	scene.rows[0].containment = for_pressure;
	pass_seconds(120);
	assert_int_equal(counted("limit", "released"), 4);
	scene.rows[0].containment = (struct containment){ 0 };
	pass_seconds(2);
	assert_int_equal(counted("limit", "contained"), 5);
	assert_int_equal(counted("limit", "released"), 5);
}

static void a_full_node_at_its_limits_tells_each_once_and_then_one_a_minute(void **state)
{
	(void)state;
	for (size_t i = 0; i < PODS; i++)
		scene.rows[i].containment = at_limit;
	pass_seconds(1);
	assert_int_equal(scene.events.count, ALLOWANCE_AT_ONCE);

	/* A cause does not wait behind them. */
	buffer_free(&scene.events.sent);
	scene.rows[PODS - 1].containment = for_pressure;
	pass(1, 1, true);
	assert_non_null(strstr(buffer_text(&scene.events.sent), "InodeContained Pod/p249\n"));
	scene.rows[PODS - 1].containment = at_limit;
	pass(8 * MINUTE_MS, 5000, true);
	assert_int_equal(scene.events.count, PODS + 6);

	pass(2 * MINUTE_MS, 5000, true);
	scene.events.count = 0;
	pass(10 * MINUTE_MS, 20000, true);
	assert_int_equal(scene.events.count, 10);
	assert_null(strstr(strstr(scene.events.sent.data, "Pod/p1\n") + 1, "Pod/p1\n"));
}

static void a_pod_that_rests_at_its_limit_is_not_reminded(void **state)
{
	(void)state;
	scene.rows[0].containment = at_limit;
	pass(120 * MINUTE_MS, MINUTE_MS, false);
	assert_sent("InodeLimitReached Pod/p0\n");
	pass_seconds(1);
	assert_sent("InodeLimitReached Pod/p0\n");
}

static void a_workload_has_one_event_for_all_its_replicas(void **state)
{
	(void)state;
	for (size_t i = 0; i < PODS; i++)
		scene.rows[i].containment = for_pressure;
	pass(5 * MINUTE_MS, 5000, true);
	assert_int_equal(scene.events.count, PODS + 2);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_cause_is_told_why_and_reminded_and_released),
		TEST(one_that_comes_back_counts_again_and_its_last_event_is_true),
		TEST(a_restart_neither_counts_nor_tells_it_again),
		TEST(a_release_between_two_agents_is_recorded_once),
		TEST(a_pod_that_is_gone_is_released_without_an_event),
		TEST(a_cgroup_is_told_of_on_the_node),
		TEST(inodes_that_take_the_disk_are_told_of_in_bytes),
		TEST(what_is_not_in_force_has_an_entry_alone),
		TEST(a_pod_that_is_back_at_its_limit_is_no_news),
		TEST(a_full_node_at_its_limits_tells_each_once_and_then_one_a_minute),
		TEST(a_pod_that_rests_at_its_limit_is_not_reminded),
		TEST(a_workload_has_one_event_for_all_its_replicas),
	};

	log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
