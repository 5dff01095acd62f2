/* Pods that are only observed, and limits on Namespaces. tests/timelines has the slow cases. */
#include "check.h"
#include "million_node.h"
#include "policy/explain.h"

static const char *words_on(struct sim *sim, const char *name)
{
	static struct sentence words;
	const struct holder_row *row = sim_row(sim, name);

	return explain_row(&sim->verdict.gauges[NODE_INODES], row, &words);
}

static void two_pods_over_their_limits_are_both_observed(void **state)
{
	struct sim *sim = *state;

	sim->config.observes = true;
	sim->config.pod_limit[FS_INODES] = 1000;
	sim_add(sim, &(struct actor){ "first", 3000, .pod.controller.uid = "same" });
	sim_add(sim, &(struct actor){ "second", 2000, .pod.controller.uid = "same" });
	sim_add(sim, &(struct actor){ "static", 2000, .pod.mirror = true });
	sim_add(sim, &(struct actor){ "under", .amount = 1000 });
	assert_int_equal(sim_verdict(sim)->observed_count, 2);
	assert_null(sim->verdict.urgent);

	sim_run(sim, 10000);
	sim_restart(sim);
	sim_run(sim, 1000);
	assert_int_equal(sim_verdict(sim)->observed_count, 2);
	assert_false(sim_verdict(sim)->observed[1].fresh);
	assert_int_equal(sim_actor(sim, "first")->observed, TRIGGER_LIMIT);
	assert_int_equal(sim_actor(sim, "second")->observed, TRIGGER_LIMIT);
	assert_string_equal(
		words_on(sim, "second"),
		"would go (observed): is over its inode limit of 1000, set by --pod-inode-limit");
	assert_int_equal(sim->evictions, 0);
}

static void an_observed_pod_is_in_no_victims_way(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker = sim_add(
		sim, &(struct actor){ "leaker", .rate = 20000, .pod.namespace = "watched" });
	struct actor *ours =
		sim_add(sim, &(struct actor){ "ours", .rate = 100, .pod.inode_limit = "1500" });

	sim->config.enforce_namespaces = "other,default";
	sim_add(sim, &(struct actor){ "large", 9000, .pod.namespace = "watched",
				      .pod.inode_limit = "1k" });
	set_free(sim, 200000);
	leaker->up_to = 180000;
	sim_run(sim, 20000);
	assert_int_equal(leaker->observed, TRIGGER_HARD);
	assert_false(leaker->requests || leaker->frozen);
	assert_int_equal(ours->trigger, TRIGGER_LIMIT);
	assert_in_range(ours->evicted_ms, 15000, 16100);
	assert_int_equal(sim->evictions, 1);
}

static void a_finished_pod_does_not_pay_for_an_observed_leak(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker =
		sim_add(sim, &(struct actor){ "leaker", .rate = 2000, .up_to = 150000,
					      .pod.namespace = "watched" });
	struct actor *job = sim_add(sim, &(struct actor){ "job", .amount = 60000 });

	sim->config.enforce_namespaces = "default";
	set_free(sim, 200000);
	sim_run(sim, 70000);
	assert_true(leaker->observed);
	job->pod.finished = true;
	sim_run(sim, 200000);
	assert_int_equal(sim->evictions, 0);
	assert_int_equal(sim_verdict(sim)->held, HELD_OBSERVED);
	assert_int_equal(sim_verdict(sim)->observed_count, 1);
	assert_true(sim->verdict.wants_taint[FS_INODES]);
}

static void a_pod_that_was_observed_goes_once_it_is_enforced(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker =
		sim_add(sim, &(struct actor){ "leaker", .rate = 2000, .up_to = 130000 });

	sim->config.enforce_namespaces = "";
	set_free(sim, 200000);
	sim_run(sim, 600000);
	assert_true(leaker->observed && !leaker->evicted);
	assert_ptr_equal(sim_verdict(sim)->victim->holder->id, leaker->name);

	sim->config.enforce_namespaces = "default";
	sim_restart(sim);
	sim_run(sim, 100);
	assert_int_equal(leaker->trigger, TRIGGER_HARD);
}

