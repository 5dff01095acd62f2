/* Whole nodes, run through time: who is evicted, and who is named when nobody is. */
#include <stdio.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "check.h"
#include "config/thresholds.h"
#include "inode_sim.h"

#define MILLION	   1000000
#define BIG	   6500000
#define PERCENT(n) ((uint64_t)(BIG / 100.0 * (n)))
#define ACTORS(...)                                                                                \
	(const struct actor[])                                                                     \
	{                                                                                          \
		__VA_ARGS__,                                                                       \
		{                                                                                  \
			0                                                                          \
		}                                                                                  \
	}
#define DAEMONSET .pod.controller.kind = "DaemonSet"
/* It has made all of its 30% at that rate. */
#define SLOW_LEAK(per_s) .rate = (per_s), .past_gain = PERCENT(30), .past_s = PERCENT(30) / (per_s)
#define IDLE_GIANT                                                                                 \
	{                                                                                          \
		"idle", .amount = PERCENT(60)                                                      \
	}
/* Just filled, so it is a suspect unless something speaks for it. */
#define BYSTANDER                                                                                  \
	{                                                                                          \
		"bystander", PERCENT(7), .past_gain = PERCENT(7)                                   \
	}

static const struct scenario {
	const char *name;
	uint64_t inodes, images;
	const struct actor *actors;
	const char *hard;
	unsigned seconds;   /* 0: ten minutes */
	unsigned restart_s; /* when the agent is restarted; 0: never */

	const char *evicted;  /* in the order of `actors` */
	enum trigger trigger; /* if it matters */
	bool above_kubelet;   /* free inodes never fall under 5% */
	bool evict_writers;
	enum held_reason held;
	const char *cause; /* when held; NULL: no known holder */
} scenarios[] = {
	{ "many empty files count, one large file does not", MILLION, 730000,
	  ACTORS({ "a", 200000, .past_gain = 50000, .pod.qos = QOS_BURSTABLE },
		 { "b", .amount = 1 }),
	  .evicted = "a", TRIGGER_HARD },
	{ "files that outlive their Pod by 45 s cause no second eviction", MILLION, 589993,
	  ACTORS({ "a", 300000, .past_gain = 100000, .linger_s = 45 }, { "b", .amount = 7 },
		 { "c", 70000, .past_gain = 2000 }),
	  .evicted = "a" },
	{ "a raised threshold takes the growing pod and stops there", MILLION, 839000,
	  ACTORS({ "a", 60000, .past_gain = 10000, .rate = 50 }, { "b", .amount = 500 },
		 { "c", .amount = 500 }),
	  .hard = "nodefs.inodesFree<15%", .evicted = "a" },
	{ "a raised threshold takes nobody when the rest is images", MILLION, 839000,
	  ACTORS({ "a", .amount = 60000 }, { "b", .amount = 500 }, { "c", .amount = 500 }),
	  .hard = "nodefs.inodesFree<15%", .evicted = "", .held = HELD_NO_SUSPECT },
	{ "images 83% and an idle pod", BIG, PERCENT(83),
	  ACTORS({ "idle", .amount = PERCENT(5.5) }), .evicted = "", .held = HELD_NO_SUSPECT },
	{ "an image pull to 83% beside an idle pod", BIG, PERCENT(70),
	  ACTORS({ "idle", PERCENT(5.5), .past_gain = 3000 },
		 { "/containerd", .rate = 20000, .up_to = PERCENT(13) }),
	  .evicted = "", .held = HELD_NO_SUSPECT, .cause = "/containerd" },
	{ "a full node where one idle pod holds 60%", BIG, PERCENT(33),
	  ACTORS({ "big", .amount = PERCENT(60) }, { "other", .amount = PERCENT(7) }),
	  .evicted = "big", TRIGGER_HARD },
	{ "a leaker goes before a larger idle pod", BIG, PERCENT(66),
	  ACTORS({ "idle", .amount = PERCENT(20) }, { "leaker", .rate = 3000 }),
	  .evicted = "leaker", .above_kubelet = true },
	{ "two fast leakers", BIG, PERCENT(86),
	  ACTORS({ "a", .rate = 20000 }, { "b", .rate = 19000 }, { "idle", .amount = 3000 }),
	  .evicted = "a b", .above_kubelet = true },
	{ "two leakers that ignore SIGTERM and whose files linger", BIG, PERCENT(86),
	  ACTORS({ "a", .rate = 20000, .ignores_sigterm = true, .linger_s = 45 },
		 { "b", .rate = 12000, .ignores_sigterm = true, .linger_s = 45 },
		 { "idle", .amount = 3000 }),
	  .evicted = "a b", .above_kubelet = true },
	{ "two slow leakers", BIG, PERCENT(85.9),
	  ACTORS({ "a", .rate = 1000 }, { "b", .rate = 900 }, { "idle", .amount = 3000 }),
	  .seconds = 900, .evicted = "a b", .above_kubelet = true },
	{ "an install that ends at 8.5% free", BIG, PERCENT(91.5) - 400000,
	  ACTORS({ "install", .rate = 20000, .up_to = 400000 }), .seconds = 120, .evicted = "" },
	{ "a burst that ends above every threshold", BIG, PERCENT(30),
	  ACTORS({ "burst", .rate = 50000, .up_to = PERCENT(55) }), .evicted = "" },
	{ "a leaker behind a budget", BIG, PERCENT(60),
	  ACTORS({ "leaker", .rate = 20000, .budget = true }, BYSTANDER), .evicted = "",
	  .held = HELD_BUDGET, .cause = "leaker", .seconds = 280 },
	{ "a budget does not turn us on a dominant idle pod", BIG, PERCENT(10),
	  ACTORS({ "leaker", .rate = 100000, .budget = true }, { "idle", .amount = PERCENT(60) }),
	  .evicted = "", .held = HELD_BUDGET, .cause = "leaker", .seconds = 900 },
	{ "nor when the leak is slower", BIG, PERCENT(10),
	  ACTORS(IDLE_GIANT, { "leaker", .rate = 3000, .budget = true }), .evicted = "",
	  .held = HELD_BUDGET, .cause = "leaker", .seconds = 1200 },
	{ "a leaker goes before a dominant idle pod", BIG, PERCENT(10),
	  ACTORS(IDLE_GIANT, { "leaker", .rate = 3000 }), .evicted = "leaker",
	  .above_kubelet = true },
	{ "a hostPath writer does not turn us on a dominant idle pod", BIG, PERCENT(10),
	  ACTORS(IDLE_GIANT, { "writer", .rate = 3000, .host_path = true }), .evicted = "",
	  .held = HELD_NO_SUSPECT, .cause = "writer", .seconds = 1200 },
	{ "nor does a host process", BIG, PERCENT(10),
	  ACTORS(IDLE_GIANT, { "/cron", .rate = 3000 }), .evicted = "", .held = HELD_NO_SUSPECT,
	  .cause = "/cron", .seconds = 1200 },
	{ "nor a restart while a DaemonSet pod leaks", BIG, PERCENT(10),
	  ACTORS(IDLE_GIANT, { "leaker", .rate = 1500, DAEMONSET }), .evicted = "",
	  .held = HELD_PROTECTED, .cause = "leaker", .restart_s = 1000, .seconds = 1800 },
	{ "an idle pod of 60% stays above the kubelet's threshold", BIG, PERCENT(13),
	  ACTORS(IDLE_GIANT, { "/containerd", PERCENT(20), .past_gain = 5000 }), .evicted = "",
	  .held = HELD_NO_SUSPECT, .cause = "idle", .seconds = 200 },
	{ "under it, the host's everyday writes do not shield that pod", BIG, PERCENT(16),
	  ACTORS(IDLE_GIANT, { "/containerd", PERCENT(20), .past_gain = 5000 }), .evicted = "idle",
	  .seconds = 200 },
	{ "nor do another pod's", BIG, PERCENT(29),
	  ACTORS(IDLE_GIANT, { "app", PERCENT(7), .past_gain = 1500, .rate = 5 }),
	  .evicted = "idle" },
	{ "a full map does not pass a leaker's blame to a smaller climber", BIG, PERCENT(40),
	  ACTORS({ "leaker", .rate = 3000, .seen_up_to = PERCENT(20) }, { "app", .rate = 2000 }),
	  .evicted = "", .held = HELD_MAP_FULL, .cause = "leaker", .seconds = 750 },
	{ "nor to images", BIG, PERCENT(40),
	  ACTORS({ "leaker", .rate = 6000, .seen_up_to = PERCENT(10) }), .evicted = "",
	  .held = HELD_MAP_FULL, .cause = "leaker" },
	{ "nor does it shield a leaker that is the cause whatever it hides", BIG, PERCENT(40),
	  ACTORS({ "leaker", .rate = 6000 }, { "app", .rate = 1000, .seen_up_to = PERCENT(2) }),
	  .evicted = "leaker", .above_kubelet = true },
	{ "a large pod's everyday growth is not the leak", BIG, PERCENT(80),
	  ACTORS({ "app", PERCENT(7), .rate = 5 }, { "leaker", .rate = 500 }), .evicted = "leaker",
	  .above_kubelet = true, .seconds = 1100 },
	{ "nor when the leaker is behind a budget", BIG, PERCENT(80),
	  ACTORS({ "app", PERCENT(7), .rate = 5 }, { "leaker", .rate = 500, .budget = true }),
	  .evicted = "", .held = HELD_BUDGET, .cause = "leaker", .seconds = 900 },
	{ "nor five minutes after that leaker has stopped", BIG, PERCENT(80),
	  ACTORS({ "app", PERCENT(7), .rate = 5 },
		 { "leaker", .rate = 500, .up_to = PERCENT(6), .budget = true }),
	  .evicted = "", .held = HELD_BUDGET, .cause = "leaker", .seconds = 1300 },
	{ "nor if the large pod writes in batches", BIG, PERCENT(80),
	  ACTORS({ "app", PERCENT(7), .rate = 5, .batch_s = 30 },
		 { "leaker", .rate = 500, .up_to = PERCENT(6), DAEMONSET }),
	  .evicted = "", .held = HELD_PROTECTED, .cause = "leaker", .seconds = 1300 },
	{ "nor if the leaker stopped short of the share", BIG, PERCENT(80),
	  ACTORS({ "app", PERCENT(7), .rate = 5 }, { "leaker", .rate = 500, .up_to = PERCENT(4) }),
	  .evicted = "", .held = HELD_NO_SUSPECT, .cause = "leaker", .seconds = 1300 },
	{ "nor if the leaker is evicted and its files stay", BIG, PERCENT(80),
	  ACTORS({ "app", PERCENT(7), .rate = 5 }, { "leaker", .rate = 500, .linger_s = 9000 }),
	  .evicted = "leaker", .held = HELD_NO_SUSPECT, .cause = "leaker", .seconds = 1300 },
	{ "an image pull does not shield a slow leaker", BIG, PERCENT(47.5),
	  ACTORS({ "/containerd", PERCENT(10), .rate = 2000, .up_to = PERCENT(10) + 40000 },
		 { "leaker", PERCENT(30), SLOW_LEAK(30) }),
	  .evicted = "leaker", .above_kubelet = true, .seconds = 1800 },
	{ "a build beside a slow leaker does not shield it", BIG, PERCENT(60),
	  ACTORS({ "build", .rate = 200, .past_gain = 60000, .amount = 60000 },
		 { "leaker", PERCENT(30), SLOW_LEAK(30) }),
	  .evicted = "leaker", .seconds = 200 },
	{ "a second leaker still goes then", BIG, PERCENT(80),
	  ACTORS({ "blocked", .rate = 5000, .up_to = PERCENT(9), DAEMONSET },
		 { "leaker", .rate = 500, .start_s = 600 }),
	  .evicted = "leaker", .held = HELD_PROTECTED, .cause = "blocked", .seconds = 1500 },
	{ "a busy DaemonSet pod does not shield a slow leaker", BIG, PERCENT(52),
	  ACTORS({ "busy", PERCENT(7), .past_gain = 1500, .rate = 5, DAEMONSET },
		 { "leaker", PERCENT(30), SLOW_LEAK(20) }),
	  .evicted = "leaker" },
	{ "a database's everyday writes are not the leak", BIG, PERCENT(79.5),
	  ACTORS({ "database", PERCENT(6), .past_gain = 1500, .rate = 5, .host_path = true },
		 { "leaker", .rate = 300 }),
	  .evict_writers = true, .evicted = "leaker", .seconds = 1200 },
	{ "nor five minutes after a writer was evicted", BIG, PERCENT(60),
	  ACTORS({ "database", PERCENT(6), .rate = 5, .host_path = true },
		 { "writer", .rate = 20000, .host_path = true }),
	  .evict_writers = true, .evicted = "writer", .held = HELD_NO_SUSPECT, .cause = "writer" },
	{ "a leaker that the kubelet fails to stop does not turn us on an idle pod", BIG,
	  PERCENT(10), ACTORS(IDLE_GIANT, { "leaker", .rate = 3000, .never_stops = true }),
	  .evicted = "leaker", .held = HELD_NO_SUSPECT, .cause = "leaker", .seconds = 1200 },
	{ "no quiet pod goes for the minimum reclaim alone", BIG, PERCENT(84),
	  ACTORS({ "app", PERCENT(2.5), .rate = 10, .start_s = 340, .up_to = PERCENT(2.5) + 1500 },
		 { "leaker", .rate = 1000 }),
	  .evicted = "leaker", .seconds = 900 },
	{ "nor does a build that has ended", MILLION, 800000,
	  ACTORS({ "a", 60000, .past_gain = 60000 }, { "b", 45000, .past_gain = 45000 }),
	  .hard = "nodefs.inodesFree<15%", .evicted = "a" },
	{ "a second leaker does, once it crosses the threshold again", MILLION, 800000,
	  ACTORS({ "a", 60000, .past_gain = 60000 },
		 { "b", 45000, .past_gain = 45000, .rate = 150 }),
	  .hard = "nodefs.inodesFree<15%", .evicted = "a b" },
	{ "a DaemonSet pod leaks", BIG, PERCENT(60),
	  ACTORS({ "leaker", .rate = 20000, DAEMONSET }, BYSTANDER), .evicted = "",
	  .held = HELD_PROTECTED, .cause = "leaker", .seconds = 280 },
	{ "a host process leaks", BIG, PERCENT(20), ACTORS({ "/cron", .rate = 20000 }, BYSTANDER),
	  .evicted = "", .held = HELD_NO_SUSPECT, .cause = "/cron" },
	{ "a pod that the API does not list leaks", BIG, PERCENT(20),
	  ACTORS({ "ghost", .rate = 20000, .unlisted = true }, BYSTANDER), .evicted = "",
	  .held = HELD_NO_SUSPECT, .cause = "ghost" },
	{ "a hostPath writer is named", BIG, PERCENT(20),
	  ACTORS({ "writer", .rate = 20000, .host_path = true }, BYSTANDER), .evicted = "",
	  .held = HELD_NO_SUSPECT, .cause = "writer" },
	{ "with --evict-writers it goes, and nobody after it", BIG, PERCENT(20),
	  ACTORS({ "writer", .rate = 20000, .host_path = true }, BYSTANDER), .evict_writers = true,
	  .evicted = "writer", .above_kubelet = true, .held = HELD_NO_SUSPECT, .cause = "writer" },
	{ "an old hostPath does not shield a leaker", MILLION, 780000,
	  ACTORS({ "a", 100000, .host_path = true }, { "b", 20000, .rate = 200 }), .evicted = "b" },
	{ "a leaker of higher priority", BIG, PERCENT(20),
	  ACTORS({ "leaker", .rate = 20000, .pod.priority = 1000000 }, BYSTANDER),
	  .evicted = "leaker", .above_kubelet = true },
	{ "a very fast leaker is frozen at the crossing", BIG, PERCENT(20),
	  ACTORS({ "leaker", .rate = 300000, .ignores_sigterm = true }, BYSTANDER), .seconds = 300,
	  .evicted = "leaker", TRIGGER_HARD, true },
	{ "a pod stuck terminating does not shield a fast leaker", BIG, PERCENT(70),
	  ACTORS({ "stuck", 600000, .pod.terminating = true }, { "leaker", .rate = 20000 }),
	  .evicted = "leaker", .above_kubelet = true },
	{ "nor a slow one, although it grew more", BIG, PERCENT(75),
	  ACTORS({ "stuck", 600000, .past_gain = 600000, .pod.terminating = true },
		 { "leaker", .rate = 2500 }),
	  .evicted = "leaker", TRIGGER_HARD, true },
	{ "the kubelet is evicting the leaker already", BIG, PERCENT(20),
	  ACTORS({ "leaker", PERCENT(70), .past_gain = PERCENT(70), .pod.disrupted = true },
		 BYSTANDER),
	  .seconds = 100, .evicted = "", .held = HELD_RECLAIMING, .cause = "leaker" },
	{ "the kubelet is evicting the wrong pod", BIG, PERCENT(26),
	  ACTORS({ "leaker", PERCENT(70), .past_gain = PERCENT(70) },
		 { "quiet", 500, .pod.disrupted = true }),
	  .evicted = "leaker" },
	{ "an eviction that never became a deletion is made again", BIG, PERCENT(26),
	  ACTORS({ "leaker", PERCENT(70), .pod.disrupted = true }), .evicted = "leaker" },
	{ "who takes the last inodes after a leaker is not one", MILLION, 580000,
	  ACTORS({ "leaker", 299000, .past_gain = 299000, .linger_s = 45 },
		 { "busy", 70000, .past_gain = 2000, .rate = 40 }),
	  .evicted = "leaker" },
};

