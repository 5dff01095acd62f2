/* What is particular to bytes: their thresholds, lag, limits, images, and both resources at once.
 */
#include "base/cleanup.h"
#include "check.h"
#include "config/thresholds.h"
#include "disk_node.h"
#include "policy/explain.h"
#include "policy/levels.h"

static struct actor *add_unused(struct sim *sim, double percent)
{
	return sim_add(sim, &(struct actor){ "unused", GIB(percent), .images = IMAGES_UNUSED });
}

static void thresholds_set(struct signal_amounts *field, const char *text)
{
	struct error error;

	assert_int_equal(parse_thresholds(text, field, &error), 0);
}

static void assert_says(struct sim *sim, const char *words)
{
	struct sentence sentence;

	if (!strstr(explain_verdict(sim_verdict(sim), &sentence), words))
		fail_msg("%s", sentence.text);
}

static const struct levels_case {
	const char *name;
	const char *kubelet, *hard, *soft; /* NULL: unread, or left alone */
	bool imagefs, no_grace, behind;
	const char *words;
} levels[] = {
	{ "unread",
	  .words = "hard 17.0%, no soft one. The kubelet's have not been read, so 15% is" },
	{ "beside an imagefs", .imagefs = true,
	  .words = "hard 12.0%, no soft one. The kubelet's have not been read, so 10% is" },
	{ "none", "nodefs.inodesFree<5%",
	  .words = "hard 17.0%, no soft one. The kubelet has none" },
	{ "nodefs alone", "nodefs.available<10%", .words = "hard 12.0%" },
	{ "a quantity", "nodefs.available<1.5Gi", .words = "hard 3.5%" },
	{ "kept to inodes", .hard = "nodefs.inodesFree<auto,imagefs.inodesFree<auto",
	  .words = "no hard one (set), no soft one." },
	{ "one signal follows", .hard = "nodefs.available<auto", .words = "hard 17.0%," },
	{ "a pasted list", .hard = "nodefs.available<10%", .behind = true,
	  .words = "hard 10.0% (set)" },
	{ "a soft one", .soft = "nodefs.available<25%", .words = "soft 25.0% (set)" },
	{ "that has no grace period", .soft = "nodefs.available<25%", .no_grace = true,
	  .words = "no soft one" },
};

static void check_levels(void **state)
{
	const struct levels_case *row = *state;
	struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 1);
	AUTO(buffer_free) struct buffer words = { 0 };
	struct signal_amounts kubelet;
	struct error error;

	assert_int_equal(parse_kubelet_free("50%", &sim->config.kubelet_inodes_free, &error), 0);
	thresholds_set(&kubelet, row->kubelet ?: "");
	memcpy(sim->config.kubelet.hard, kubelet.of, sizeof(kubelet.of));
	sim->config.kubelet.source = row->kubelet ? KUBELET_CONFIGZ : KUBELET_UNREAD;
	thresholds_set(&sim->config.hard, row->hard ?: "auto");
	thresholds_set(&sim->config.soft, row->soft ?: "auto");
	sim->config.soft_grace.given[NODE_BYTES] = !row->no_grace;
	if (row->imagefs)
		sim_add_imagefs(sim, GIB(100), 0);
	assert_int_equal(thresholds_check(&sim->config, &error), 0);
	levels_describe(sim_verdict(sim), &words);
	if (!strstr(words.data, row->words))
		fail_msg("%s", words.data);
	assert_int_equal(levels_are_behind(sim_verdict(sim)), row->behind);
	sim_free(sim);
}

static void a_close_call_waits_for_exact_counts(void **state)
{
	struct sim *sim = *state;

	add_leaker(sim, "a", 5);
	add_leaker(sim, "b", 4.9);
	leave_free(sim, 16.5);
	disk(sim)->lag = GIB(0.2);
	sim_run(sim, 60000);
	assert_int_equal(sim_verdict(sim)->held, HELD_WALKING);
	assert_true(sim_verdict(sim)->wants_exact);
	disk(sim)->lag = GIB(0.01);
	sim_run(sim, 10000);
	assert_true(sim_actor(sim, "a")->evicted);
	assert_int_equal(sim->evictions, 1);
}

