/* When too little is known to evict a suspect, and when it is frozen. */
#include "check.h"
#include "million_node.h"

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
		{ &snapshot->gauges[NODE_INODES].counted, HELD_NOT_COUNTED },
		{ &snapshot->gauges[NODE_INODES].blocks_full, HELD_BLOCKS_FULL },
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
	sim->snapshot.gauges[NODE_INODES].error_bound = 40001;
	assert_int_equal(sim_row(sim, "pod")->reclaimable, 19999);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);
	sim->snapshot.gauges[NODE_INODES].error_bound = 39000;
	assert_non_null(sim_verdict(sim)->victim);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_NODE(nobody_goes_on_an_incomplete_picture),
		ON_NODE(but_a_walk_does_not_hold_back_the_last_moment),
		ON_NODE(a_load_while_no_agent_ran_is_no_climb),
		cmocka_unit_test(only_a_fast_victim_of_hard_is_frozen),
		ON_NODE(a_walk_is_waited_for_but_not_for_ever),
		ON_NODE(after_lost_events_a_pod_is_judged_on_its_lowest_count),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
