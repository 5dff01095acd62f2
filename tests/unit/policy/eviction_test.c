/* The policy's timers and holds, on a filesystem of a million inodes. */
#include "check.h"
#include "inode_sim.h"
#include "policy/summary.h"

#define ON_NODE(name) cmocka_unit_test_setup_teardown(name, node_up, node_down)

static int node_up(void **state)
{
	struct sim *sim = sim_node(1000000, 0);

	/* The defaults as counts, without the rounding of percentages. */
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		sim->config.hard.of[role] = (struct amount){ .count = 80000 };
		sim->config.soft.of[role] = (struct amount){ .count = 120000 };
		sim->config.reclaim.of[role] = (struct amount){ .count = 20000 };
	}
	*state = sim;
	return 0;
}

static int node_down(void **state)
{
	sim_free(*state);
	return 0;
}

/* Images take up whatever makes it so. */
static void set_free(struct sim *sim, uint64_t free)
{
	struct filesystem *fs = &sim->snapshot.fs[FS_NODE];

	fs->unattributed = fs->inodes - free;
	for (size_t i = 0; i < sim->actor_count; i++)
		fs->unattributed -= sim->actors[i].inodes;
	sim->next_look_ms = 0;
}

static struct actor *add_suspect(struct sim *sim, const char *name, uint64_t inodes)
{
	return sim_add(sim, &(struct actor){ name, inodes, .past_gain = (int64_t)inodes,
					     .past_s = 86400 });
}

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

static void nobody_goes_on_an_incomplete_picture(void **state)
{
	struct sim *sim = *state;
	struct snapshot *snapshot = &sim->snapshot;
	const struct {
		bool *flag;
		enum held_reason held;
	} flaws[] = {
		{ &snapshot->pods_synced, HELD_NOT_SYNCED },
		{ &snapshot->clustered, HELD_STANDALONE },
		{ &snapshot->seeded, HELD_WALKING },
		{ &snapshot->fs[FS_NODE].counted, HELD_NOT_COUNTED },
		{ &snapshot->fs[FS_NODE].blocks_full, HELD_BLOCKS_FULL },
	};

	add_suspect(sim, "pod", 600000);
	set_free(sim, 70000);
	for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
		*flaws[i].flag ^= true;
		sim_run(sim, 20000);
		assert_int_equal(sim_verdict(sim)->held, flaws[i].held);
		assert_int_equal(sim->evictions, 0);
		*flaws[i].flag ^= true;
	}
	sim_run(sim, 1000);
	assert_int_equal(sim->evictions, 1);
}

