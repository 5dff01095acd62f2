/* Thresholds that follow the kubelet's: where they lie, and what happens when they move. */
#include "policy/levels.h"

#include "base/cleanup.h"
#include "check.h"
#include "config/thresholds.h"
#include "inode_sim.h"
#include "million_node.h"

#define TOTAL	   1000000
#define PERCENT(n) ((uint64_t)(TOTAL / 100.0 * (n)))
#define NODEFS	   "nodefs.inodesFree<"
#define IMAGEFS	   "imagefs.inodesFree<"

static struct signal_amounts parsed(const char *text)
{
	struct signal_amounts amounts;
	struct error error;

	assert_int_equal(parse_thresholds(text ?: "", &amounts, &error), 0);
	return amounts;
}

static void kubelet_has(struct sim *sim, const char *hard, const char *soft)
{
	const struct signal_amounts hards = parsed(hard), softs = parsed(soft);

	sim->config.kubelet.source = KUBELET_CONFIGZ;
	memcpy(sim->config.kubelet.hard, hards.of, sizeof(hards.of));
	memcpy(sim->config.kubelet.soft, softs.of, sizeof(softs.of));
}

static const struct row {
	const char *name;
	const char *kubelet_hard, *kubelet_soft, *our_hard;
	double hard, soft, last_line; /* percent */
	bool behind;
	bool imagefs; /* there is one, and the row is about it */
	const char *words;
} rows[] = {
	{ "a stock kubelet", NODEFS "5%," IMAGEFS "5%", .hard = 8, 12, 5,
	  .words = "hard 8.0%, soft 12.0%. The kubelet's, by its /configz: hard 5.0%, no soft" },
	{ "a soft one above the hard one", NODEFS "5%", NODEFS "50%", .hard = 53, 57, 5 },
	{ "a soft one alone", NULL, NODEFS "50%", .hard = 53, 57, 5 },
	{ "a low soft one alone", NULL, NODEFS "2%", .hard = 5, 9, 2 },
	{ "none", "memory.available<100Mi", .hard = 8, 12, 5, .words = "has none" },
	{ "turned off", NODEFS "0%," IMAGEFS "100%", .hard = 8, 12, 5, .words = "5% is assumed" },
	{ "a count above a share", NODEFS "200k", NODEFS "10%", .hard = 23, 27, 20 },
	{ "a share above a count", NODEFS "20k", NODEFS "10%", .hard = 13, 17, 2 },
	{ "the signal that is missing adds no default", NODEFS "1%", .hard = 4, 8, 1 },
	{ "imagefs's applies to a shared device", NODEFS "5%," IMAGEFS "15%", .hard = 18, 22, 15 },
	{ "an imagefs has its own", NODEFS "30%," IMAGEFS "15%", .hard = 18, 22, 15,
	  .imagefs = true },
	{ "or the default", NODEFS "30%", .hard = 8, 12, 5, .imagefs = true },
	{ "the leads shrink near 100%", NODEFS "95%", .hard = 96.5, 98.5, 95 },
	{ "100% cannot be led", NODEFS "100.0%", .hard = 8, 12, 100, true },
	{ "nor can more than there is", NODEFS "2M", .hard = 8, 12, 200, true },
	{ "a flag wins, and the other follows", NULL, NODEFS "50%", NODEFS "10%", .hard = 10, 57, 5,
	  true, .words = "hard 10.0% (set), soft 57.0%." },
	{ "nothing is behind a kubelet that has none", NULL, NULL, NODEFS "2%", .hard = 2, 12, 5 },
};

static void assert_percent(uint64_t level, double percent)
{
	assert_in_range(level, PERCENT(percent) - 1, PERCENT(percent) + 1);
}

static void check_row(void **state)
{
	const struct row *row = *state;
	struct sim *sim = sim_node(TOTAL, 0);
	AUTO(buffer_free) struct buffer words = { 0 };
	const struct gauge_verdict *verdict;

	kubelet_has(sim, row->kubelet_hard, row->kubelet_soft);
	if (row->our_hard)
		sim->config.hard = parsed(row->our_hard);
	if (row->imagefs)
		sim_add_imagefs(sim, TOTAL, 0);
	sim_verdict(sim);
	verdict = &sim->verdict.gauges[row->imagefs ? FS_IMAGE : FS_NODE];
	assert_percent(verdict->hard_threshold, row->hard);
	assert_percent(verdict->soft_threshold, row->soft);
	assert_percent(verdict->last_line, row->last_line);
	assert_int_equal(levels_are_behind(verdict), row->behind);
	levels_describe(verdict, &words);
	if (row->words)
		assert_non_null(strstr(words.data, row->words));
	sim_free(sim);
}

static int stock_node_up(void **state)
{
	*state = sim_node(TOTAL, 0);
	kubelet_has(*state, NODEFS "5%", NULL);
	return 0;
}

#define ON_STOCK_NODE(name) cmocka_unit_test_setup_teardown(name, stock_node_up, node_down)

static void timers_pinned_under_8_and_12_percent_run_on(void **state)
{
	struct sim *sim = *state;
	const struct nt_gauge *gauge;

	set_free(sim, PERCENT(7));
	sim_run(sim, 1000);
	gauge = table_find(&sim->record.tables[RECORD_GAUGES], FS_NODE);
	assert_int_equal(gauge->pressure.hard[FS_NODE].setting, ~UINT64_C(79999998));
	assert_int_equal(gauge->pressure.soft[FS_IMAGE].setting, ~UINT64_C(119999997));
}

