/* Whole fleets through simulated time. The order of one node's requests is in act/tainter_test.c.
 */
#include <math.h>

#include "base/cleanup.h"
#include "check.h"
#include "fleet_sim.h"

#define MINUTES UINT64_C(60)
#define HOURS	UINT64_C(3600)

#define FLEET(count, step_ms) AUTO(fleet_free) struct fleet *fleet = fleet_new(count, step_ms)

#define TOTAL(member)                                                                              \
	({                                                                                         \
		unsigned sum_ = 0;                                                                 \
		for (size_t i_ = 0; i_ < fleet->count; i_++)                                       \
			sum_ += fleet->nodes[i_].member;                                           \
		sum_;                                                                              \
	})

static void set_loads(struct fleet *fleet, size_t first, size_t end, double load)
{
	for (size_t i = first; i < end; i++)
		fleet->nodes[i].load = load;
}

/* Of 8 nodes, the first two hold the two slots. */
static void hold_slots(struct fleet *fleet, double first, double second)
{
	fleet->nodes[0].load = first;
	fleet->nodes[1].load = second;
	fleet_run(fleet, 10 * MINUTES);
	assert_int_equal(fleet->tainted, 2);
}

static unsigned tainted_bits(const struct fleet *fleet)
{
	unsigned bits = 0;

	for (size_t i = 0; i < fleet->count; i++)
		bits |= (unsigned)fleet->nodes[i].tainted << i;
	return bits;
}

static void two_at_95_take_the_slots_of_two_at_55(void **state)
{
	FLEET(8, 1000);

	(void)state;
	hold_slots(fleet, 55, 55);
	set_loads(fleet, 2, 4, 95);
	fleet_run(fleet, 3 * MINUTES);
	assert_int_equal(tainted_bits(fleet), 0xc);
	fleet_run(fleet, 1 * HOURS);
	assert_int_equal(TOTAL(changes), 6);
	assert_int_equal(fleet_leases(fleet, true), 0);
}

static void only_the_coolest_gives_way_and_only_by_the_margin(void **state)
{
	FLEET(8, 1000);

	(void)state;
	hold_slots(fleet, 70, 60);
	set_loads(fleet, 2, 8, 69);
	fleet_run(fleet, 1 * HOURS);
	assert_int_equal(tainted_bits(fleet), 0x3);
	/* The slot goes to the node that claimed it, though five others look for one. */
	fleet->nodes[7].load = 90;
	fleet_run(fleet, 1 * HOURS);
	assert_int_equal(tainted_bits(fleet), 0x81);
	assert_int_equal(TOTAL(changes), 4);
}

static void a_holder_goes_by_its_own_heat_and_not_by_what_it_last_said(void **state)
{
	FLEET(8, 1000);

	(void)state;
	hold_slots(fleet, 90, 60);
	fleet->nodes[1].load = 64; /* too little to tell anyone */
	fleet_run(fleet, 10 * MINUTES);
	fleet->nodes[2].load = 72;
	fleet_run(fleet, 1 * HOURS);
	assert_int_equal(tainted_bits(fleet), 0x3);
	assert_int_equal(fleet->nodes[2].writes, 2); /* one claim, made and withdrawn */
}

static void a_spike_wins_no_slot_and_a_dip_loses_none(void **state)
{
	FLEET(8, 1000);

	(void)state;
	hold_slots(fleet, 70, 70);
	fleet->nodes[2].load = 70;
	for (int i = 0; i < 20; i++) {
		fleet_run(fleet, 5 * MINUTES);
		fleet->nodes[i % 2 ? 2 : 0].load = i % 2 ? 100 : 40;
		fleet_run(fleet, 15);
		set_loads(fleet, 0, 3, 70);
	}
	assert_int_equal(TOTAL(changes), 2);
}

