/* What follows a request for an eviction: replies, refusals, and room on its way back. */
#include "check.h"
#include "million_node.h"

static struct eviction_answer ask_for_victim(struct sim *sim)
{
	const struct gauge_verdict *verdict = sim_verdict(sim);

	sim_actor(sim, verdict->victim->holder->id)->asked = true;
	return answer_awaited(verdict);
}

static void reply(struct sim *sim, struct eviction_answer request, enum answer answer,
		  uint64_t retry_ms)
{
	for (struct actor *actor = sim->actors; actor->name; actor++)
		actor->asked &= actor->key != request.holder;
	request.kind = answer;
	request.retry_ms = retry_ms;
	departures_note_answer(&sim->record, &request, sim->snapshot.now_ms);
}

static void an_unanswered_request_holds_up_no_fast_replica(void **state)
{
	struct sim *sim = *state;

	sim_add(sim, &(struct actor){ "a", .rate = 20000,
				      .pod.controller = { .kind = "Job", .name = "j" } });
	sim_add(sim, &(struct actor){ "b", .rate = 19000,
				      .pod.controller = { .kind = "Job", .name = "j" } });
	set_free(sim, 500000);
	while (!sim_verdict(sim)->victim)
		sim_advance(sim, SIM_TICK_MS);
	ask_for_victim(sim);
	assert_string_equal(sim_verdict(sim)->victim->holder->id, "b");
	assert_true(sim_verdict(sim)->freeze);
	sim->config.horizon_ms = 0;
	assert_int_equal(sim_verdict(sim)->held, HELD_EVICTING);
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
	struct eviction_answer request;

	add_suspect(sim, "first", 300000);
	add_suspect(sim, "second", 200000);
	set_free(sim, 70000);
	request = ask_for_victim(sim);
	assert_int_equal(sim_verdict(sim)->held, HELD_EVICTING);
	reply(sim, request, ANSWER_ACCEPTED, 0);
	sim_run(sim, RETURN_PATIENCE_MS);
	assert_int_equal(sim_verdict(sim)->held, HELD_RECLAIMING);
	assert_int_equal(sim->evictions, 0);
}

static void a_fault_of_the_server_is_no_reason_to_try_another_pod(void **state)
{
	struct sim *sim = *state;
	struct eviction_answer request;

	sim_add(sim, &(struct actor){ "job", 100000, .pod.finished = true });
	add_suspect(sim, "running", 200000);
	set_free(sim, 70000);
	request = ask_for_victim(sim);
	reply(sim, request, ANSWER_UNSURE, 3000);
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
	slow->amount--;
	sim_run(sim, RETURN_PATIENCE_MS - 1000);
	assert_int_equal(sim_row(sim, "slow")->obstacle, OBSTACLE_LEAVING);
	assert_int_equal(sim_verdict(sim)->returning, 299999);
	sim_run(sim, 2000);
	assert_int_equal(sim_row(sim, "slow")->obstacle, OBSTACLE_STUCK);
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
	assert_int_equal(sim_row(sim, "other")->blame, BLAME_OUTGROWN);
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
			(struct controller){ "apps/v1", .kind = "StatefulSet", .name = "db" };
		replica->budget = true;
	}
	set_free(sim, 70000);
	sim_run(sim, 10 * SIM_RETRY_MS - 500);
	assert_int_equal(sim_actor(sim, "a")->requests, 10);
	assert_int_equal(sim_actor(sim, "b")->requests + sim_actor(sim, "c")->requests, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_NODE(an_unanswered_request_holds_up_no_fast_replica),
		cmocka_unit_test(a_restart_at_any_moment_of_an_eviction_causes_no_second_one),
		ON_NODE(an_accepted_eviction_counts_before_the_watch_shows_it),
		ON_NODE(a_fault_of_the_server_is_no_reason_to_try_another_pod),
		ON_NODE(leaving_inodes_are_waited_for_while_they_fall),
		ON_NODE(a_leaker_with_a_long_grace_period_is_hurried),
		ON_NODE(a_budget_is_asked_again_until_it_allows),
		ON_NODE(replicas_behind_one_budget_cost_one_request_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