static void but_a_walk_does_not_hold_back_the_last_moment(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker = sim_add(sim, &(struct actor){ "leaker", .rate = 20000 });

	sim->snapshot.seeded = false;
	set_free(sim, 200000);
	sim_run(sim, 20000);
	assert_true(leaker->evicted);
	assert_in_range(sim->lowest_free, 50000, 53000);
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

/* Nothing says when in those minutes the pod loaded its data, so it seems to have climbed. */
static void a_load_while_no_agent_ran_is_no_climb(void **state)
{
	struct sim *sim = *state;
	struct actor *db = sim_add(
		sim, &(struct actor){ "db", .rate = 50000, .start_s = 200, .up_to = 500000 });
	struct actor *leaker = sim_add(sim, &(struct actor){ "leaker", .rate = 300 });

	set_free(sim, 700000);
	sim_run(sim, 100000);
	sim_advance(sim, 305000);
	sim_restart(sim);
	sim_run(sim, 10000);
	assert_true(leaker->evicted);
	assert_false(db->evicted);
}

static void only_a_fast_victim_of_hard_is_frozen(void **state)
{
	const struct {
		int64_t rate;
		uint64_t horizon_ms;
		bool refused_before, frozen;
	} rows[] = {
		{ 7000, 5000, false, true },
		{ 5000, 5000, false, false },
		{ 7000, 0, false, false },
		{ 7000, 60000, true, false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct sim *sim = sim_node(1000000, 800000);
		struct actor *leaker =
			sim_add(sim, &(struct actor){ "leaker", .rate = rows[i].rate,
						      .budget = rows[i].refused_before });

		sim->config.horizon_ms = rows[i].horizon_ms;
		while (!leaker->requests)
			sim_run(sim, SIM_TICK_MS);
		leaker->budget = false;
		sim_run(sim, 6000);
		assert_int_equal(leaker->trigger, TRIGGER_HARD);
		assert_int_equal(leaker->frozen, rows[i].frozen);
		sim_free(sim);
	}
}

static void an_unanswered_request_holds_up_no_fast_replica(void **state)
{
	struct sim *sim = *state;
	struct request request;

	sim_add(sim, &(struct actor){ "a", .rate = 20000,
				      .pod.controller = { .kind = "Job", .name = "j" } });
	sim_add(sim, &(struct actor){ "b", .rate = 19000,
				      .pod.controller = { .kind = "Job", .name = "j" } });
	set_free(sim, 500000);
	while (!sim_verdict(sim)->victim)
		sim_advance(sim, SIM_TICK_MS);
	eviction_note_request(&sim->policy, sim_verdict(sim), &request);
	assert_string_equal(sim_verdict(sim)->victim->holder->id, "b");
	assert_true(sim_verdict(sim)->freeze);
	sim->config.horizon_ms = 0;
	assert_int_equal(sim_verdict(sim)->held, HELD_EVICTING);
}

static void the_time_to_a_threshold_holds_for_a_slow_leak(void **state)
{
	struct sim *sim = *state;
	const struct fs_verdict *verdict;

	/* A file every five seconds, beside a pod that makes and deletes hundreds. */
	struct actor *leaker = sim_add(sim, &(struct actor){ "leaker", .inodes = 0 });
	struct actor *busy = sim_add(sim, &(struct actor){ "busy", .inodes = 1000 });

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
	sim->snapshot.fs[FS_NODE].inodes = 0;
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_NONE);
}

static void a_walk_is_waited_for_but_not_for_ever(void **state)
{
	struct sim *sim = *state;

	add_suspect(sim, "pod", 300000);
	sim_add(sim, &(struct actor){ "new", 10, .walking = true });
	set_free(sim, 70000);
	sim_run(sim, WALK_PATIENCE_MS - 500);
	assert_int_equal(sim_verdict(sim)->held, HELD_WALKING);
	sim_run(sim, 1000);
	assert_true(sim_actor(sim, "pod")->evicted);
}

static void after_lost_events_a_pod_is_judged_on_its_lowest_count(void **state)
{
	struct sim *sim = *state;

	add_suspect(sim, "pod", 60000);
	set_free(sim, 70000);
	sim->snapshot.fs[FS_NODE].doubt = 40001;
	assert_int_equal(sim_standing(sim, "pod")->reclaimable, 19999);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);
	sim->snapshot.fs[FS_NODE].doubt = 39000;
	assert_non_null(sim_verdict(sim)->victim);
}

static void a_restart_at_any_moment_of_an_eviction_causes_no_second_one(void **state)
{
	(void)state;
	for (uint64_t after_ms = SIM_TICK_MS; after_ms < 70000; after_ms *= 2) {
		struct sim *sim = sim_node(1000000, 100000);
		struct actor *leaker =
			sim_add(sim, &(struct actor){ "leaker", 520000, .rate = 5000,
						      .ignores_sigterm = true, .linger_s = 45 });

		sim_add(sim, &(struct actor){ "large", 300000, .rate = 100 });
		while (!leaker->evicted)
			sim_run(sim, SIM_TICK_MS);
		sim_run(sim, after_ms - SIM_TICK_MS);
		sim_restart(sim);
		sim_run(sim, 200000);
		assert_int_equal(sim->evictions, 1);
		assert_int_equal(leaker->requests, 1);
		sim_free(sim);
	}
}

static void an_accepted_eviction_counts_before_the_watch_shows_it(void **state)
{
	struct sim *sim = *state;
	struct request request;

	add_suspect(sim, "first", 300000);
	add_suspect(sim, "second", 200000);
	set_free(sim, 70000);
	eviction_note_request(&sim->policy, sim_verdict(sim), &request);
	assert_int_equal(sim_verdict(sim)->held, HELD_EVICTING);
	eviction_note_answer(&sim->policy, &request, ANSWER_ACCEPTED, 0, sim->snapshot.now_ms);
	sim_run(sim, RETURN_PATIENCE_MS);
	assert_int_equal(sim_verdict(sim)->held, HELD_RECLAIMING);
	assert_int_equal(sim->evictions, 0);
}