static void check_scenario(void **state)
{
	const struct scenario *scenario = *state;
	struct sim *sim = sim_node(scenario->inodes, scenario->images);
	AUTO(buffer_free) struct buffer evicted = { 0 };
	const struct gauge_verdict *verdict;
	struct error error;

	sim->config.evict_writers = scenario->evict_writers;
	if (scenario->hard)
		assert_int_equal(parse_thresholds(scenario->hard, &sim->config.hard, &error), 0);
	for (const struct actor *actor = scenario->actors; actor->name; actor++)
		sim_add(sim, actor);
	sim_run(sim, scenario->restart_s * 1000);
	if (scenario->restart_s)
		sim_restart(sim);
	sim_run(sim, ((scenario->seconds ?: 600) - scenario->restart_s) * 1000);

	for (const struct actor *actor = sim->actors; actor->name; actor++) {
		if (!actor->evicted)
			continue;
		buffer_printf(&evicted, "%s%s", evicted.length ? " " : "", actor->name);
		assert_int_equal(actor->requests, 1);
		if (scenario->trigger)
			assert_int_equal(actor->trigger, scenario->trigger);
	}
	assert_string_equal(buffer_text(&evicted), scenario->evicted);
	if (scenario->above_kubelet)
		assert_in_range(sim->lowest_free, scenario->inodes / 20, scenario->inodes);

	verdict = sim_verdict(sim);
	/* At the very moment that a budget is asked again, its pod is the victim. */
	if (verdict->victim && scenario->held == HELD_BUDGET) {
		sim_run(sim, 1000);
		verdict = sim_verdict(sim);
	}
	assert_int_equal(verdict->held, scenario->held);
	if (scenario->held)
		assert_string_equal(verdict->cause.row ? verdict->cause.row->holder->id : "",
				    scenario->cause ?: "");
	sim_free(sim);
}

