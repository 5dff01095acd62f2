/* Volumes in the record and the rule. tests/timelines/volumes.py has the long cases. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "check.h"
#include "inode_sim.h"
#include "policy/explain.h"

#define TOTAL 1000000
#define SEEDS 40

static void sim_end(struct sim **sim)
{
	sim_free(*sim);
}

/* Pods and writers that begin, stop and end at random, until the filesystem is full. */
static struct sim *random_node(unsigned seed, bool without_volumes)
{
	static const char *const names[] = { "a", "b", "c", "d", "e", "f", "g", "h" };
	static const char *const paths[] = { NULL,	 NULL,	     "/mnt/one",
					     "/mnt/one", "/mnt/one", "/mnt/two" };
	struct sim *sim = sim_node(TOTAL, 600000);

	sim->without_volumes = without_volumes;
	sim->config.evict_writers = seed % 2;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct actor actor = { names[i],
				       .volume = paths[(size_t)rand_r(&seed) % ARRAY_SIZE(paths)] };

		actor.rate = 20 + rand_r(&seed) % 300;
		actor.start_s = rand_r(&seed) % 2 ? 0 : (uint64_t)rand_r(&seed) % 300;
		if (rand_r(&seed) % 3 == 0)
			actor.pod.controller =
				(struct controller){ .kind = "StatefulSet", .name = "web" };
		if (actor.volume && rand_r(&seed) % 2)
			actor.stops_ms = 1000 * (actor.start_s + 1 + (uint64_t)rand_r(&seed) % 400);
		sim_add(sim, &actor);
	}
	sim_measure(sim);
	return sim;
}

/* It decides, and keeps blame, but nobody is evicted: so both nodes stay the same. */
static const struct gauge_verdict *decide(struct sim *sim)
{
	sim_advance(sim, 5000);
	sim_measure(sim);
	verdict_free(&sim->verdict);
	eviction_step(&sim->policy, &sim->snapshot, &sim->verdict);
	return &sim->verdict.gauges[NODE_INODES];
}

static void a_victim_is_the_same_without_volumes_and_no_writer_is_spared(void **state)
{
	unsigned spared = 0, pods = 0, writers = 0,
		 seeds = (unsigned)strtoul(getenv("VOLUME_SEEDS") ?: "0", NULL, 10) ?: SEEDS;

	(void)state;
	for (unsigned seed = 0; seed < seeds; seed++) {
		AUTO(sim_end) struct sim *with = random_node(seed, false);
		AUTO(sim_end) struct sim *without = random_node(seed, true);

		while (with->elapsed_ms < 600000) {
			const struct gauge_verdict *ours = decide(with), *theirs = decide(without);
			const char *victim = ours->victim ? ours->victim->holder->id : "nobody";
			const char *other = theirs->victim ? theirs->victim->holder->id : "nobody";
			bool writer = theirs->victim && theirs->cause.elsewhere;

			if ((ours->victim || writer) && !streq(victim, other))
				fail_msg("seed %u, %lu ms: %s, and without volumes %s", seed,
					 with->elapsed_ms, victim, other);
			assert_int_equal(ours->immovable, theirs->immovable);
			spared += theirs->victim && !ours->victim;
			pods += ours->victim && !writer;
			writers += writer;
		}
	}
	assert_true(spared && pods && writers);
}

static void an_ended_writer_leaves_its_past_to_no_cgroup(void **state)
{
	AUTO(sim_end) struct sim *sim = sim_node(TOTAL, 600000);
	struct actor *web =
		sim_add(sim, &(struct actor){ "web", .volume = "/mnt/data", .rate = 1000 });
	const struct gauge_verdict *verdict;

	(void)state;
	sim_add(sim, &(struct actor){ "/kubepods/besteffort", .amount = 10 });
	sim_run(sim, 59000);
	sim_delete(sim, web, 1);
	sim_run(sim, 2000);
	verdict = sim_verdict(sim);
	assert_string_equal(verdict->cause.row->holder->id, "volume:/mnt/data");
	assert_int_equal(growth_trend(verdict->cause.growth, verdict->now_ms).growth, web->amount);
	assert_int_equal(growth_series(&verdict->gauge->unattributed_growth)->gained, 0);
	assert_int_equal(
		growth_series(
			&sim_row(sim, "/kubepods/besteffort")->holding->growth[PART_ELSEWHERE])
			->gained,
		0);
}

static void the_birth_times_of_pods_leave_a_volume_waiting_for_its_own(void **state)
{
	AUTO(sim_end) struct sim *sim = sim_node(TOTAL, 600000);

	(void)state;
	sim_add(sim, &(struct actor){ "db", 5000, .volume = "/mnt/data" });
	sim_run(sim, 60000);
	sim_restart(sim);
	assert_int_equal(sim_row(sim, "db")->holding->undated_ms, 0);
	assert_int_equal(sim_row(sim, "volume:/mnt/data")->holding->undated_ms, SIM_EPOCH_MS);
	assert_false(record_needs_created(&sim->record, sim->snapshot.now_ms));
	sim_run(sim, 70000);
	assert_false(snapshot_is_undated(&sim->snapshot));
}

static void only_the_pods_that_fill_a_volume_are_blamed_with_it(void **state)
{
	AUTO(sim_end) struct sim *sim = sim_node(TOTAL, 800000);

	(void)state;
	sim_add(sim, &(struct actor){ "mounts", .volume = "/mnt/data" });
	sim_add(sim, &(struct actor){ "trickles", .volume = "/mnt/data", .rate = 5 });
	sim_add(sim, &(struct actor){ "fills", .volume = "/mnt/data", .rate = 700 });
	sim_add(sim, &(struct actor){ "floods", .volume = "/mnt/data", .rate = 1400 });
	sim_run(sim, 60000);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);
	assert_string_equal(sim_verdict(sim)->cause.writer->holder->id, "floods");
	assert_int_equal(sim_row(sim, "volume:/mnt/data")->blame, BLAME_GROWING);
	assert_int_equal(sim_row(sim, "fills")->blame, BLAME_WRITER);
	assert_false(row_would_go(sim_row(sim, "fills")));
	assert_int_equal(sim_row(sim, "trickles")->blame, BLAME_SMALL);
	assert_int_equal(sim_row(sim, "mounts")->blame, BLAME_QUIET);
}

static void a_writer_that_a_budget_keeps_stays_the_cause(void **state)
{
	AUTO(sim_end) struct sim *sim = sim_node(TOTAL, 800000);
	struct sentence sentence;

	(void)state;
	sim->config.evict_writers = true;
	sim_add(sim, &(struct actor){ "db", .volume = "/mnt/data", .claim = "shop/data",
				      .rate = 2100, .budget = true });
	sim_run(sim, 60000);
	assert_int_equal(sim_verdict(sim)->held, HELD_BUDGET);
	assert_non_null(strstr(explain_verdict(sim_verdict(sim), &sentence),
			       "are in volume /mnt/data (claim shop/data)."));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_victim_is_the_same_without_volumes_and_no_writer_is_spared),
		cmocka_unit_test(an_ended_writer_leaves_its_past_to_no_cgroup),
		cmocka_unit_test(the_birth_times_of_pods_leave_a_volume_waiting_for_its_own),
		cmocka_unit_test(only_the_pods_that_fill_a_volume_are_blamed_with_it),
		cmocka_unit_test(a_writer_that_a_budget_keeps_stays_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