static void a_fault_of_the_server_is_no_reason_to_try_another_pod(void **state)
{
	struct sim *sim = *state;
	struct request request;

	sim_add(sim, &(struct actor){ "job", 100000, .pod.finished = true });
	add_suspect(sim, "running", 200000);
	set_free(sim, 70000);
	eviction_note_request(&sim->policy, sim_verdict(sim), &request);
	eviction_note_answer(&sim->policy, &request, ANSWER_UNSURE, 3000, sim->snapshot.now_ms);
	sim_run(sim, 2900);
	assert_int_equal(sim_verdict(sim)->held, HELD_REFUSED);
	sim_run(sim, 1000);
	assert_true(sim_actor(sim, "job")->evicted);
	assert_int_equal(sim->evictions, 1);
}

static void leaving_inodes_are_waited_for_while_they_fall(void **state)
{
	struct sim *sim = *state;
	struct actor *slow =
		sim_add(sim, &(struct actor){ "slow", 300000, .pod.terminating = true });

	set_free(sim, 70000);
	sim_run(sim, 30000 + RETURN_PATIENCE_MS - 1000);
	slow->inodes--;
	sim_run(sim, RETURN_PATIENCE_MS - 1000);
	assert_int_equal(sim_standing(sim, "slow")->obstacle, OBSTACLE_LEAVING);
	assert_int_equal(sim_verdict(sim)->returning, 299999);
	sim_run(sim, 2000);
	assert_int_equal(sim_standing(sim, "slow")->obstacle, OBSTACLE_STUCK);
	assert_int_equal(sim_verdict(sim)->returning, 0);
}

static void a_leaker_with_a_long_grace_period_is_hurried(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker = sim_add(
		sim, &(struct actor){ "leaker", 800000, .rate = 2000, .ignores_sigterm = true });

	sim_delete(sim, leaker, 3600);
	sim_run(sim, 200000);
	assert_int_equal(leaker->requests, 1);
	assert_int_equal(leaker->pod.grace_s, 1);
	assert_true(sim->lowest_free > 50000);
}

static void a_budget_is_asked_again_until_it_allows(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker = add_suspect(sim, "leaker", 300000);

	add_suspect(sim, "other", 70000);
	leaker->budget = true;
	set_free(sim, 70000);
	sim_run(sim, 4 * SIM_RETRY_MS - 500);
	assert_int_equal(leaker->requests, 4);
	assert_int_equal(sim_standing(sim, "other")->blame, BLAME_OUTGROWN);
	leaker->budget = false;
	sim_run(sim, 60000);
	assert_true(leaker->evicted);
	assert_int_equal(sim->evictions, 1);
}

static void replicas_behind_one_budget_cost_one_request_at_a_time(void **state)
{
	struct sim *sim = *state;
	const char *const names[] = { "a", "b", "c" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct actor *replica = add_suspect(sim, names[i], 100000);

		replica->pod.controller =
			(struct controller){ .kind = "StatefulSet", .name = "db" };
		replica->budget = true;
	}
	set_free(sim, 70000);
	sim_run(sim, 10 * SIM_RETRY_MS - 500);
	assert_int_equal(sim_actor(sim, "a")->requests, 10);
	assert_int_equal(sim_actor(sim, "b")->requests + sim_actor(sim, "c")->requests, 2);
}

static void the_limit_takes_the_pod_that_is_over_it(void **state)
{
	struct sim *sim = *state;

	sim->config.pod_inode_limit = 10000;
	sim_add_imagefs(sim, 1000000, 0);
	sim_add(sim, &(struct actor){ "at", .inodes = 10000 });
	sim_add(sim, &(struct actor){ "over", 10001, FS_IMAGE, .pod.grace_s = 90 });
	sim_add(sim, &(struct actor){ "lowered", 501, .pod.inode_limit = "500" });
	sim_add(sim, &(struct actor){ "raised", 10001, .pod.inode_limit = "1M" });
	sim_add(sim, &(struct actor){ "garbled", 5000, .pod.inode_limit = "100m" });
	sim_add(sim, &(struct actor){ "static", 50000, .pod.mirror = true });
	sim_add(sim, &(struct actor){ "writer", 50000, .host_path = true });
	sim_run(sim, 10000);
	assert_int_equal(sim_actor(sim, "over")->trigger, TRIGGER_LIMIT);
	assert_int_equal(sim_actor(sim, "over")->pod.grace_s, 30);
	assert_true(sim_actor(sim, "lowered")->evicted);
	assert_true(sim_actor(sim, "raised")->evicted);
	assert_int_equal(sim->evictions, 3);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_NONE);
}

