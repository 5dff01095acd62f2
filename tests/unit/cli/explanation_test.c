/* From a report to the page /v1/explain, and from that to the screen. */
#include "check.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "cli/cells.h"
#include "cli/chart.h"
#include "cli/explain_view.h"
#include "growth/series.h"
#include "serve/explain_json.h"
#include "serve/explain_target.h"
#include "unit/serve/sample.h"

static const struct volume volume = { "/mnt/data", .claim = "shop/data" };

/* The sample's unlisted pod is a volume here. */
static struct sample *sample_with_volume(void)
{
	struct sample *sample = sample_new_with_bytes();
	struct holder *holder = &sample->holders[SAMPLE_UNLISTED];

	*holder = (struct holder){ VOLUME_ID_PREFIX "/mnt/data", 77, .volume = &volume,
				   .kind = HOLDER_VOLUME };
	holder->holdings[NODE_INODES].amount[LOCATION_ELSEWHERE] = 5000;
	return sample;
}

static const struct target_case {
	const char *name; /* the target, unless `raw` is */
	int want;	  /* of the sample's holders, or -1 */
	const char *near, *raw;
} targets[] = {
	{ "default/quiet", .want = SAMPLE_QUIET },
	{ "a cgroup as a table shows it", SAMPLE_CGROUP, .raw = "/a\"b\\c\\x0a\\x1b[2J\ufffdff" },
	{ "default/pods/quiet", .want = SAMPLE_QUIET },
	{ "u1", .want = SAMPLE_QUIET },
	{ "default/leak", .want = SAMPLE_LEAKER },
	{ "default/sts/leak", .want = SAMPLE_LEAKER },
	{ "default/StatefulSet.apps/leak", .want = SAMPLE_LEAKER },
	{ "none", SAMPLE_LEAKER, .raw = "" },
	{ "odd bytes", SAMPLE_CGROUP, .raw = HOSTILE_CGROUP },
	{ "/a\"b\\c\\x0a\\x1b[2J\\xff", .want = SAMPLE_CGROUP },
	{ "/mnt/data/", .want = SAMPLE_UNLISTED },
	{ "/mnt/data/uploads", .want = SAMPLE_UNLISTED },
	{ "shop/data", .want = SAMPLE_UNLISTED },
	{ "shop/pvc/data", .want = SAMPLE_UNLISTED },
	{ "images", .want = SAMPLE_IMAGES },
	{ "default/deployment/leak", -1, .near = "default/statefulset/leak" },
	{ "default/leak-7", -1, .near = "default/statefulset/leak" },
	{ "shop/quiet", -1, .near = "default/quiet" },
	{ "qiuet", -1, .near = "default/quiet" },
	{ "/mnt", -1, .near = "/mnt/data" },
	{ "/etc/passwd", .want = -1 },
	{ "default/", -1, .near = "default/quiet" },
};

static void check_target(void **state)
{
	const struct target_case *row = *state;
	AUTO(sample_free) struct sample *sample = sample_with_volume();
	const struct report *report = sample_report(sample);
	AUTO(arena_free) struct arena arena = { 0 };
	struct strings near = target_near(report->snapshot, row->name, &arena);
	size_t count;
	AUTO(free_memory)
	struct target_match *found =
		target_find(report->snapshot, report->verdict, row->raw ?: row->name, &count);

	assert_int_equal(count, row->want >= 0);
	if (count)
		assert_int_equal(found->holder - sample->holders, row->want);
	else
		assert_string_equal(near.count ? near.items[0] : "", row->near ?: "");
}

static char *screen_of(struct sample *sample, enum walk_state state, const struct usage *usage)
{
	AUTO(explanation_free) struct explanation explanation;
	AUTO(buffer_free) struct buffer body = { 0 };
	struct buffer screen = { 0 };
	json_t *page;

	assert_non_null(explanation_begin(&explanation, sample_report(sample), "default/leaker"));
	assert_int_equal(explanation_end(&explanation, state, usage, &body), 200);
	page = json_loads(body.data, JSON_REJECT_DUPLICATES, NULL);
	assert_non_null(page);
	explain_view_full(page, true, &screen);
	json_decref(page);
	return buffer_take(&screen);
}

static void assert_has(const char *screen, const char *part)
{
	if (strstr(screen, part))
		return;
	fputs(screen, stderr); /* it is longer than a message may be */
	fail_msg("no \"%s\"", part);
}