static void but_not_past_the_last_moment(void **state)
{
	struct sim *sim = *state;

	add_leaker(sim, "a", 2.3);
	leave_free(sim, 16.5);
	disk(sim)->lag = GIB(0.5);
	sim_run(sim, 1000);
	assert_int_equal(sim_verdict(sim)->held, HELD_WALKING);
	leave_free(sim, 15.1);
	sim_run(sim, 1000);
	assert_int_equal(sim->evictions, 1);
}

static void exact_counts_are_wanted_only_near_a_threshold_and_moving(void **state)
{
	struct sim *sim = *state;
	struct actor *writer = sim_add(sim, &(struct actor){ "writer", .rate = 100000 });

	leave_free(sim, 16);
	sim_run(sim, 70000);
	assert_false(sim_verdict(sim)->wants_exact);
	writer->rate = (int64_t)GIB(0.01);
	leave_free(sim, 19.5);
	sim_run(sim, 70000);
	assert_false(sim_verdict(sim)->wants_exact);
	sim_run(sim, 90000);
	assert_true(sim_verdict(sim)->wants_exact);
	leave_free(sim, 26);
	writer->rate = (int64_t)GIB(1);
	sim_run(sim, 1000);
	assert_true(sim_verdict(sim)->wants_exact);
	disk(sim)->counted = false;
	assert_false(sim_verdict(sim)->wants_exact);
}

static void the_limit_fires_only_past_the_lag(void **state)
{
	struct sim *sim = *state;
	struct actor *near =
		sim_add(sim, &(struct actor){ "near", GIB(1.9), .pod.inode_limit = "1" });

	sim->config.pod_limit[FS_BYTES] = GIB(2);
	sim_add(sim, &(struct actor){ "static", GIB(1.9), .rate = 1000, .pod.mirror = true });
	disk(sim)->lag = GIB(0.2);
	sim_run(sim, 2000);
	assert_false(sim_verdict(sim)->wants_exact);
	near->rate = 1000;
	sim_run(sim, 2000);
	assert_true(sim_verdict(sim)->wants_exact);
	near->rate = 0;
	sim_add(sim, &(struct actor){ "over", GIB(1.6), .pod.bytes_limit = "1.5Gi" });
	sim_run(sim, 70000);
	assert_true(sim_verdict(sim)->wants_exact);
	assert_int_equal(sim->evictions, 0);
	disk(sim)->lag = 0;
	assert_says(
		sim,
		"default/over, which is over its bytes limit of 1.5GiB, set by its own annotation. It holds 1.6GiB.");
	sim_run(sim, 10000);
	assert_int_equal(sim_actor(sim, "over")->trigger, TRIGGER_LIMIT);
	assert_int_equal(sim->evictions, 1);
}

static const struct images_case {
	const char *name;
	enum reclaim_state runtime;
	bool kubelet_keeps, uncounted;
	bool goes, routine;
	double unused, free;
	double reclaim;
} images[] = {
	/* The pod has a climb of 5%. */
	{ "they cover the shortfall", RECLAIM_OFF, .unused = 20, 16, .routine = true },
	{ "before they are counted too", RECLAIM_OFF, .unused = 20, 16, .uncounted = true,
	  .routine = true },
	{ "and past the last moment", RECLAIM_OFF, .unused = 20, 14, .routine = true },
	{ "a kubelet that keeps them", RECLAIM_OFF, .unused = 20, 16, .kubelet_keeps = true },
	{ "is not waited for then", RECLAIM_OFF, .unused = 20, 14, .kubelet_keeps = true,
	  .goes = true },
	{ "the climb is greater", RECLAIM_OFF, .unused = 4, 16, .goes = true },
	{ "they cover all but the minimum reclaim", RECLAIM_OFF, .unused = 6, 11.1,
	  .routine = true },
	{ "they do not cover it", RECLAIM_OFF, .unused = 6, 10.9, .goes = true },
	{ "the runtime is waited for", RECLAIM_READY, .unused = 1, 16, .reclaim = 3 },
	{ "but not past the last moment", RECLAIM_READY, .unused = 1, 15.1, .goes = true,
	  .reclaim = 3.9 },
	{ "nor without unused images", RECLAIM_READY, .unused = 0, 16, .goes = true, .reclaim = 3 },
	{ "nor while it is unable", RECLAIM_UNABLE, .unused = 1, 16, .goes = true, .reclaim = 3 },
	{ "then the kubelet still is", RECLAIM_UNABLE, .unused = 20, 16, .routine = true,
	  .reclaim = 3 },
	{ "those that are left are pinned", RECLAIM_EXHAUSTED, .unused = 20, 16, .goes = true,
	  .reclaim = 3 },
};

