/* A log shipper that keeps a pod's deleted files open, against the real record and policy. */
#include <math.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "check.h"
#include "growth/series.h"
#include "policy/explain.h"
#include "timeline/sim.h"

#define TOTAL	  1000000
#define SEARCH_MS 30
#define SECOND	  INT64_C(1000)
#define HOUR	  (3600 * SECOND)
#define DAY	  (24 * HOUR)

enum {
	DB,
	WEB,
	SHIPPER,
	HOLDERS,
};

struct node {
	struct eviction_config config;
	struct record record;
	struct eviction_policy policy;
	struct snapshot snapshot;
	struct verdict verdict;
	struct holder holders[HOLDERS];
	struct pod pods[HOLDERS];

	uint64_t amounts[HOLDERS]; /* the shipper's is what it is known to keep */
	double rates[HOLDERS];	   /* a second; the shipper's is what web writes and then deletes */
	double fractions[HOLDERS];
	uint64_t unfound; /* of web's amount: deleted, and open in the shipper */
	struct handover handover;
	struct open_search search;
	uint64_t search_ms, pause_ms; /* that one takes, and between two */
	uint64_t rest_ms;	      /* between two, even if the second is wanted at once */
	unsigned searches;
	const char *victim; /* the first */
};

static const struct gauge_verdict *verdict_of(const struct node *node)
{
	return &node->verdict.gauges[NODE_INODES];
}

static enum part part_of(int who)
{
	return who == SHIPPER ? PART_ELSEWHERE : PART_OWN;
}

static struct holding *holding_of(struct node *node, int who)
{
	return &node->holders[who].holdings[NODE_INODES];
}

static void web_deletes(struct node *node, uint64_t amount, uint64_t since_ms)
{
	struct nt_series *deleted = &node->handover.deleted;

	series_add(deleted, 0, deleted->at_ms, node->snapshot.now_ms);
	series_backdate(deleted, (int64_t)amount, (int64_t)since_ms, (int64_t)deleted->at_ms);
	node->unfound += amount;
}

static void search_advance(struct node *node)
{
	uint64_t now_ms = node->snapshot.now_ms;

	if (!node->search.running_ms || now_ms < node->search.running_ms + node->search_ms)
		return;
	node->search = (struct open_search){ true, node->search.running_ms, .ended_ms = now_ms };
	node->amounts[WEB] -= node->unfound;
	node->amounts[SHIPPER] += node->unfound;
	node->snapshot.handover_count = node->unfound > 0;
	node->unfound = 0;
}

static void measure(struct node *node)
{
	struct gauge *gauge = &node->snapshot.gauges[NODE_INODES];

	search_advance(node);
	gauge->search = node->search;
	gauge->free = TOTAL - gauge->unattributed;
	for (int who = 0; who < HOLDERS; who++) {
		holding_of(node, who)->amount[who == SHIPPER ? LOCATION_ELSEWHERE : LOCATION_LOGS] =
			node->amounts[who];
		gauge->free -= node->amounts[who];
		gauge->used_growth.gained += holding_of(node, who)->growth[part_of(who)].gained;
	}
	holding_of(node, WEB)->kept_by_others[PART_OWN] = node->amounts[SHIPPER];
	holding_of(node, SHIPPER)->kept =
		(struct kept){ node->amounts[SHIPPER], node->amounts[SHIPPER], &node->holders[WEB],
			       node->amounts[SHIPPER] };
	record_observe(&node->record, &node->snapshot);

	if (node->snapshot.handover_count)
		node->handover.deleted = (struct nt_series){ 0 };
	node->snapshot.handover_count = 0;
	gauge->used_growth.gained = 0;
	for (int who = 0; who < HOLDERS; who++)
		holding_of(node, who)->growth[part_of(who)].gained = 0;
}

static void gain(struct node *node, int who, int64_t amount)
{
	node->amounts[who] += (uint64_t)amount;
	holding_of(node, who)->growth[part_of(who)].gained += amount;
}