static struct sim *node_with_finished_pods(uint64_t each, uint64_t free, char names[30][8])
{
	struct sim *sim = sim_node(BIG, BIG - 30 * each - 400000 - free);

	sim_add(sim, &(struct actor){ "running", 400000, .past_gain = 400000 });
	for (unsigned i = 0; i < 30; i++) {
		snprintf(names[i], sizeof(names[i]), "job%02u", i);
		sim_add(sim,
			&(struct actor){ names[i], each, .pod.finished = true, .linger_s = 39 });
	}
	return sim;
}

static void finished_pods_go_first_and_only_as_many_as_needed(void **state)
{
	char names[30][8];
	struct sim *sim = node_with_finished_pods(60000, PERCENT(7), names);

	(void)state;
	sim_run(sim, 100000);
	assert_false(sim_actor(sim, "running")->evicted);
	assert_int_equal(sim->evictions, 4); /* 195,000 short of 10% */
	sim_free(sim);
}

static void finished_pods_that_are_not_enough_stay(void **state)
{
	char names[30][8];
	struct sim *sim = node_with_finished_pods(600, PERCENT(7), names);

	(void)state;
	sim_run(sim, 100000);
	assert_true(sim_actor(sim, "running")->evicted);
	assert_int_equal(sim->evictions, 1);
	sim_free(sim);
}