static void check_images(void **state)
{
	const struct images_case *row = *state;
	struct sim *sim = sim_new(FS_BYTES, GIB(100), 0, 2);
	const struct gauge_verdict *verdict;

	add_leaker(sim, "pod", 5);
	add_unused(sim, row->unused)->walking = row->uncounted;
	leave_free(sim, row->free);
	sim->snapshot.reclaim = row->runtime;
	sim->config.kubelet.keeps_images = row->kubelet_keeps;
	sim->config.kubelet.source = row->kubelet_keeps ? KUBELET_FILES : KUBELET_UNREAD;
	verdict = sim_verdict(sim);
	assert_int_equal(verdict->held, row->goes ? HELD_NONE : HELD_IMAGES);
	assert_int_equal(sim->verdict.wants_taint[FS_BYTES], !row->routine);
	assert_in_range(verdict->reclaim, excess(GIB(row->reclaim), 4096),
			GIB(row->reclaim) + 4096);
	sim_free(sim);
}

static void only_the_filesystem_with_the_images_reclaims(void **state)
{
	struct sim *sim = *state;

	sim->snapshot.reclaim = RECLAIM_READY;
	sim_add_imagefs(sim, GIB(100), GIB(90));
	leave_free(sim, 11);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	assert_int_equal(sim_verdict(sim)->reclaim, 0);
	assert_true(sim->verdict.gauges[IMAGE_BYTES].reclaim > GIB(8));
}

static void a_soft_threshold_reclaims_once_it_fires(void **state)
{
	struct sim *sim = *state;

	thresholds_set(&sim->config.soft, "nodefs.available<30%");
	sim->snapshot.reclaim = RECLAIM_READY;
	add_unused(sim, 60);
	sim_add(sim, &(struct actor){ "in-use", GIB(15), .images = IMAGES_IN_USE });
	sim_run(sim, 110000);
	assert_int_equal(sim_verdict(sim)->reclaim, 0);
	sim_run(sim, 20000);
	assert_true(sim_verdict(sim)->reclaim > GIB(6));
	assert_says(
		sim,
		"unused images go first, and hold 60GiB. The main holder is images: 15GiB in use, and 60GiB unused.");
	thresholds_set(&sim->config.soft, "");
	assert_int_equal(sim_verdict(sim)->pressure, PRESSURE_NONE);
}

static void a_growing_file_is_named(void **state)
{
	struct sim *sim = *state;
	struct sentence sentence;

	add_leaker(sim, "/syslog.service", 84);
	sim_verdict(sim);
	sim->snapshot.holders[0].holdings[NODE_BYTES].spots[PART_ELSEWHERE] =
		&(struct spot){ "/var/log/syslog", .command = "rsyslogd" };
	assert_string_equal(
		explain_verdict(&sim->verdict.gauges[NODE_BYTES], &sentence),
		"nodefs has 16GiB of 100GiB free (16.0%), under the hard threshold of 17GiB, and needs 3GiB more. "
		"At this pace it reaches the kubelet's threshold in 17 minutes. "
		"Nobody is evicted: no pod that could be evicted is the cause. "
		"The main holder is cgroup /syslog.service, which is not a pod. "
		"The growth is in /var/log/syslog, written by rsyslogd. "
		"It gained 84GiB in 24 hours. It holds 84GiB.");
}