static void step(struct node *node, uint64_t ms)
{
	uint64_t now_ms = node->snapshot.now_ms += ms;
	enum search_need need;

	for (int who = 0; who < HOLDERS; who++) {
		double whole;

		node->fractions[who] =
			modf(node->fractions[who] + node->rates[who] * (double)ms / 1000, &whole);
		gain(node, who == SHIPPER ? WEB : who, (int64_t)whole);
		if (who == SHIPPER)
			web_deletes(node, (uint64_t)whole, now_ms - ms);
	}
	measure(node);
	verdict_free(&node->verdict);
	eviction_step(&node->policy, &node->snapshot, &node->verdict);
	if (verdict_of(node)->victim && !node->victim)
		node->victim = verdict_of(node)->victim->holder->id;
	need = verdict_of(node)->wants_search;
	if (need && !node->search.running_ms &&
	    now_ms >=
		    node->search.ended_ms + (need == SEARCH_NOW ? node->rest_ms : node->pause_ms)) {
		node->search.running_ms = now_ms;
		node->searches++;
	}
}

static void run(struct node *node, uint64_t ms, uint64_t step_ms)
{
	for (uint64_t passed = 0; passed < ms && !node->victim; passed += step_ms)
		step(node, step_ms);
}

static void run_down_to(struct node *node, uint64_t free, uint64_t step_ms)
{
	while (!node->victim && verdict_of(node)->free > free)
		step(node, step_ms);
}

/* Half of it is in use, and no holder has grown. */
static int node_up(void **state)
{
	static char *const names[HOLDERS] = { "db", "web", "shipper" };
	struct node *node = *state = xcalloc(1, sizeof(*node));

	*node = (struct node){
		.config = sim_default_config(),
		.policy = { &node->config, .record = &node->record },
		.snapshot = { SIM_EPOCH_MS, .holders = node->holders, .holder_count = HOLDERS,
			      .handovers = &node->handover, .dated = true, .seeded = true,
			      .clustered = true, .pods_synced = true },
		.amounts = { [DB] = TOTAL * 4 / 10, [WEB] = 100 },
		.handover = { hash_text("web"), hash_text("shipper"), PART_OWN, PART_ELSEWHERE,
			      .gauge = NODE_INODES },
		.search.possible = true,
		.search_ms = SEARCH_MS,
	};
	node->config.observes = false;
	node->snapshot.gauges[NODE_INODES] = (struct gauge){
		.present = true, .counted = true, .total = TOTAL, .unattributed = TOTAL / 10
	};
	for (int who = 0; who < HOLDERS; who++) {
		node->pods[who] = (struct pod){
			.namespace = "shop", .name = names[who], .uid = names[who], .grace_s = 30
		};
		node->holders[who] = (struct holder){ names[who], hash_text(names[who]),
						      &node->pods[who], .running = true };
	}
	record_init(&node->record);
	run(node, 3 * SECOND, SECOND);
	return 0;
}

static int node_down(void **state)
{
	struct node *node = *state;

	verdict_free(&node->verdict);
	record_free(&node->record);
	free(node);
	return 0;
}

static void assert_shipper_is_named(const struct node *node)
{
	const struct gauge_verdict *verdict = verdict_of(node);
	struct sentence sentence;

	assert_string_equal(node->victim ?: "", "");
	assert_int_equal(verdict->held, HELD_NO_SUSPECT);
	assert_string_equal(verdict->cause.row->holder->id, "shipper");
	assert_non_null(verdict->cause.group);
	assert_in_range(verdict->cause.group->blame.gain, node->amounts[SHIPPER] * 8 / 10,
			node->amounts[SHIPPER]);
	assert_non_null(strstr(explain_verdict(verdict, &sentence),
			       "The main holder is pod shop/shipper, which keeps "));
	assert_non_null(strstr(sentence.text, " deleted files open, of pod shop/web. It gained "));
}

static void an_idle_node_is_searched_once(void **state)
{
	struct node *node = *state;

	run(node, DAY, HOUR);
	assert_int_equal(node->searches, 1);
}

static void a_leak_of_ten_days_is_the_shippers_down_to_the_last_moment(void **state)
{
	struct node *node = *state;

	node->rates[SHIPPER] = 0.5;
	run_down_to(node, TOTAL * 4 / 100, HOUR / 4);
	assert_shipper_is_named(node);
	assert_in_range(node->searches, 50, 400);
}

