/* A pod's inode limit as a quota. */
#include "check.h"
#include "contain_node.h"
#include "policy/quota.h"

static void a_limit_refuses_and_evicts_nobody(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker = sim_add(sim, &(struct actor){ "leaker", .rate = 5000 });
	struct actor *over = sim_add(sim, &(struct actor){ "over", 50000, .rate = 100 });
	struct actor *daemon = sim_add(
		sim, &(struct actor){ "daemon", .rate = 5000, .pod.controller.kind = "DaemonSet" });

	sim->config.pod_limit[FS_INODES] = 10000;
	sim_run(sim, 10000);
	assert_int_equal(leaker->amount, 10000);
	assert_int_equal(daemon->amount, 10000);
	assert_int_equal(over->amount, 50000);
	assert_int_equal(sim->evictions, 0);
	assert_int_equal(sim_row(sim, "over")->containment.state, CONTAINMENT_ACTIVE);
	assert_int_equal(sim_row(sim, "over")->containment.trigger, TRIGGER_LIMIT);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_NONE);
}

static void only_some_pods_have_a_quota(void **state)
{
	struct label keep = { "keep", "yes" };
	const struct {
		struct actor actor;
		uint64_t quota;
	} cases[] = {
		{ { "plain", .amount = 1 }, 10000 },
		{ { "static", .pod.mirror = true }, 10000 },
		{ { "lowered", .pod.inode_limit = "500" }, 500 },
		{ { "shared", .namespace.limit[FS_INODES] = 700 }, 700 },
		{ { "labelled", .pod.labels = &keep, .pod.label_count = 1,
		    .namespace.limit[FS_INODES] = 700 },
		  0 },
		{ { "both", .pod.labels = &keep, .pod.label_count = 1, .pod.inode_limit = "1M" },
		  1000000 },
		{ { "agent", .self = true, .pod.inode_limit = "500" }, 0 },
		{ { "finished", .pod.finished = true }, 0 },
		{ { "unlisted", .unlisted = true }, 0 },
		{ { "watched", .pod.namespace = "other" }, 0 },
		{ { "/cron", .amount = 1, .standing = STANDING_LISTED }, 0 },
	};
	struct sim *sim = *state;

	sim->config.pod_limit[FS_INODES] = 10000;
	sim->config.protect_label = "keep";
	sim->config.enforce_namespaces = "default";
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(cap_of(sim, sim_add(sim, &cases[i].actor)).limit, cases[i].quota);
}

static void a_step_ranks_nobody_for_a_quota_that_is_not_reached(void **state)
{
	struct sim *sim = *state;

	sim->config.pod_limit[FS_INODES] = 10000;
	sim->snapshot.gauges[NODE_INODES].error_bound = 30;
	sim_add(sim, &(struct actor){ "within its doubt", .amount = 10010 });
	sim_measure(sim);
	eviction_step(&sim->policy, &sim->snapshot, &sim->verdict);
	assert_int_equal(sim->verdict.cap_count, 1);
	assert_int_equal(sim->verdict.caps->doubt, 30);
	assert_null(sim->verdict.gauges[NODE_INODES].rows);
}

static void a_pod_that_churns_at_its_limit_stays_shown(void **state)
{
	struct sim *sim = *state;
	struct actor *pod =
		sim_add(sim, &(struct actor){ "pod", .rate = 1000, .pod.inode_limit = "500" });
	uint64_t since_ms;

	sim_run(sim, 3000);
	since_ms = sim_row(sim, "pod")->containment.since_ms;
	assert_true(since_ms);
	/* It is refused between two looks, and is never seen at its limit. */
	pod->rate = 0;
	pod->amount = 100;
	for (int i = 0; i < 8; i++) {
		pod->refusals.for_limit++;
		pod->refusals.last_ms = sim->snapshot.now_ms;
		sim_restart(sim);
		sim_run(sim, QUOTA_MEMORY_MS / 3);
		assert_int_equal(sim_row(sim, "pod")->containment.since_ms, since_ms);
	}
	sim_run(sim, QUOTA_MEMORY_MS);
	assert_int_equal(sim_row(sim, "pod")->containment.state, CONTAINMENT_NONE);
}

