/* A pod's own inode limit. */
#include "check.h"
#include "million_node.h"

static void the_limit_takes_the_pod_that_is_over_it(void **state)
{
	struct sim *sim = *state;

	sim->config.pod_limit[FS_INODES] = 10000;
	sim_add_imagefs(sim, 1000000, 0);
	sim_add(sim, &(struct actor){ "at", .amount = 10000 });
	sim_add(sim, &(struct actor){ "over", 10001, FS_IMAGE, .pod.grace_s = 90 });
	sim_add(sim, &(struct actor){ "lowered", 501, .pod.inode_limit = "500" });
	sim_add(sim, &(struct actor){ "raised", 10001, .pod.inode_limit = "1M" });
	sim_add(sim, &(struct actor){ "garbled", 5000, .pod.inode_limit = "100m" });
	sim_add(sim, &(struct actor){ "ambiguous", 5000, .pod.inode_limit = "500.000" });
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

	sim->config.pod_limit[FS_INODES] = 1000;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		sim_add(sim, &(struct actor){ names[i], 2000, .pod.controller.uid = "same" });
	sim_add(sim, &(struct actor){ "other", 1500, .pod.controller.uid = "other",
				      .pod.labels_unknown = true });
	sim_add(sim, &(struct actor){ "stranger", 1400, .pod.controller.uid = "same",
				      .pod.namespace = "other" });
	sim_run(sim, 10000);
	assert_true(sim_actor(sim, "other")->evicted);
	assert_true(sim_actor(sim, "stranger")->evicted);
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

	sim->config.pod_limit[FS_INODES] = 1000;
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_NODE(the_limit_takes_the_pod_that_is_over_it),
		ON_NODE(the_limit_backs_off_per_controller),
		ON_NODE(a_refusal_does_not_cancel_the_backoff),
		ON_NODE(a_pod_over_its_limit_spares_a_suspect),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