static void a_restarted_holder_does_not_go_by_its_first_samples(void **state)
{
	FLEET(8, 1000);

	(void)state;
	hold_slots(fleet, 90, 60);
	fleet->nodes[2].load = 75;
	fleet_kill(fleet, 1);
	while (!fleet_leases(fleet, true))
		fleet_run(fleet, 1);
	fleet->nodes[1].dead = false;
	fleet_run(fleet, 5);
	fleet->nodes[1].load = 90;
	fleet_run(fleet, 1 * HOURS);
	assert_int_equal(TOTAL(changes), 2);
	assert_int_equal(fleet_leases(fleet, true), 0);
}

static void a_dead_holder_keeps_its_slot_and_is_asked_once(void **state)
{
	FLEET(8, 1000);

	(void)state;
	hold_slots(fleet, 55, 65);
	fleet_kill(fleet, 0);
	set_loads(fleet, 2, 3, 95);
	fleet_run(fleet, 5 * MINUTES);
	assert_int_equal(tainted_bits(fleet), 0x5);
	set_loads(fleet, 3, 8, 95);
	fleet_run(fleet, 1 * HOURS);
	assert_int_equal(fleet->nodes[3].writes, 0);

	fleet->nodes[0].dead = false;
	fleet_run(fleet, 5 * MINUTES);
	assert_false(fleet->nodes[0].tainted);
	assert_int_equal(fleet->tainted, 2);
}

static void a_dead_claimant_keeps_a_slot_empty_for_a_minute_at_most(void **state)
{
	FLEET(8, 1000);

	(void)state;
	hold_slots(fleet, 55, 90);
	fleet->nodes[2].load = 95;
	while (!fleet_leases(fleet, true))
		fleet_run(fleet, 1);
	fleet_kill(fleet, 2);
	fleet_run(fleet, 30);
	assert_int_equal(tainted_bits(fleet), 0x2);
	fleet_run(fleet, 45);
	assert_int_equal(tainted_bits(fleet), 0x3);
	fleet_run(fleet, 5 * MINUTES);
	assert_int_equal(fleet_leases(fleet, true), 0);
}

static void the_hottest_third_of_a_pool_is_tainted(void **state)
{
	FLEET(20, 1000);

	(void)state;
	fleet->pool_nodes = 6;
	set_loads(fleet, 0, 2, 60);
	fleet_run(fleet, 5 * MINUTES);
	set_loads(fleet, 2, 4, 82);
	fleet->nodes[9].load = 55;
	fleet_run(fleet, 5 * MINUTES);
	assert_int_equal(tainted_bits(fleet), 0x20c);
	fleet_run(fleet, 1 * HOURS);
	assert_int_equal(TOTAL(changes), 7);
	assert_int_equal(fleet_leases(fleet, false), 3 + 2);
}

/* The load of the pool's hottest node, once its untainted ones have shared `points` more. */
static double hottest_after_burst(const struct fleet *fleet, double points)
{
	double share = points / (double)(fleet->pool_nodes - fleet_tainted_in_pool(fleet));
	double hottest = 0;

	for (size_t i = 0; i < fleet->pool_nodes; i++)
		hottest =
			MAX(hottest, fleet->nodes[i].load + (fleet->nodes[i].tainted ? 0 : share));
	return hottest;
}

static void a_pool_that_is_mostly_hot_takes_a_burst_as_with_no_agent(void **state)
{
	(void)state;
	for (size_t nodes = 2; nodes <= 14; nodes++) {
		FLEET(20, 2000);
		unsigned writes, lists;

		fleet->pool_nodes = nodes;
		set_loads(fleet, 0, nodes > 3 ? nodes - 1 : nodes, 82);
		fleet_run(fleet, 10 * MINUTES);
		assert_int_equal(lround(hottest_after_burst(fleet, 12 * (double)nodes)), 82 + 12);
		writes = TOTAL(writes);
		lists = TOTAL(lists);
		fleet_run(fleet, 30 * MINUTES);
		assert_int_equal(TOTAL(writes), writes);
		assert_in_range(TOTAL(lists) - lists, 1, nodes * 2 * 180);
	}
}

