/* Thresholds and their timers, through restarts too, and how soon a crossing is seen. */
#include "check.h"
#include "million_node.h"
#include "policy/summary.h"

static void the_whole_timeline(void **state)
{
	struct sim *sim = *state;
	struct actor *first = add_suspect(sim, "first", 300000);
	struct actor *second = add_suspect(sim, "second", 200000);

	first->pod.grace_s = 600;
	set_free(sim, 120000);
	sim_run(sim, 1000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_NONE);

	set_free(sim, 119999);
	sim_run(sim, 120000);
	assert_int_equal(sim->evictions, 0);
	sim_run(sim, SIM_TICK_MS);
	assert_int_equal(first->trigger, TRIGGER_SOFT);
	assert_int_equal(first->pod.grace_s, 30);
	assert_int_equal(sim_verdict(sim)->held, HELD_RECLAIMING);
	sim_run(sim, 30000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_EASING);
	assert_false(second->evicted);

	set_free(sim, 79999);
	sim_run(sim, SIM_TICK_MS);
	assert_int_equal(second->trigger, TRIGGER_HARD);
	assert_int_equal(second->pod.grace_s, 1);

	while (sim_verdict(sim)->pressure != PRESSURE_EASING)
		sim_run(sim, SIM_TICK_MS);
	sim_run(sim, 299000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_EASING);
	sim_run(sim, 1000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_NONE);
	assert_int_equal(sim->evictions, 2);
}

static void the_grace_period_starts_again_after_a_break(void **state)
{
	struct sim *sim = *state;

	add_suspect(sim, "pod", 300000)->pod.grace_s = 7;
	set_free(sim, 110000);
	sim_run(sim, 100000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_GRACE);
	assert_int_equal(sim_verdict(sim)->pressure_ms, 20000);
	set_free(sim, 120000);
	sim_run(sim, SIM_TICK_MS);
	set_free(sim, 110000);
	sim_run(sim, 120000);
	assert_int_equal(sim->evictions, 0);
	sim_run(sim, SIM_TICK_MS);
	assert_int_equal(sim_actor(sim, "pod")->pod.grace_s, 7);
	assert_int_equal(sim->evictions, 1);
}