static void a_raised_limit_ends_it_at_once(void **state)
{
	struct sim *sim = *state;
	struct actor *pod =
		sim_add(sim, &(struct actor){ "pod", .rate = 1000, .pod.inode_limit = "500" });

	sim_run(sim, 3000);
	pod->pod.inode_limit = "1M";
	assert_int_equal(sim_row(sim, "pod")->containment.state, CONTAINMENT_NONE);
	sim_run(sim, 3000);
	assert_int_equal(sim_row(sim, "pod")->containment.state, CONTAINMENT_NONE);
	assert_true(pod->amount > 2000);
}

static void a_new_agent_goes_on_with_a_quota_that_it_does_not_know_yet(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = sim_add(
		sim, &(struct actor){ "pod", .rate = 1000, .namespace.limit[FS_INODES] = 2000 });

	sim->config.pod_limit[FS_INODES] = 10000;
	sim_run(sim, 3000);
	sim_restart(sim);
	sim->snapshot.pods_synced = false;
	sim_run(sim, 3000);
	sim->snapshot.pods_synced = true;
	pod->namespace = (struct namespace_limits){ .pending = true };
	sim_run(sim, 3000);
	assert_int_equal(pod->amount, 2000);
	pod->namespace.pending = false;
	assert_int_equal(cap_of(sim, pod).limit, 10000);
}

static void standalone_the_flag_binds_every_pod(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = sim_add(sim, &(struct actor){ "pod", .rate = 1000 });

	sim->snapshot.clustered = false;
	sim->config.pod_limit[FS_INODES] = 2000;
	sim_run(sim, 5000);
	assert_int_equal(pod->amount, 2000);
	assert_int_equal(sim_row(sim, "pod")->limit, 2000);
}

static void a_pod_at_its_quota_is_still_evicted_under_pressure(void **state)
{
	struct sim *sim = *state;
	struct actor *full = sim_add(sim, &(struct actor){ "full", 900, .pod.inode_limit = "500" });
	struct actor *pod =
		sim_add(sim, &(struct actor){ "pod", .rate = 10000, .pod.inode_limit = "50k" });

	set_free(sim, 129900);
	sim_run(sim, 20000);
	assert_int_equal(pod->trigger, TRIGGER_HARD);
	assert_false(full->evicted);
}

static void limits_evict_where_the_kernel_cannot_contain(void **state)
{
	struct sim *sim = *state;
	struct actor *pod = sim_add(sim, &(struct actor){ "pod", 900, .pod.inode_limit = "500" });

	sim->snapshot.contain = CONTAIN_UNABLE;
	assert_int_equal(cap_of(sim, pod).limit, 0);
	sim_run(sim, 1000);
	assert_int_equal(pod->trigger, TRIGGER_LIMIT);
}

static void a_pod_over_its_limit_is_no_longer_one_that_would_be_evicted(void **state)
{
	struct sim *sim = *state;

	sim_add(sim, &(struct actor){ "pod", 900, .pod.inode_limit = "500" });
	sim->config.observes = true;
	sim->snapshot.contain = CONTAIN_OFF;
	sim_run(sim, 1000);
	assert_true(sim_row(sim, "pod")->observed);
	sim->snapshot.contain = CONTAIN_READY;
	sim_restart(sim);
	sim_run(sim, 1000);
	assert_false(sim_row(sim, "pod")->observed);
	assert_int_equal(sim_row(sim, "pod")->containment.state, CONTAINMENT_ACTIVE);

	sim->config.enforce_namespaces = "other";
	assert_int_equal(sim_row(sim, "pod")->containment.state, CONTAINMENT_OBSERVED);
	assert_int_equal(sim->verdict.cap_count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_CONTAINING_NODE(a_limit_refuses_and_evicts_nobody),
		ON_CONTAINING_NODE(only_some_pods_have_a_quota),
		ON_CONTAINING_NODE(a_step_ranks_nobody_for_a_quota_that_is_not_reached),
		ON_CONTAINING_NODE(a_pod_that_churns_at_its_limit_stays_shown),
		ON_CONTAINING_NODE(a_raised_limit_ends_it_at_once),
		ON_CONTAINING_NODE(a_new_agent_goes_on_with_a_quota_that_it_does_not_know_yet),
		ON_CONTAINING_NODE(standalone_the_flag_binds_every_pod),
		ON_CONTAINING_NODE(a_pod_at_its_quota_is_still_evicted_under_pressure),
		ON_CONTAINING_NODE(limits_evict_where_the_kernel_cannot_contain),
		ON_CONTAINING_NODE(a_pod_over_its_limit_is_no_longer_one_that_would_be_evicted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