static void two_at_95_are_tainted_in_a_pool_whose_others_are_at_55(void **state)
{
	(void)state;
	for (size_t nodes = 4; nodes <= 6; nodes++) {
		FLEET(20, 1000);

		fleet->pool_nodes = nodes;
		set_loads(fleet, 0, nodes, 55);
		fleet_run(fleet, 10 * MINUTES);
		set_loads(fleet, 2, 4, 95);
		fleet_run(fleet, 10 * MINUTES);
		assert_int_equal(tainted_bits(fleet) & ~0xcU, 0);
		assert_int_equal(fleet->tainted, nodes / 3);
	}
}

/* Of a pool of six, the first two have its slots and `others` more are as hot. */
static void heat_pool(struct fleet *fleet, size_t others)
{
	fleet->pool_nodes = 6;
	hold_slots(fleet, 80, 80);
	set_loads(fleet, 2, 2 + others, 80);
	fleet_run(fleet, 10 * MINUTES);
}

static void taints_go_for_most_of_the_others_and_return_for_under_half(void **state)
{
	FLEET(20, 1000);

	(void)state;
	heat_pool(fleet, 2);
	assert_int_equal(tainted_bits(fleet), 0x3);
	for (int i = 0; i < 6; i++) {
		fleet->nodes[4].load = i % 2 ? 30 : 80;
		fleet_run(fleet, 10 * MINUTES);
		assert_int_equal(fleet->tainted, 0);
	}
	assert_int_equal(fleet_leases(fleet, false), 2); /* the fleet's are free for other pools */
	fleet->nodes[3].load = 60;
	fleet_run(fleet, 10 * MINUTES);
	assert_int_equal(tainted_bits(fleet), 0x3);
	assert_int_equal(TOTAL(changes), 6);
}

static void a_taint_returns_at_the_margin_and_stays_down_to_half_of_it(void **state)
{
	static const struct {
		double load;
		unsigned tainted;
	} steps[] = { { 89, 0 }, { 90, 1 }, { 85, 1 }, { 84, 0 } };
	FLEET(20, 1000);

	(void)state;
	fleet->pool_nodes = 6;
	set_loads(fleet, 0, 6, 80);
	fleet_run(fleet, 10 * MINUTES);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		fleet->nodes[0].load = steps[i].load;
		fleet_run(fleet, 15 * MINUTES);
		assert_int_equal(tainted_bits(fleet), steps[i].tainted);
	}
}

static void a_hot_pool_stays_untainted_through_noise_and_restarts(void **state)
{
	FLEET(20, 2000);
	unsigned changes;

	(void)state;
	heat_pool(fleet, 3);
	changes = TOTAL(changes);
	for (size_t round = 0; round < 20; round++) {
		fleet_kill(fleet, round % 5);
		fleet->nodes[round % 5].dead = false;
		for (int i = 0; i < 60; i++) {
			for (size_t node = 0; node < 5; node++)
				fleet->nodes[node].load = 72 + fleet_random(fleet, 17);
			fleet_run(fleet, 10);
		}
	}
	assert_int_equal(TOTAL(changes), changes);
	assert_int_equal(fleet->tainted, 0);
}

/* Five nodes outside the pool of six hold the fleet's slots. */
static void fill_fleet_beside_pool(struct fleet *fleet, double load)
{
	fleet->pool_nodes = 6;
	set_loads(fleet, 10, 15, load);
	fleet_run(fleet, 10 * MINUTES);
}

static void a_waiting_node_that_dips_under_the_threshold_keeps_its_leases(void **state)
{
	FLEET(20, 1000);

	(void)state;
	fill_fleet_beside_pool(fleet, 90);
	fleet->nodes[0].load = 55;
	fleet_run(fleet, 5 * MINUTES);
	for (int i = 0; i < 180; i++) {
		fleet->nodes[0].load = i % 2 ? 55 : 46;
		fleet_run(fleet, 20);
	}
	assert_in_range(fleet->nodes[0].writes, 1, 4);
	fleet->nodes[0].load = 46;
	fleet_run(fleet, 3 * MINUTES);
	assert_int_equal(fleet_leases(fleet, false), 5);
}

