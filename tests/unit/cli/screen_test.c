/* What `top` and `rank` draw. */
#include "base/figure.h"
#include "check.h"

#include <locale.h>

#include "../serve/sample.h"
#include "base/cleanup.h"
#include "cli/cells.h"
#include "cli/rank_table.h"
#include "cli/top_frame.h"
#include "cli/top_rows.h"

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' is not in:\n%s", part, text);
}

static char *frame(struct sample *sample, struct top_view view)
{
	json_auto_t *ranking = sample_ranking(sample);
	struct buffer out = { 0 };

	top_frame_render(ranking, NULL, &view, &out);
	return buffer_take(&out);
}

static const struct cell {
	const char *name;
	const char *text;
	enum cell_fit fit;
	const char *shown; /* in 8 columns */
} cells[] = {
	{ "left", "ab", CELL_LEFT, "ab      " },
	{ "right", "ab", CELL_RIGHT, "      ab" },
	{ "an exact fit", "12345678", CELL_NAME, "12345678" },
	{ "cut at the end", "123456789", CELL_LEFT, "1234567~" },
	{ "cut in the middle", "123456789", CELL_NAME, "1234~789" },
	{ "wide characters", "日本", CELL_RIGHT, "    日本" },
	{ "wide characters across the cut", "a日本語日本語", CELL_NAME, "a日~語  " },
	{ "an escape", "\033c", CELL_LEFT, "\\x1bc   " },
};

static void check_cell(void **state)
{
	const struct cell *row = *state;
	AUTO(buffer_free) struct buffer out = { 0 };

	cell_append(&out, row->text, 8, row->fit);
	assert_string_equal(out.data, row->shown);
}

static void figures_stay_short(void **state)
{
	(void)state;
	assert_string_equal(figure_count(99999).text, "99999");
	assert_string_equal(figure_count(100000).text, "100k");
	assert_string_equal(figure_count(999500).text, "1M");
	assert_string_equal(figure_change(4560000).text, "+4.56M");
	assert_string_equal(figure_change(-12).text, "-12");
	assert_string_equal(figure_change(0).text, "0");
	assert_string_equal(figure_span(8 * 86400).text, "8 days");
	assert_string_equal(figure_seconds(119).text, "119s");
	assert_string_equal(figure_seconds(7200).text, "2h");
}

static void eighty_columns_show_everything(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	AUTO(free_memory)
	char *text = frame(sample, (struct top_view){ .width = 80, .height = 24 });

	(void)state;
	assert_has(text, "nodetally  node1  enforcing evict  CPU 42%\n");
	assert_has(text, "taints: t/high, t/severe (wanted)\n");
	assert_has(text, "||| ]  93.0%  70000 free  +2000/s  kubelet in 10s\n");
	assert_has(text,
		   "default/leaker            600k    600k    +500k/5m  +2000     -     - evict\n");
	assert_has(text,
		   "default/quiet              700     700           -      0     -  0.25 quiet\n");
	assert_has(text, "/a\"b\\c\\x0a\\x1b[2J");
	assert_has(text, "StatefulSet default/leak gained");
	assert_has(text, "(q)uit  4 rows\n");
	assert_null(strchr(text, '\033'));
}

static void a_frame_fits_any_window(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();

	(void)state;
	sample->holders[SAMPLE_CGROUP].id = "/日本語日本語日本語日本語日本語日本語日本語/x";
	for (size_t width = 1; width <= 130; width++) {
		struct top_view view = { .width = width,
					 .height = 1 + width % 17,
					 .scroll = width };
		AUTO(free_memory) char *text = frame(sample, view);
		char *rest = text;
		size_t lines = 0;

		for (; *rest; lines++)
			assert_in_range(cell_width(strsep(&rest, "\n")), 0, width);
		assert_int_equal(lines, view.height);
	}
}

static void rows_are_sorted_by_the_chosen_key(void **state)
{
	static const char *const first[] = {
		[SORT_INODES] = "default/leaker",
		[SORT_GROWTH] = "default/leaker",
		[SORT_RATE] = "pod u3",
		[SORT_CPU] = "default/quiet",
		[SORT_NAME] = "/host",
	};
	AUTO(sample_free) struct sample *sample = sample_new();
	json_auto_t *before = NULL, *now = NULL;

	(void)state;
	sample->holders[SAMPLE_CGROUP].id = "/host";
	before = sample_ranking(sample);
	sample->snapshot.now_ms += 2000;
	sample->holders[SAMPLE_QUIET].cpu_ns += 3000000000;
	sample->holders[SAMPLE_UNLISTED].fs[FS_NODE].growth[PART_ELSEWHERE].gained = 18000;
	now = sample_ranking(sample);
	for (enum sort_key key = 0; key < ARRAY_SIZE(first); key++) {
		AUTO(top_rows_free) struct top_rows rows = top_rows_build(now, before, key, false);

		assert_string_equal(rows.items[0].name, first[key]);
		if (key == SORT_CPU)
			assert_in_range(rows.items[0].cores * 1000, 1499, 1500);
	}
}

static void a_row_sums_both_filesystems_and_keeps_the_graver_verdict(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	AUTO(top_rows_free) struct top_rows rows = { 0 };
	json_auto_t *ranking = NULL;

	(void)state;
	sample->snapshot.fs[FS_IMAGE] = sample->snapshot.fs[FS_NODE];
	sample->snapshot.fs[FS_IMAGE].inodes = sample->snapshot.fs[FS_IMAGE].inodes_free = 90000000;
	sample->holders[SAMPLE_LEAKER].fs[FS_IMAGE].inodes[LOCATION_LAYER] = 700000;
	ranking = sample_ranking(sample);
	rows = top_rows_build(ranking, NULL, SORT_INODES, true);
	assert_int_equal(rows.count, 3);
	assert_int_equal(rows.items[0].reclaimable, 1300000);
	assert_string_equal(rows.items[0].verdict, "evict");
}

static void the_table_names_directories_and_says_what_it_leaves_out(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	AUTO(buffer_free) struct buffer table = { 0 };
	json_auto_t *ranking = NULL;

	(void)state;
	sample->snapshot.degraded = true;
	ranking = sample_ranking(sample);
	rank_table_render(ranking, 1, &table);
	assert_has(table.data, "Events were lost");
	assert_has(table.data, "\n   1  default/leaker  ");
	assert_has(table.data, " 600000          0  +500k in 5 minutes     goes: ");
	assert_has(table.data, " of StatefulSet/leak\n");
	assert_has(table.data, " 600000 in emptydir /pods/u2/scratch\\x1b]0;x\\x07\n");
	assert_has(table.data, " 328097 ");
	assert_has(table.data, "2 smaller holders are left out");
	assert_null(strchr(table.data, '\033'));

	assert_null(strstr(table.data, "only reported"));
	json_array_clear(json_object_get(ranking, "enforce"));
	rank_table_render(ranking, 1, &table);
	assert_has(table.data, "only reported");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(figures_stay_short),
		cmocka_unit_test(eighty_columns_show_everything),
		cmocka_unit_test(a_frame_fits_any_window),
		cmocka_unit_test(rows_are_sorted_by_the_chosen_key),
		cmocka_unit_test(a_row_sums_both_filesystems_and_keeps_the_graver_verdict),
		cmocka_unit_test(the_table_names_directories_and_says_what_it_leaves_out),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return RUN_TABLE(cells, check_cell) | cmocka_run_group_tests(tests, NULL, NULL);
}