/* In the pause web gains twice the climb of a cause, and is the only one that grows. */
static void a_fast_leak_is_the_shippers_between_searches_too(void **state)
{
	struct node *node = *state;

	node->rates[SHIPPER] = 80000;
	node->pause_ms = node->rest_ms = 500;
	run_down_to(node, TOTAL * 2 / 100, 10);
	assert_shipper_is_named(node);
}

static void days_that_the_first_search_finds_at_once_are_the_shippers(void **state)
{
	struct node *node = *state;

	node->rates[SHIPPER] = 0.5;
	node->pause_ms = 100 * DAY;
	run_down_to(node, TOTAL * 121 / 1000, HOUR / 4);
	assert_int_equal(node->amounts[SHIPPER], 0);
	run(node, HOUR, 30 * SECOND);
	assert_shipper_is_named(node);
	assert_in_range(verdict_of(node)->cause.group->blame.span_ms, 7 * DAY, 10 * DAY);
}

static void large_files_that_are_kept_one_by_one_cost_their_maker_nothing(void **state)
{
	struct node *node = *state;

	node->rates[WEB] = 1000;
	while (verdict_of(node)->free > TOTAL * 4 / 100 && !node->victim) {
		run(node, 25 * SECOND, 500);
		web_deletes(node, node->amounts[WEB] - 100, node->snapshot.now_ms);
	}
	run(node, 2 * SECOND, 500);
	assert_shipper_is_named(node);
}

/* As after a first install, where size counts. */
static void what_was_kept_before_the_agent_came_makes_no_pod_dominant(void **state)
{
	struct node *node = *state;

	record_free(&node->record);
	record_init(&node->record);
	node->policy = (struct eviction_policy){ &node->config, .record = &node->record };
	node->search = (struct open_search){ .possible = true };
	node->search_ms = 8 * SECOND;
	node->amounts[DB] = TOTAL / 10;
	node->amounts[WEB] = TOTAL * 78 / 100;
	web_deletes(node, TOTAL * 77 / 100, node->snapshot.now_ms - DAY);
	run(node, 60 * SECOND, 500);
	assert_null(node->victim);
	assert_string_equal(verdict_of(node)->cause.row->holder->id, "shipper");
}

static void a_step_of_a_pod_whose_files_are_kept_is_still_its_own(void **state)
{
	struct node *node = *state;

	node->amounts[SHIPPER] = TOTAL * 38 / 100;
	node->pause_ms = HOUR;
	step(node, SECOND);
	gain(node, WEB, TOTAL * 5 / 100);
	run(node, 5 * SECOND, 50);
	assert_string_equal(node->victim ?: "", "web");
}

static void with_evict_writers_the_shipper_goes(void **state)
{
	struct node *node = *state;

	node->config.evict_writers = true;
	node->rates[SHIPPER] = 5000;
	run_down_to(node, TOTAL * 6 / 100, 200);
	assert_string_equal(node->victim, "shipper");
}

static void a_maker_that_leaks_more_itself_goes(void **state)
{
	struct node *node = *state;

	node->rates[SHIPPER] = 2000;
	node->rates[WEB] = 3000;
	run_down_to(node, TOTAL * 7 / 100, 200);
	assert_string_equal(node->victim, "web");
}

/* Web's old data passes to the backup, but no climb does. */
static void a_backup_of_old_files_that_are_deleted_hides_no_leak(void **state)
{
	struct node *node = *state;

	gain(node, WEB, TOTAL * 35 / 100);
	step(node, SECOND);
	run(node, DAY, HOUR);
	node->rates[DB] = 1000;
	run_down_to(node, TOTAL * 81 / 1000, 200);
	web_deletes(node, TOTAL * 35 / 100, node->snapshot.now_ms);
	node->search.running_ms = node->snapshot.now_ms;
	run_down_to(node, TOTAL * 75 / 1000, 200);
	assert_int_equal(node->amounts[SHIPPER], TOTAL * 35 / 100);
	assert_string_equal(node->victim, "db");
}