static void untainted_holders_of_a_pool_do_not_stand_in_the_way_of_a_hotter_node(void **state)
{
	FLEET(20, 1000);

	(void)state;
	fill_fleet_beside_pool(fleet, 81);
	set_loads(fleet, 0, 2, 90);
	fleet_run(fleet, 10 * MINUTES);
	fleet->nodes[2].load = 99;
	fleet_run(fleet, 10 * MINUTES);
	assert_true(fleet->nodes[2].tainted);
	assert_int_equal(TOTAL(changes), 5 + 2);
}

static void a_steady_fleet_writes_nothing_and_lists_twice_a_check(void **state)
{
	FLEET(20, 1000);
	unsigned writes, lists;

	fleet->pool_nodes = *(size_t *)*state;
	for (size_t i = 0; i < 10; i++)
		fleet->nodes[i].load = 55 + 4 * (double)i;
	fleet_run(fleet, 30 * MINUTES);
	writes = TOTAL(writes);
	lists = TOTAL(lists);
	fleet_run(fleet, 1 * HOURS);
	assert_int_equal(TOTAL(writes), writes);
	assert_in_range(TOTAL(lists) - lists, 1, 10 * 2 * 360);
	assert_int_equal(fleet->nodes[19].lists, 1); /* at its start */
}

static void equal_nodes_with_noisy_loads_do_not_trade_slots(void **state)
{
	FLEET(20, 2000);

	(void)state;
	while (fleet->now_ms < 12 * HOURS * 1000) {
		for (size_t i = 0; i < fleet->count; i++)
			fleet->nodes[i].load = 70 + fleet_random(fleet, 17);
		fleet_run(fleet, 10);
	}
	assert_int_equal(TOTAL(changes), 5);
}

/* Every node swings between 55% and 100%, each at its own pace, so the order never settles. */
static void swing(struct fleet *fleet)
{
	for (size_t i = 0; i < fleet->count; i++)
		fleet->nodes[i].load = 77.5 + 22.5 * sin((double)fleet->now_ms / 1000 /
							 (30 + 7 * (double)(i % 40)));
}

static void a_restless_fleet_writes_once_a_minute_at_most_and_no_taint_is_brief(void **state)
{
	FLEET(20, 2000);

	fleet->pool_nodes = *(size_t *)*state;
	for (unsigned hour = 1; hour <= 12; hour++) {
		unsigned before[20] = { 0 };

		for (size_t i = 0; i < fleet->count; i++)
			before[i] = fleet->nodes[i].writes;
		for (; fleet->now_ms < hour * HOURS * 1000; fleet_run(fleet, 10))
			swing(fleet);
		for (size_t i = 0; i < fleet->count; i++)
			assert_in_range(fleet->nodes[i].writes - before[i], 0, 60);
	}
	assert_true(TOTAL(changes) > 100);
	for (size_t i = 0; i < fleet->count; i++)
		assert_true(fleet->nodes[i].shortest_ms >= fleet->config.clear_after_ms);
}

/* To within the margin, and the drift of what the holders have said. */
static void assert_hottest_hold_slots(const struct fleet *fleet, size_t first, size_t end)
{
	double coolest_holder = INFINITY, hottest_other = 0;

	for (size_t i = first; i < end; i++) {
		if (fleet->nodes[i].tainted)
			coolest_holder = MIN(coolest_holder, fleet->nodes[i].load);
		else
			hottest_other = MAX(hottest_other, fleet->nodes[i].load);
	}
	assert_true(hottest_other - coolest_holder < 15);
}