static void each_filesystem_is_judged_by_its_own_inodes(void **state)
{
	(void)state;
	for (enum fs_role tight = 0; tight < FS_ROLES; tight++) {
		struct sim *sim = sim_node(tight == FS_NODE ? MILLION : BIG, 0);

		sim_add_imagefs(sim, tight == FS_IMAGE ? MILLION : BIG, 0);
		sim_add(sim, &(struct actor){ "here", 900000, tight, .rate = 1000 });
		sim_add(sim, &(struct actor){ "there", 2000000, !tight, .rate = 5000 });
		sim_run(sim, 200000);
		assert_true(sim_actor(sim, "here")->evicted);
		assert_int_equal(sim->evictions, 1);
		sim_free(sim);
	}
}

/* As when the inode map is full: the leaker's new files have no owner. */
static void a_leak_that_is_not_attributed_does_not_turn_us_on_an_idle_pod(void **state)
{
	struct sim *sim = sim_node(BIG, PERCENT(13));

	(void)state;
	sim_add(sim, &(struct actor)IDLE_GIANT);
	for (int second = 0; second < 23; second++) {
		sim_run(sim, 1000);
		sim->snapshot.gauges[NODE_INODES].unattributed += PERCENT(1);
		sim->snapshot.gauges[NODE_INODES].unattributed_growth.gained += BIG / 100;
	}
	sim_run(sim, 60000);
	assert_int_equal(sim->evictions, 0);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);
	sim_free(sim);
}