/* XFS has fewer inodes in all as its blocks fill. */
static void a_count_is_one_threshold_while_the_total_changes(void **state)
{
	struct sim *sim = *state;

	kubelet_has(sim, NODEFS "200k", NULL);
	set_free(sim, PERCENT(25));
	for (int second = 0; second < 121; second++) {
		sim->snapshot.gauges[NODE_INODES].total -= 100;
		sim_run(sim, 1000);
	}
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_SOFT);
}

static void a_leaker_goes_before_a_soft_threshold_of_half(void **state)
{
	struct sim *sim = *state;
	struct actor *idle = sim_add(sim, &(struct actor){ "idle", .amount = PERCENT(30) });
	struct actor *leaker = sim_add(sim, &(struct actor){ "leaker", .rate = 20000 });

	kubelet_has(sim, NODEFS "5%", NODEFS "50%");
	sim_run(sim, 600000);
	assert_true(leaker->evicted && leaker->frozen && !idle->evicted);
	assert_in_range(sim->lowest_free, PERCENT(50), PERCENT(53));
}

static void size_does_not_count_on_a_half_empty_disk(void **state)
{
	struct sim *sim = *state;
	struct actor *idle = sim_add(sim, &(struct actor){ "idle", .amount = PERCENT(55) });

	kubelet_has(sim, NODEFS "50%", NULL);
	sim->config.hard = parsed(NODEFS "53%");
	sim_run(sim, 600000);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);
	assert_false(idle->evicted);
}

/* Under a soft threshold the kubelet kills nobody at once, so there is time to name the cause. */
static void the_last_moment_is_at_the_kubelets_hard_threshold(void **state)
{
	struct sim *sim = *state;
	struct actor *app = sim_add(sim, &(struct actor){ "app", .rate = 30 });

	kubelet_has(sim, NODEFS "5%", NODEFS "50%");
	sim_run(sim, 800000);
	sim_add(sim, &(struct actor){ "/cron", .rate = 5000, .up_to = PERCENT(55) });
	sim_run(sim, 400000);
	assert_int_equal(sim_verdict(sim)->held, HELD_NO_SUSPECT);
	assert_false(app->evicted);
}

/* It has the climb that a cause needs under `hard`, and no part in the disk being 60% full. */
static struct actor *raise_over_a_slow_grower(struct sim *sim, bool upgrade)
{
	struct actor *app = add_suspect(sim, "app", PERCENT(3));

	set_free(sim, PERCENT(40));
	sim_run(sim, 10000);
	kubelet_has(sim, NODEFS "50%", NULL);
	if (upgrade)
		sim_restart(sim);
	sim_run(sim, 1000);
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_GRACE);
	sim_restart(sim);
	sim_run(sim, 600000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_SOFT);
	assert_false(app->evicted);
	return app;
}

static void a_threshold_that_moves_up_is_no_crossing(void **state)
{
	struct sim *sim = *state;
	unsigned looks;

	raise_over_a_slow_grower(sim, false);
	looks = sim->looks;
	sim_run(sim, 10000);
	assert_in_range(sim->looks - looks, 1, 41);
}

static void nor_at_an_upgrade_but_a_leak_after_it_is(void **state)
{
	struct sim *sim = *state;
	struct actor *app = raise_over_a_slow_grower(sim, true);
	struct actor *leaker;

	app->amount = PERCENT(1);
	leaker = sim_add(sim, &(struct actor){ "leaker", .rate = 2000 });
	sim_run(sim, 30000);
	assert_int_equal(leaker->trigger, TRIGGER_HARD);
	assert_false(app->evicted);
}

static void blame_from_before_an_upgrade_is_not_kept_for_the_new_threshold(void **state)
{
	struct sim *sim = *state;
	struct actor *build = sim_add(
		sim, &(struct actor){ "build", .rate = 2000, .up_to = PERCENT(4), .budget = true });

	set_free(sim, PERCENT(11));
	sim_run(sim, 100000);
	assert_int_equal(sim_verdict(sim)->held, HELD_BUDGET);

	/* While no agent runs, images are removed and the budget is relaxed. */
	set_free(sim, PERCENT(40));
	build->budget = false;
	sim_advance(sim, 10000);
	kubelet_has(sim, NODEFS "5%", NODEFS "50%");
	sim_restart(sim);
	sim_run(sim, 600000);
	assert_false(build->evicted);
}

static void a_crossing_that_was_seen_stays_so_under_a_new_threshold(void **state)
{
	struct sim *sim = *state;
	struct actor *idle = sim_add(sim, &(struct actor){ "idle", .amount = PERCENT(60) });

	sim_run(sim, 1000);
	set_free(sim, PERCENT(4));
	sim_run(sim, 60000);
	kubelet_has(sim, NODEFS "10%", NULL);
	sim_restart(sim);
	assert_int_equal(sim_verdict(sim)->unseen_ms, 0);
	sim_run(sim, 60000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	assert_false(idle->evicted);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_STOCK_NODE(timers_pinned_under_8_and_12_percent_run_on),
		ON_STOCK_NODE(a_count_is_one_threshold_while_the_total_changes),
		ON_STOCK_NODE(a_leaker_goes_before_a_soft_threshold_of_half),
		ON_STOCK_NODE(size_does_not_count_on_a_half_empty_disk),
		ON_STOCK_NODE(the_last_moment_is_at_the_kubelets_hard_threshold),
		ON_STOCK_NODE(a_threshold_that_moves_up_is_no_crossing),
		ON_STOCK_NODE(nor_at_an_upgrade_but_a_leak_after_it_is),
		ON_STOCK_NODE(blame_from_before_an_upgrade_is_not_kept_for_the_new_threshold),
		ON_STOCK_NODE(a_crossing_that_was_seen_stays_so_under_a_new_threshold),
	};

	return RUN_TABLE(rows, check_row) | cmocka_run_group_tests(tests, NULL, NULL);
}
