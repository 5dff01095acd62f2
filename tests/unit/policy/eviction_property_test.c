/*
 * Seeded random nodes. Each property is checked at every request against what the simulation knows,
 * not against the policy's own figures, and each test insists that its case came up often enough.
 */
#include <stdlib.h>

#include "check.h"
#include "inode_sim.h"

#define INODES 1000000
#define SEEDS  300
#define RUN_MS 40000

static const char *const names[] = { "a", "b", "c", "d", "e", "f", "g", "h" };

static uint64_t between(unsigned *seed, uint64_t low, uint64_t high)
{
	return low + (uint64_t)rand_r(seed) % (high - low + 1);
}

static bool one_in(unsigned *seed, uint64_t n)
{
	return between(seed, 1, n) == 1;
}

static void protect(unsigned *seed, struct actor *actor)
{
	static struct label keep = { "keep", "yes" };

	switch (between(seed, 0, 5)) {
	case 0:
		actor->self = true;
		break;
	case 1:
		actor->pod.mirror = true;
		break;
	case 2:
		actor->pod.controller.kind = "DaemonSet";
		break;
	case 3:
		actor->pod.priority = 2000001000;
		break;
	case 4:
		actor->pod.namespace = "kept";
		break;
	default:
		actor->pod.labels = &keep;
		actor->pod.label_count = 1;
	}
}

static bool is_protected(const struct actor *actor)
{
	return actor->self || actor->pod.mirror || actor->pod.controller.kind ||
	       actor->pod.priority > 0 || actor->pod.labels || streq(actor->pod.namespace, "kept");
}

/* Idle pods of very unequal size, and images for the rest of `used`. */
static struct sim *node_make(unsigned *seed, uint64_t used)
{
	struct sim *sim = sim_node(INODES, 0);

	sim->config.protect_namespaces = "kept";
	sim->config.protect_label = "keep";
	sim->config.soft_grace.ms[FS_NODE] = between(seed, 1000, 20000);
	sim->config.evict_writers = one_in(seed, 2);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct actor actor = { names[i],
				       .amount = between(seed, 0, used >> between(seed, 0, 5)) };

		actor.linger_s = one_in(seed, 3) ? between(seed, 0, 50) : 0;
		actor.ignores_sigterm = one_in(seed, 3);
		used -= sim_add(sim, &actor)->amount;
	}
	sim->snapshot.gauges[NODE_INODES].unattributed = used;
	return sim;
}

static void stir(unsigned *seed, struct actor *actor)
{
	actor->pod.finished = one_in(seed, 4);
	if (!actor->pod.finished && one_in(seed, 2)) {
		actor->rate = (int64_t)between(seed, 1, 40000 >> between(seed, 0, 6));
		actor->start_s = between(seed, 0, 20);
	}
}

static void a_protected_pod_is_never_chosen(void **state)
{
	unsigned evictions = 0, spared = 0;

	(void)state;
	for (unsigned first_seed = 1; first_seed <= SEEDS; first_seed++) {
		unsigned seed = first_seed;
		struct sim *sim = node_make(&seed, between(&seed, 600000, INODES));

		sim->config.pod_limit[FS_INODES] = one_in(&seed, 3) ? between(&seed, 1, 300000) : 0;
		for (struct actor *actor = sim->actors; actor->name; actor++) {
			stir(&seed, actor);
			actor->host_path = one_in(&seed, 8);
			if (one_in(&seed, 2))
				protect(&seed, actor);
			if (one_in(&seed, 8))
				sim_delete(sim, actor, 600);
		}
		sim_run(sim, RUN_MS / 2);
		if (one_in(&seed, 3))
			sim_restart(sim);
		sim_run(sim, RUN_MS / 2);

		for (const struct actor *actor = sim->actors; actor->name; actor++)
			if (is_protected(actor) && actor->requests)
				fail_msg("seed %u: pod %s was chosen", first_seed, actor->name);
		evictions += sim->evictions;
		spared += sim_verdict(sim)->held == HELD_PROTECTED;
		sim_free(sim);
	}
	assert_true(evictions > SEEDS / 3);
	assert_true(spared > SEEDS / 10);
}