/* The leaker has gained 2,000 a second. */
static void the_growing_place_comes_first_and_names_stay_text(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	struct usage_place places[] = {
		{ "/l/assets", "app", "/assets", .amount = 450000 },
		{ "/l/tiny", "app", "/tiny", .amount = 9 },
		{ "/l/s", "a\033p", "/s\n\xe2\x80\xae", "php\a", .amount = 26000, .rate = 3000 },
	};
	const struct usage usage = { { places }, { ARRAY_SIZE(places) }, .found = { { 476009 } } };
	AUTO(free_memory) char *screen = screen_of(sample, WALK_DONE, &usage);

	(void)state;
	assert_has(screen,
		   "Inodes: 600,000. It has no limit.\n  Verdict on nodefs: goes: is filling");
	assert_has(
		screen,
		"    a\\x1bp: /s\\x0a\\xe2\\x80\\xae, 26,000 files, +2000/s, written by php\\x07"
		"\n      (layer)\n    app: /assets, 450,000 files (layer)\n  Last seen growing in app:");
	assert_has(screen, "  The walk did not find 123,991: files that are deleted");
	for (char *rest = screen, *line; (line = strsep(&rest, "\n"));)
		assert_in_range(cell_width(line), 0, 80);
}

static void a_partial_walk_gives_the_kernels_rate_to_the_sampled_place(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	const struct spot spot = { "/l/new", "app", "/new", "cron" };
	struct usage_place places[] = {
		{ "/l/old", "app", "/old", .amount = 300000, .partial = true },
		{ "/l/new", "app", "/new", .amount = 9000, .partial = true },
	};
	const struct usage usage = { { places }, { 2 }, { { 309000 } }, .partial = true };
	AUTO(free_memory) char *partial = NULL, *stalled = NULL;

	(void)state;
	sample->holders[SAMPLE_LEAKER].holdings[NODE_INODES].spots[PART_OWN] = &spot;
	partial = screen_of(sample, WALK_DONE, &usage);
	assert_has(partial,
		   "Where:\n    app: /new, at least 9,000 files, +2000/s, written by cron");
	assert_has(partial, "291,000: it did not read everything");
	stalled = screen_of(sample, WALK_STALLED, NULL);
	assert_has(stalled, "growing in app: /new, written by cron\n");
	assert_has(stalled, "no answer from the disk");
}

static void a_steady_gain_never_seems_to_fall(void **state)
{
	struct nt_series series = { 0 };

	(void)state;
	for (uint64_t now_ms = 2000000; now_ms < 2600000; now_ms += 1000) {
		series_add(&series, 100, now_ms - 1000, now_ms);
		for (int span_s = 0; now_ms % 50000 == 0 && span_s < 900; span_s += 10)
			assert_true(
				series_gain_for_chart(&series, now_ms, span_s * 1000.0 + 10000) >=
				series_gain_for_chart(&series, now_ms, span_s * 1000.0));
		assert_float_equal(series_gain_for_chart(&series, now_ms, 500), 50, 2);
	}
}

static void a_chart_spans_its_values_and_its_time(void **state)
{
	struct chart chart = { FS_BYTES, 14 * 86400, .count = 17 };
	AUTO(buffer_free) struct buffer out = { 0 };

	(void)state;
	for (size_t i = 0; i < chart.count; i++)
		chart.values[i] = 10 * GIB + (int64_t)i * GIB;
	chart_render(&chart, false, &out);
	assert_string_equal(out.data, "     26GiB |             .::#\n"
				      "           |        _.::#####\n"
				      "           |    _.:##########\n"
				      "     10GiB |_.:##############\n"
				      "            -14d   -7d    now\n");
}

static void a_daemonset_on_many_nodes_takes_a_few_lines(void **state)
{
	json_auto_t *json = json_pack("{ss ss}", "kind", "cgroup", "cgroup", "/x");
	AUTO(buffer_free) struct buffer screen = { 0 };
	struct explained others[300];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		others[i] = (struct explained){ json, json };
	explain_view_others(others, ARRAY_SIZE(others), &screen);
	assert_has(screen.data, "\nand 290 more; -o json lists them.\n");
	assert_in_range(screen.length, 1, 13 * 81);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_growing_place_comes_first_and_names_stay_text),
		cmocka_unit_test(a_partial_walk_gives_the_kernels_rate_to_the_sampled_place),
		cmocka_unit_test(a_steady_gain_never_seems_to_fall),
		cmocka_unit_test(a_daemonset_on_many_nodes_takes_a_few_lines),
		cmocka_unit_test(a_chart_spans_its_values_and_its_time),
	};

	return RUN_TABLE(targets, check_target) + cmocka_run_group_tests(tests, NULL, NULL);
}