static void the_longest_and_oddest_spot_fits_in_an_event(void **state)
{
	struct sim *sim = *state;
	struct sentence sentence;
	char path[4096], name[400] = "/";
	const char *words;

	memset(path, '\033', sizeof(path));
	memcpy(path + sizeof(path) - sizeof("/\n\xff/end"), "/\n\xff/end", sizeof("/\n\xff/end"));
	memset(name + 1, 'n', sizeof(name) - 2);
	add_leaker(sim, name, 84);
	sim_verdict(sim);
	sim->snapshot.holders[0].holdings[NODE_BYTES].spots[PART_ELSEWHERE] =
		&(struct spot){ "/host", name + sizeof(name) - 64, path, path + sizeof(path) - 16 };
	words = explain_verdict(&sim->verdict.gauges[NODE_BYTES], &sentence);
	assert_non_null(strstr(words, "/\\x0a\\xff/end, written by \\x1b"));
	assert_non_null(strstr(words, "/\\x0a\\xff/end. "));
	assert_null(strpbrk(words, "\033\n\xff"));
}

/* It gains 5% while no agent runs, which takes the disk to the threshold. */
static struct actor *leak_unwatched(struct sim *sim)
{
	struct actor *leaker =
		sim_add(sim, &(struct actor){ "leaker", 1, .rate = (int64_t)GIB(0.001) });