static void a_quiet_pod_is_never_chosen_while_a_leaker_is_blocked(void **state)
{
	unsigned blocked = 0;

	(void)state;
	for (unsigned first_seed = 1; first_seed <= SEEDS; first_seed++) {
		unsigned seed = first_seed;
		struct sim *sim = node_make(&seed, between(&seed, 500000, 800000));
		struct actor leaker = { "leaker", .rate = (int64_t)between(&seed, 10000, 80000) };

		for (struct actor *actor = sim->actors; actor->name; actor++)
			actor->rate = (int64_t)between(&seed, 0, 100); /* quiet is not dead */
		leaker.budget = one_in(&seed, 2);
		if (!leaker.budget)
			protect(&seed, &leaker);
		sim->config.soft_grace.ms[FS_NODE] = 120000;
		sim_add(sim, &leaker);
		sim_run(sim, RUN_MS);

		if (sim->evictions)
			fail_msg("seed %u: a quiet pod was evicted", first_seed);
		blocked += sim_verdict(sim)->trigger != TRIGGER_NONE;
		sim_free(sim);
	}
	assert_true(blocked > SEEDS * 9 / 10);
}

/* A full filesystem stops every leaker, and soon it has no climb any more. */
static void nor_long_after_the_blocked_leaker_has_stopped(void **state)
{
	const unsigned seeds = SEEDS / 10;
	unsigned blocked = 0;

	(void)state;
	for (unsigned first_seed = 1; first_seed <= seeds; first_seed++) {
		unsigned seed = first_seed;
		uint64_t used = between(&seed, 500000, 800000);
		struct sim *sim = node_make(&seed, used);
		struct actor leaker = { "leaker", .rate = (int64_t)between(&seed, 2000, 8000),
					.up_to = between(&seed, 925000, INODES) - used };

		for (struct actor *actor = sim->actors; actor->name; actor++) {
			actor->rate = (int64_t)between(&seed, 0, 6);
			actor->batch_s = between(&seed, 0, 30);
		}
		leaker.budget = one_in(&seed, 2);
		if (!leaker.budget)
			protect(&seed, &leaker);
		sim_add(sim, &leaker);
		sim_run(sim, 700000);

		if (sim->evictions)
			fail_msg("seed %u: a quiet pod was evicted", first_seed);
		blocked += sim_verdict(sim)->trigger != TRIGGER_NONE;
		sim_free(sim);
	}
	assert_int_equal(blocked, seeds);
}

static void check_need(struct sim *sim, const struct gauge_verdict *verdict)
{
	uint64_t free_soon = verdict->gauge->free;
	const struct actor *victim;

	if (!verdict->victim)
		return;
	victim = sim_actor(sim, verdict->victim->holder->id);
	for (const struct actor *actor = sim->actors; actor->name; actor++)
		if (actor->evicted)
			free_soon += actor->amount;

	/* Only a pod that is leaking right now, at the last moment, may go for any other reason. */
	if ((verdict->free < 55000 && victim->rate) || victim->evicted)
		assert_true(victim->rate > 0);
	else
		assert_in_range(free_soon, 0, 139999); /* the soft threshold and minimum reclaim */
}

static void no_more_pods_go_than_the_shortfall_needs(void **state)
{
	unsigned several = 0;

	(void)state;
	for (unsigned first_seed = 1; first_seed <= SEEDS; first_seed++) {
		unsigned seed = first_seed;
		struct sim *sim = node_make(&seed, between(&seed, 850000, INODES));

		for (struct actor *actor = sim->actors; actor->name; actor++)
			stir(&seed, actor);
		sim->on_verdict = check_need;
		sim_run(sim, RUN_MS);
		several += sim->evictions > 1;
		sim_free(sim);
	}
	assert_true(several > SEEDS / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_protected_pod_is_never_chosen),
		cmocka_unit_test(a_quiet_pod_is_never_chosen_while_a_leaker_is_blocked),
		cmocka_unit_test(nor_long_after_the_blocked_leaker_has_stopped),
		cmocka_unit_test(no_more_pods_go_than_the_shortfall_needs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