static void the_blame_of_an_evicted_leaker_passes_with_its_files(void **state)
{
	struct node *node = *state;

	node->rates[WEB] = 5000;
	node->rates[DB] = 300;
	run_down_to(node, 0, 200);
	assert_string_equal(node->victim, "web");
	departures_note_answer(
		&node->record,
		&(struct eviction_answer){ .holder = hash_text("web"), .kind = ANSWER_ACCEPTED },
		node->snapshot.now_ms);
	node->victim = NULL;
	node->rates[WEB] = node->rates[DB] = 0;
	run(node, 2 * SECOND, 200);
	web_deletes(node, node->amounts[WEB] - 100, node->snapshot.now_ms);
	run(node, HOUR, 10 * SECOND);
	assert_shipper_is_named(node);
}

static void kept_files_take_no_pod_over_its_limit(void **state)
{
	struct node *node = *state;

	node->pods[DB].controller =
		(struct controller){ .kind = "DaemonSet", .api_version = "apps/v1", .name = "db" };
	node->config.pod_limit[FS_INODES] = 1000;
	node->rates[SHIPPER] = 5000;
	run(node, 30 * SECOND, 250);
	assert_null(node->victim);
	assert_in_range(node->amounts[SHIPPER], 140000, 150000);
	node->rates[WEB] = 500;
	run(node, 5 * SECOND, 250);
	assert_string_equal(node->victim, "web");
}

static void a_search_that_fails_is_not_waited_for(void **state)
{
	struct node *node = *state;

	node->search.failing = true;
	node->rest_ms = node->pause_ms = DAY;
	node->config.pod_limit[FS_INODES] = TOTAL / 10;
	step(node, SECOND);
	assert_string_equal(node->victim ?: "", "db");
}

/* Returns how long after the hard trigger fired. */
static uint64_t delay_of_victim(struct node *node, uint64_t step_ms)
{
	uint64_t fired_ms;

	while (!verdict_of(node)->hard)
		step(node, step_ms);
	fired_ms = node->snapshot.now_ms;
	run_down_to(node, 0, step_ms);
	assert_string_equal(node->victim, "web");
	return node->snapshot.now_ms - fired_ms;
}

static void a_fast_leaker_does_not_wait(void **state)
{
	struct node *node = *state;

	node->rates[WEB] = 20000;
	node->pause_ms = 2000;
	node->search_ms = 400;
	assert_int_equal(delay_of_victim(node, 50), 0);
}

static void the_last_moment_does_not_wait_for_a_search_that_hangs(void **state)
{
	struct node *node = *state;

	node->rates[WEB] = 20000;
	node->search_ms = DAY;
	node->search.began_ms = node->search.ended_ms = 0;
	delay_of_victim(node, 50);
	assert_true(verdict_of(node)->free > TOTAL * 55 / 1000);
}

static void a_slow_leaker_waits_half_a_minute_for_a_search_that_hangs(void **state)
{
	struct node *node = *state;

	node->rates[WEB] = 500;
	node->pause_ms = node->search_ms = DAY;
	assert_int_equal(delay_of_victim(node, SECOND), 30 * SECOND);
}

#define ON_NODE(name) cmocka_unit_test_setup_teardown(name, node_up, node_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_NODE(an_idle_node_is_searched_once),
		ON_NODE(a_leak_of_ten_days_is_the_shippers_down_to_the_last_moment),
		ON_NODE(a_fast_leak_is_the_shippers_between_searches_too),
		ON_NODE(days_that_the_first_search_finds_at_once_are_the_shippers),
		ON_NODE(large_files_that_are_kept_one_by_one_cost_their_maker_nothing),
		ON_NODE(what_was_kept_before_the_agent_came_makes_no_pod_dominant),
		ON_NODE(a_step_of_a_pod_whose_files_are_kept_is_still_its_own),
		ON_NODE(with_evict_writers_the_shipper_goes),
		ON_NODE(a_maker_that_leaks_more_itself_goes),
		ON_NODE(a_search_that_fails_is_not_waited_for),
		ON_NODE(a_backup_of_old_files_that_are_deleted_hides_no_leak),
		ON_NODE(the_blame_of_an_evicted_leaker_passes_with_its_files),
		ON_NODE(kept_files_take_no_pod_over_its_limit),
		ON_NODE(a_fast_leaker_does_not_wait),
		ON_NODE(the_last_moment_does_not_wait_for_a_search_that_hangs),
		ON_NODE(a_slow_leaker_waits_half_a_minute_for_a_search_that_hangs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