static void deleting_a_writer_does_not_turn_us_on_an_idle_pod(void **state)
{
	struct sim *sim = sim_node(BIG, PERCENT(10));
	struct actor *writer =
		sim_add(sim, &(struct actor){ "writer", .rate = 20000, .host_path = true });

	(void)state;
	sim_add(sim, &(struct actor)IDLE_GIANT);
	sim_run(sim, 600000);
	/* Its files pass to the parent cgroup. */
	sim->snapshot.transfers = &(struct transfer){ writer->key, .to = hash_text("/kubepods") };
	sim->snapshot.transfer_count = 1;
	writer->name = "/kubepods";
	writer->key = hash_text(writer->name);
	assert_string_equal(sim_verdict(sim)->cause.row->holder->id, "/kubepods");
	assert_true(sim_verdict(sim)->cause.group->blame.gain > PERCENT(29));
	sim_run(sim, 60000);
	assert_int_equal(sim->evictions, 0);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);
	sim_free(sim);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finished_pods_go_first_and_only_as_many_as_needed),
		cmocka_unit_test(finished_pods_that_are_not_enough_stay),
		cmocka_unit_test(a_leak_that_is_not_attributed_does_not_turn_us_on_an_idle_pod),
		cmocka_unit_test(deleting_a_writer_does_not_turn_us_on_an_idle_pod),
		cmocka_unit_test(each_filesystem_is_judged_by_its_own_inodes),
	};

	return RUN_TABLE(scenarios, check_scenario) + cmocka_run_group_tests(tests, NULL, NULL);
}