static void a_soft_threshold_without_grace_is_hard(void **state)
{
	struct sim *sim = *state;

	sim->config.soft_grace.ms[FS_NODE] = 0;
	set_free(sim, 110000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	assert_int_equal(sim_verdict(sim)->shortfall, 30000);
}

static void the_imagefs_signal_covers_nodefs_only_while_they_are_one(void **state)
{
	struct sim *sim = *state;

	sim->config.hard.of[FS_IMAGE] = (struct amount){ .count = 300000 };
	set_free(sim, 250000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	sim_add_imagefs(sim, 1000000, 0);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_NONE);
}

static void pressure_lasts_until_the_minimum_reclaim(void **state)
{
	struct sim *sim = *state;

	set_free(sim, 79999);
	sim_run(sim, 1000);
	set_free(sim, 99999);
	sim_run(sim, 1000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	assert_int_equal(sim_verdict(sim)->shortfall, 1);

	/* It covers that last inode, and still is no suspect. */
	add_suspect(sim, "small", 1500);
	set_free(sim, 99999);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);

	set_free(sim, 100000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_NONE);

	/* A node that cannot reach it is not under pressure for ever. */
	sim->config.soft = (struct signal_amounts){ 0 };
	set_free(sim, 99999);
	sim_run(sim, RECLAIM_PATIENCE_MS - 3000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	sim_run(sim, 3000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_EASING);
}

static void a_verdict_for_a_view_starts_no_timer(void **state)
{
	struct sim *sim = *state;

	set_free(sim, 70000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_ACTIVE);
	set_free(sim, 500000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_NONE);
}

static void a_restart_starts_no_timer_again(void **state)
{
	struct sim *sim = *state;
	struct actor *kept = add_suspect(sim, "kept", 300000);

	kept->budget = true;
	set_free(sim, 110000);
	sim_run(sim, 100000);
	sim_restart(sim);
	assert_int_equal(sim_verdict(sim)->pressure_ms, 20000);
	sim_run(sim, 21000);
	assert_int_equal(kept->requests, 1);
	sim_restart(sim);
	sim_run(sim, 3000);
	assert_int_equal(sim_verdict(sim)->held, HELD_BUDGET);
	assert_int_equal(kept->requests, 1);

	set_free(sim, 500000);
	sim_run(sim, 100000);
	sim_restart(sim);
	assert_in_range(sim_verdict(sim)->pressure_ms, 199000, 200000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_EASING);
}

static void but_another_threshold_does(void **state)
{
	struct sim *sim = *state;

	set_free(sim, 110000);
	sim_run(sim, 100000);
	sim->config.soft.of[FS_NODE].count = sim->config.soft.of[FS_IMAGE].count = 130000;
	sim_restart(sim);
	assert_int_equal(sim_verdict(sim)->pressure_ms, 120000);
}

static void the_time_to_a_threshold_holds_for_a_slow_leak(void **state)
{
	struct sim *sim = *state;
	const struct gauge_verdict *verdict;

	/* A file every five seconds, beside a pod that makes and deletes hundreds. */
	struct actor *leaker = sim_add(sim, &(struct actor){ "leaker", .amount = 0 });
	struct actor *busy = sim_add(sim, &(struct actor){ "busy", .amount = 1000 });

	set_free(sim, 500000);
	for (int second = 0; second < 40000; second++) {
		leaker->rate = second % 5 == 0;
		busy->rate = second % 60 < 30 ? 20 : -20;
		sim_look(sim);
		sim_advance(sim, 1000);
		if (second < 39900)
			continue;
		verdict = sim_verdict(sim);
		assert_in_range(summary_time_to_ms(verdict, 80000) / 1000, 2000000, 2120000);
	}
}

static void a_filesystem_without_an_inode_total_is_never_short(void **state)
{
	struct sim *sim = *state;

	sim->config.hard.of[FS_NODE] = (struct amount){ .count = 1000 };
	sim->snapshot.gauges[NODE_INODES].total = 0;
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_NONE);
}

static void a_roomy_node_is_polled_slowly_and_a_crossing_is_seen_in_100_ms(void **state)
{
	(void)state;
	for (int64_t rate = 2000; rate <= 500000; rate *= 3) {
		struct sim *sim = sim_node(1000000, 100000);
		struct actor *leaker =
			sim_add(sim, &(struct actor){ "leaker", .rate = rate, .start_s = 10 });

		sim->config.horizon_ms = 0;
		sim_run(sim, 10000);
		assert_int_equal(sim->looks, 10);
		while (sim_verdict(sim)->gauge->free >= 79999)
			sim_run(sim, SIM_TICK_MS);
		sim_run(sim, 100);
		assert_true(leaker->evicted);
		sim_free(sim);
	}
}

static void a_still_node_near_a_threshold_is_left_to_the_alarm(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker =
		sim_add(sim, &(struct actor){ "leaker", .rate = 50000, .start_s = 10 });

	set_free(sim, 125000);
	sim_run(sim, 10000);
	assert_int_equal(sim->looks, 10);
	sim_run(sim, 500);
	assert_in_range(sim->looks, 19, 30);
	while (sim_room(sim, NODE_INODES) >= 80000)
		sim_run(sim, SIM_TICK_MS);
	sim_run(sim, SIM_TICK_MS);
	assert_true(leaker->evicted && leaker->frozen);
}

static void the_alarm_is_at_the_next_line_below_what_is_free(void **state)
{
	static const struct {
		uint64_t free, line;
	} rows[] = {
		{ 900000, 120000 }, { 200000, 199756 }, /* still, and near */
		{ 120000, 120000 }, { 80100, 80000 },
		{ 80000, 80000 },   { 79999, 52501 }, /* the last moment */
		{ 52500, 0 },
	};
	struct sim *sim = *state;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		set_free(sim, rows[i].free);
		sim_look(sim);
		assert_int_equal(sim->alarm_lines[NODE_INODES], rows[i].line);
		assert_int_equal(sim->alarm_lines[IMAGE_INODES], 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_NODE(the_whole_timeline),
		ON_NODE(the_grace_period_starts_again_after_a_break),
		ON_NODE(a_soft_threshold_without_grace_is_hard),
		ON_NODE(the_imagefs_signal_covers_nodefs_only_while_they_are_one),
		ON_NODE(pressure_lasts_until_the_minimum_reclaim),
		ON_NODE(a_verdict_for_a_view_starts_no_timer),
		ON_NODE(a_restart_starts_no_timer_again),
		ON_NODE(but_another_threshold_does),
		ON_NODE(the_time_to_a_threshold_holds_for_a_slow_leak),
		ON_NODE(a_filesystem_without_an_inode_total_is_never_short),
		ON_NODE(a_still_node_near_a_threshold_is_left_to_the_alarm),
		ON_NODE(the_alarm_is_at_the_next_line_below_what_is_free),
		cmocka_unit_test(a_roomy_node_is_polled_slowly_and_a_crossing_is_seen_in_100_ms),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