static void a_pod_whose_limit_is_raised_counts_again(void **state)
{
	struct sim *sim = *state;
	struct actor *db =
		sim_add(sim, &(struct actor){ "db", 500000, .pod.namespace = "watched",
					      .namespace = { { 1000 }, .current = true } });
	struct actor *leaker = add_suspect(sim, "leaker", 100000);

	sim->config.enforce_namespaces = "default";
	set_free(sim, 70000);
	sim_run(sim, 10000);
	assert_true(db->observed && !leaker->evicted);

	db->namespace = (struct namespace_limits){ .pending = true };
	sim_restart(sim);
	sim_run(sim, 10000);
	assert_false(leaker->evicted);

	db->namespace.pending = false;
	sim_run(sim, 1000);
	assert_true(leaker->evicted);
	assert_false(sim_row(sim, "db")->observed);
}

static void the_grace_period_starts_when_it_would_have(void **state)
{
	struct sim *sim = *state;
	struct actor *first = add_suspect(sim, "first", 70000), *second;

	first->pod.namespace = "watched";
	sim->config.enforce_namespaces = "default";
	set_free(sim, 110000);
	sim_run(sim, 130000);
	assert_int_equal(first->observed, TRIGGER_SOFT);

	/* Without the first it crosses the soft threshold at 330 s. That one leaves meanwhile. */
	second = sim_add(sim, &(struct actor){ "second", .rate = 300 });
	sim_run(sim, 220000);
	sim_delete(sim, first, 1);
	sim_run(sim, 200000);
	assert_int_equal(second->trigger, TRIGGER_SOFT);
	assert_in_range(second->evicted_ms, 450000, 452000);
}

static void the_lowest_limit_wins_and_is_named(void **state)
{
	struct sim *sim = *state;
	const struct namespace_limits low = { { 500 }, .current = true },
				      high = { { 9000 }, .current = true };

	sim->config.pod_limit[FS_INODES] = 1000;
	sim_add(sim, &(struct actor){ "shared", 600, .namespace = low, .pod.inode_limit = "800" });
	sim_add(sim, &(struct actor){ "own", 400, .namespace = low, .pod.inode_limit = "300" });
	sim_add(sim, &(struct actor){ "flag", 1001, .namespace = high });
	sim_add(sim, &(struct actor){ "under", 500, .namespace = low });
	assert_string_equal(words_on(sim, "shared"),
			    "would go: is over its inode limit of 500, set by its Namespace");
	assert_string_equal(words_on(sim, "own"),
			    "would go: is over its inode limit of 300, set by its own annotation");
	assert_int_equal(sim_row(sim, "flag")->limit, 1000);
	sim_run(sim, 10000);
	assert_int_equal(sim->evictions, 3);
	assert_false(sim_actor(sim, "under")->evicted);
}

static void nobody_goes_for_a_limit_that_may_be_stale(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = sim_add(sim, &(struct actor){ "pod", 600, .namespace.limit = { 500 } });
	struct actor *both = sim_add(sim, &(struct actor){ "both", 600, .namespace.limit = { 500 },
							   .pod.inode_limit = "550" });

	sim_run(sim, 10000);
	assert_true(both->evicted && !pod->requests);
	assert_true(sim_row(sim, "pod")->limit_stale);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_NONE);
	pod->namespace.current = true;
	sim_run(sim, 1100);
	assert_true(pod->evicted);
}

static void a_budget_is_not_cited_once_the_pressure_has_ended(void **state)
{
	struct sim *sim = *state;
	struct actor *kept = add_suspect(sim, "kept", 300000);

	kept->budget = true;
	set_free(sim, 70000);
	sim_run(sim, 1000);
	assert_int_equal(sim_row(sim, "kept")->obstacle, OBSTACLE_BUDGET);
	set_free(sim, 500000);
	kept->budget = false;
	sim_run(sim, 1000);
	assert_string_equal(words_on(sim, "kept"),
			    "would go under pressure: is filling the filesystem");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_NODE(two_pods_over_their_limits_are_both_observed),
		ON_NODE(an_observed_pod_is_in_no_victims_way),
		ON_NODE(a_finished_pod_does_not_pay_for_an_observed_leak),
		ON_NODE(a_pod_that_was_observed_goes_once_it_is_enforced),
		ON_NODE(a_pod_whose_limit_is_raised_counts_again),
		ON_NODE(the_grace_period_starts_when_it_would_have),
		ON_NODE(the_lowest_limit_wins_and_is_named),
		ON_NODE(nobody_goes_for_a_limit_that_may_be_stale),
		ON_NODE(a_budget_is_not_cited_once_the_pressure_has_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