static void the_cap_holds_through_a_day_of_kills_and_failed_requests(void **state)
{
	FLEET(20, 2000);

	fleet->pool_nodes = *(size_t *)*state;
	fleet->fault_percent = 20;
	while (fleet->now_ms < 24 * HOURS * 1000) {
		size_t node = fleet_random(fleet, 20);

		swing(fleet);
		if (fleet->nodes[node].dead)
			fleet->nodes[node].dead = false;
		else if (fleet_random(fleet, 40) == 0)
			fleet_kill(fleet, node);
		fleet_run(fleet, 2);
	}
	assert_true(TOTAL(changes) > 200);

	fleet->fault_percent = 0;
	for (size_t i = 0; i < fleet->count; i++)
		fleet->nodes[i].dead = false;
	fleet_run(fleet, 30 * MINUTES);
	assert_int_equal(fleet->tainted, 5);
	assert_hottest_hold_slots(fleet, 0, fleet->pool_nodes);
	assert_hottest_hold_slots(fleet, fleet->pool_nodes, 20);
	set_loads(fleet, 0, 20, 10);
	fleet_run(fleet, 5 * MINUTES);
	assert_int_equal(fleet->tainted + fleet_leases(fleet, false) + fleet_leases(fleet, true),
			 0);
}

static void among_5000_nodes_the_hottest_fifth_takes_over(void **state)
{
	FLEET(5000, 15000);
	unsigned hot = 0, lists;

	(void)state;
	set_loads(fleet, 0, 4000, 55);
	fleet_run(fleet, 15 * MINUTES);
	assert_int_equal(fleet->tainted, 1250);
	lists = TOTAL(lists);
	set_loads(fleet, 4000, 5000, 95);
	fleet_run(fleet, 20 * MINUTES);
	for (size_t i = 4000; i < 5000; i++)
		hot += fleet->nodes[i].tainted;
	assert_in_range(hot, 980, 1000);
	assert_in_range(TOTAL(lists) - lists, 1, 42 * 20 * MINUTES);
	for (size_t i = 0; i < fleet->count; i++)
		assert_in_range(fleet->nodes[i].writes, 0, 35);
}

int main(void)
{
	static size_t no_pool = 0, pool = 6;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_at_95_take_the_slots_of_two_at_55),
		cmocka_unit_test(only_the_coolest_gives_way_and_only_by_the_margin),
		cmocka_unit_test(a_holder_goes_by_its_own_heat_and_not_by_what_it_last_said),
		cmocka_unit_test(a_spike_wins_no_slot_and_a_dip_loses_none),
		cmocka_unit_test(a_restarted_holder_does_not_go_by_its_first_samples),
		cmocka_unit_test(a_dead_holder_keeps_its_slot_and_is_asked_once),
		cmocka_unit_test(a_dead_claimant_keeps_a_slot_empty_for_a_minute_at_most),
		cmocka_unit_test_prestate(a_steady_fleet_writes_nothing_and_lists_twice_a_check,
					  &no_pool),
		cmocka_unit_test_prestate(a_steady_fleet_writes_nothing_and_lists_twice_a_check,
					  &pool),
		cmocka_unit_test(the_hottest_third_of_a_pool_is_tainted),
		cmocka_unit_test(a_pool_that_is_mostly_hot_takes_a_burst_as_with_no_agent),
		cmocka_unit_test(two_at_95_are_tainted_in_a_pool_whose_others_are_at_55),
		cmocka_unit_test(taints_go_for_most_of_the_others_and_return_for_under_half),
		cmocka_unit_test(a_taint_returns_at_the_margin_and_stays_down_to_half_of_it),
		cmocka_unit_test(a_hot_pool_stays_untainted_through_noise_and_restarts),
		cmocka_unit_test(a_waiting_node_that_dips_under_the_threshold_keeps_its_leases),
		cmocka_unit_test(
			untainted_holders_of_a_pool_do_not_stand_in_the_way_of_a_hotter_node),
		cmocka_unit_test(equal_nodes_with_noisy_loads_do_not_trade_slots),
		cmocka_unit_test_prestate(
			a_restless_fleet_writes_once_a_minute_at_most_and_no_taint_is_brief,
			&no_pool),
		cmocka_unit_test_prestate(
			a_restless_fleet_writes_once_a_minute_at_most_and_no_taint_is_brief, &pool),
		cmocka_unit_test_prestate(the_cap_holds_through_a_day_of_kills_and_failed_requests,
					  &no_pool),
		cmocka_unit_test_prestate(the_cap_holds_through_a_day_of_kills_and_failed_requests,
					  &pool),
		cmocka_unit_test(among_5000_nodes_the_hottest_fifth_takes_over),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