	leave_free(sim, 22);
	sim_run(sim, 1000);
	sim_advance(sim, 5000000);
	sim_restart(sim);
	sim_run(sim, 1000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	assert_false(leaker->evicted);
	return leaker;
}

static void a_guess_is_confirmed_by_its_pace(void **state)
{
	struct actor *leaker = leak_unwatched(*state);

	sim_run(*state, 30000);
	assert_true(leaker->evicted);
}

/* As a cache does. */
static void a_guess_takes_a_sixteenth_if_it_also_frees(void **state)
{
	struct sim *sim = *state;
	struct actor *leaker = leak_unwatched(sim);

	leaker->lifetime_ms = 600000;
	sim_run(sim, 250000);
	assert_false(leaker->evicted);
	sim_run(sim, 100000);
	assert_true(leaker->evicted);
}

static void spare_blocks_count_only_as_far_as_their_holder_climbs(void **state)
{
	struct sim *sim = *state;
	struct actor *db = sim_add(
		sim, &(struct actor){ "db", GIB(12), .spare = GIB(8), .past_gain = GIB(0.5) });
	struct actor *writer;

	leave_free(sim, 16);
	sim_run(sim, 1000);
	assert_int_equal(sim_verdict(sim)->trigger, TRIGGER_HARD);
	assert_false(db->evicted);

	writer = sim_add(sim, &(struct actor){ "writer", GIB(2.7), .spare = GIB(1.8),
					       .past_gain = GIB(0.9) });
	leave_free(sim, 16);
	sim_run(sim, 1000);
	assert_true(writer->evicted);
	assert_false(db->evicted);
}

static void a_daemonset_is_not_evicted_again_at_once(void **state)
{
	struct sim *sim = *state;
	struct actor pod = { "first", GIB(3), .past_gain = GIB(3), .rate = 1000,
			     .pod.controller = { .kind = "DaemonSet", .uid = "u" } };

	sim->config.evict_daemonsets = true;
	sim_add(sim, &pod);
	leave_free(sim, 16.5);
	sim_run(sim, 5000);
	pod.name = "second";
	sim_add(sim, &pod);
	sim_run(sim, 5000);
	assert_int_equal(sim_verdict(sim)->held, HELD_BACKOFF);
	sim_run(sim, 60000);
	assert_in_range(sim_actor(sim, "second")->evicted_ms, 60000, 61000);

	pod.name = "agent";
	sim_add(sim, &pod)->self = true;
	pod.name = "critical";
	sim_add(sim, &pod)->pod.priority = 2000000000;
	assert_int_equal(sim_row(sim, "agent")->obstacle, OBSTACLE_SELF);
	assert_int_equal(sim_row(sim, "critical")->obstacle, OBSTACLE_PRIORITY);
}

static void a_trickle_under_the_threshold_is_not_watched_closely(void **state)
{
	struct sim *sim = *state;

	sim_add(sim, &(struct actor){ "logger", .rate = 100000 });
	leave_free(sim, 16);
	sim_run(sim, 10000);
	assert_in_range(sim->looks, 40, 42);
}

static void add_disk(struct sim *sim, uint64_t total, uint64_t others)
{
	*disk(sim) = (struct gauge){ true, true, .total = total, .unattributed = others };
}

static void on_xfs_empty_files_are_a_leak_of_bytes(void **state)
{
	struct sim *sim = *state;

	add_disk(sim, GIB(2), GIB(1.5));
	sim->snapshot.gauges[NODE_INODES].blocks_full = true;
	sim_add(sim, &(struct actor){ "idle", 400000, .bytes_each = 256 });
	sim_add(sim, &(struct actor){ "leaker", .rate = 5000, .bytes_each = 512 });
	sim_run(sim, 60000);
	assert_true(sim_actor(sim, "leaker")->evicted);
	assert_int_equal(sim->evictions, 1);
	assert_in_range(sim->lowest_free, 450000, 500000);
}

static void one_eviction_is_room_returning_on_both(void **state)
{
	struct sim *sim = *state;
	struct actor *first = add_suspect(sim, "first", 300000),
		     *second = add_suspect(sim, "second", 100000);
	struct actor *bulky =
		sim_add(sim, &(struct actor){ "bulky", .rate = 100, .bytes_each = GIB(0.01) });

	first->bytes_each = GIB(30) / 300000;
	first->linger_s = 20;
	second->bytes_each = GIB(1) / 100000;
	add_disk(sim, GIB(100), GIB(49));
	set_free(sim, 200000);
	sim_run(sim, 2900);
	set_free(sim, 70000);
	bulky->up_to = 350;
	sim_run(sim, 2000);
	sim_verdict(sim);
	assert_int_equal(sim->verdict.gauges[NODE_INODES].held, HELD_RECLAIMING);
	assert_int_equal(sim->verdict.gauges[NODE_BYTES].held, HELD_RECLAIMING);
	assert_true(first->evicted);
	assert_int_equal(sim->evictions, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON_DISK(a_close_call_waits_for_exact_counts),
		ON_DISK(but_not_past_the_last_moment),
		ON_DISK(exact_counts_are_wanted_only_near_a_threshold_and_moving),
		ON_DISK(the_limit_fires_only_past_the_lag),
		ON_DISK(only_the_filesystem_with_the_images_reclaims),
		ON_DISK(a_soft_threshold_reclaims_once_it_fires),
		ON_DISK(a_growing_file_is_named),
		ON_DISK(the_longest_and_oddest_spot_fits_in_an_event),
		ON_DISK(spare_blocks_count_only_as_far_as_their_holder_climbs),
		ON_DISK(a_guess_is_confirmed_by_its_pace),
		ON_DISK(a_guess_takes_a_sixteenth_if_it_also_frees),
		ON_DISK(a_daemonset_is_not_evicted_again_at_once),
		ON_DISK(a_trickle_under_the_threshold_is_not_watched_closely),
		ON_NODE(on_xfs_empty_files_are_a_leak_of_bytes),
		ON_NODE(one_eviction_is_room_returning_on_both),
	};

	return RUN_TABLE(levels, check_levels) + RUN_TABLE(images, check_images) +
	       cmocka_run_group_tests(tests, NULL, NULL);
}