static void the_limit_backs_off_per_controller(void **state)
{
	struct sim *sim = *state;
	const char *const names[] = { "a", "b", "c" };

	sim->config.pod_inode_limit = 1000;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		sim_add(sim, &(struct actor){ names[i], 2000, .pod.controller.uid = "same" });
	sim_add(sim, &(struct actor){ "other", 1500, .pod.controller.uid = "other" });
	sim_run(sim, 10000);
	assert_true(sim_actor(sim, "other")->evicted);
	assert_int_equal(sim_verdict(sim)->held, HELD_BACKOFF);
	sim_run(sim, 200000);
	assert_in_range(sim_actor(sim, "b")->evicted_ms, 60000, 61000);
	assert_in_range(sim_actor(sim, "c")->evicted_ms, 180000, 182000);
}

static void a_refusal_does_not_cancel_the_backoff(void **state)
{
	struct sim *sim = *state;
	struct actor *kept = sim_add(
		sim, &(struct actor){ "a", 3000, .pod.controller.uid = "same", .budget = true });

	sim->config.pod_inode_limit = 1000;
	sim_add(sim, &(struct actor){ "b", 2000, .pod.controller.uid = "same" });
	sim_run(sim, 1000);
	assert_int_equal(kept->requests, 1);
	assert_true(sim_actor(sim, "b")->evicted);
	kept->budget = false;
	sim_run(sim, 70000);
	assert_in_range(kept->evicted_ms, 60000, 62000);
}

static void a_pod_over_its_limit_spares_a_suspect(void **state)
{
	struct sim *sim = *state;

	add_suspect(sim, "suspect", 300000);
	sim_add(sim, &(struct actor){ "over", 100000, .pod.inode_limit = "50k" });
	set_free(sim, 70000);
	sim_run(sim, 60000);
	assert_true(sim_actor(sim, "over")->evicted);
	assert_int_equal(sim->evictions, 1);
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
		while (sim_verdict(sim)->fs->inodes_free >= 79999)
			sim_run(sim, SIM_TICK_MS);
		sim_run(sim, 100);
		assert_true(leaker->evicted);
		sim_free(sim);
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
		ON_NODE(nobody_goes_on_an_incomplete_picture),
		ON_NODE(but_a_walk_does_not_hold_back_the_last_moment),
		ON_NODE(a_restart_starts_no_timer_again),
		ON_NODE(but_another_threshold_does),
		ON_NODE(a_load_while_no_agent_ran_is_no_climb),
		cmocka_unit_test(only_a_fast_victim_of_hard_is_frozen),
		ON_NODE(an_unanswered_request_holds_up_no_fast_replica),
		ON_NODE(the_time_to_a_threshold_holds_for_a_slow_leak),
		ON_NODE(a_filesystem_without_an_inode_total_is_never_short),
		ON_NODE(a_walk_is_waited_for_but_not_for_ever),
		ON_NODE(after_lost_events_a_pod_is_judged_on_its_lowest_count),
		cmocka_unit_test(a_restart_at_any_moment_of_an_eviction_causes_no_second_one),
		ON_NODE(an_accepted_eviction_counts_before_the_watch_shows_it),
		ON_NODE(a_fault_of_the_server_is_no_reason_to_try_another_pod),
		ON_NODE(leaving_inodes_are_waited_for_while_they_fall),
		ON_NODE(a_leaker_with_a_long_grace_period_is_hurried),
		ON_NODE(a_budget_is_asked_again_until_it_allows),
		ON_NODE(replicas_behind_one_budget_cost_one_request_at_a_time),
		ON_NODE(the_limit_takes_the_pod_that_is_over_it),
		ON_NODE(the_limit_backs_off_per_controller),
		ON_NODE(a_refusal_does_not_cancel_the_backoff),
		ON_NODE(a_pod_over_its_limit_spares_a_suspect),
		cmocka_unit_test(a_roomy_node_is_polled_slowly_and_a_crossing_is_seen_in_100_ms),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
