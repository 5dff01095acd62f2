/* What `top` and `rank` draw. */
#include "base/figure.h"
#include "check.h"

#include <errno.h>

#include "../serve/sample.h"
#include "base/cleanup.h"
#include "cli/cells.h"
#include "cli/rank_table.h"
#include "cli/top_frame.h"
#include "cli/top_rows.h"
#include "serve/rank_json.h"

static const struct rank_reply no_reply;

static void assert_has(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("'%s' is not in:\n%s", part, text);
}

static struct rank_reply reply_of(struct sample *sample)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	struct rank_reply reply;

	rank_json_render(sample_report(sample), &text);
	assert_int_equal(rank_reply_decode(&text, &reply), 0);
	return reply;
}

static char *frame(struct sample *sample, struct top_view view)
{
	AUTO(rank_reply_free) struct rank_reply reply = reply_of(sample);
	AUTO(top_frame_free) struct top_frame drawn = top_frame_render(&reply, &no_reply, &view);

	return buffer_take(&drawn.text);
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
	{ "a combining accent", "e\xcc\x81", CELL_RIGHT, "       e\xcc\x81" },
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
	assert_has(text, " [|            ]   7.0% free  70000  -2000/s  kubelet in 10s\n");
	assert_has(text,
		   "default/leaker            600k    600k    +500k/5m  +2000     -     - evict\n");
	assert_has(text,
		   "default/quiet              700     700           -      0     -  0.25 quiet\n");
	assert_has(text, "/a\"b\\c\\x0a\\x1b[2J");
	assert_has(text, "StatefulSet default/leak gained");
	assert_has(text, "(q)uit 4 rows\n");
	assert_null(strchr(text, '\033'));
}

static void a_victim_that_an_enforcing_agent_leaves_alone_is_not_shown_as_going(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	AUTO(rank_reply_free) struct rank_reply reply = reply_of(sample);
	AUTO(top_frame_free) struct top_frame drawn = { 0 };

	(void)state;
	reply.gauges->victim_observed = true;
	drawn = top_frame_render(&reply, &no_reply, &(struct top_view){ 80, .height = 24 });
	assert_has(drawn.text.data, " - observed\n");
}

static void bytes_images_and_run_fit_eighty_columns(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	struct top_view view = { .width = 80, .height = 24 };
	AUTO(free_memory) char *by_inodes = frame(sample, view), *by_bytes = NULL;

	(void)state;
	assert_has(by_inodes,
		   "\nnodefs bytes   [|||||        ]  40.0% free  40GiB  -61.4MiB/s  hard in ");
	assert_has(by_inodes, " inodes: 20000 in use, 8000 unused; 5GiB in use, 25GiB unused\n");
	assert_has(by_inodes, "\n/run           790k of 800k inodes free, 100MiB of 2GiB free\n");
	assert_has(by_inodes, "\ngrowing in     app: /scratch/a");
	assert_has(by_inodes,
		   " INODES       CLIMB   RATE   BYTES   CPU   REQ VERDICT\ndefault/leaker ");
	assert_has(by_inodes, " 700           -      0    3GiB     -  0.25 quiet\n");
	assert_null(strchr(by_inodes, '\033'));

	top_order_set(&view.order, SORT_BYTES);
	by_bytes = frame(sample, view);
	assert_has(by_bytes, " INODES   BYTES         CLIMB     RATE   CPU   REQ VERDICT\n/a\"b");
	assert_has(by_bytes, " 1200   20GiB     +15GiB/5m +61.4MiB     -     - host\n");
	assert_has(by_bytes, " evict\n");
}

static void a_name_that_is_cut_keeps_what_tells_it_apart(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	struct top_view view = { .width = 80, .height = 24, .order = { SORT_BYTES, FS_BYTES } };
	struct pod pod = *sample->holders[SAMPLE_QUIET].pod;
	AUTO(free_memory) char *text = NULL;

	(void)state;
	pod.namespace = "shop";
	pod.name = "export-74b587994b-2mc78";
	sample->holders[SAMPLE_QUIET].pod = &pod;
	sample->holders[SAMPLE_CGROUP].id = "/system.slice/rsyslog.service";
	text = frame(sample, view);
	assert_has(text, "\nshop/export-7~2mc78 ");
	assert_has(text, "\n/s~/rsyslog.service ");
}

static void eighty_columns_keep_the_directory_and_end_a_summary_between_words(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	AUTO(rank_reply_free) struct rank_reply reply = reply_of(sample);
	AUTO(top_frame_free) struct top_frame drawn = { 0 };
	AUTO(buffer_free) struct buffer summary = { 0 };

	(void)state;
	for (int line = 0; line < 5; line++)
		buffer_printf(&summary, "%070d ", line);
	buffer_puts(&summary, "/var/lib/kubelet/pods/u2 and more");
	reply.gauges[0].summary = summary.data;
	reply.gauges[0].holders[0].growing_in = "app: /var/lib/php/sessions, written by php-fpm";
	drawn = top_frame_render(&reply, &no_reply,
				 &(struct top_view){ .width = 78, .height = 24 });
	assert_has(drawn.text.data,
		   "\ngrowing in     app: /var/lib/php/sessions, written by php-fpm,\n"
		   "               of default/leaker\n");
	assert_has(drawn.text.data, "004 ~\n");
}

static void a_short_window_still_has_rows(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	AUTO(free_memory)
	char *text = frame(sample, (struct top_view){ .width = 120, .height = 10 });

	(void)state;
	assert_has(text, "\nnodefs bytes ");
	assert_has(text, "VERDICT\ndefault/leaker ");
}

static void an_agent_without_bytes_is_sorted_by_inodes(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	struct top_view view = { .width = 80, .height = 24, .order = { SORT_BYTES, FS_BYTES } };
	AUTO(free_memory) char *text = frame(sample, view);

	(void)state;
	assert_has(text, " INODES RECLAIM       CLIMB   RATE   CPU   REQ VERDICT\ndefault/leaker ");
	assert_null(strstr(text, "/run"));
}

static void a_frame_fits_any_window(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();

	(void)state;
	sample->holders[SAMPLE_CGROUP].id = "/日本語日本語日本語日本語日本語日本語日本語/x";
	for (size_t width = 1; width <= 170; width++) {
		struct top_view view = { .width = width,
					 .height = 1 + width % 17,
					 .order.resource = width % FS_RESOURCES,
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
		[SORT_BYTES] = "/host",
		[SORT_GROWTH] = "default/leaker",
		[SORT_RATE] = "pod u3",
		[SORT_CPU] = "default/quiet",
		[SORT_WAIT] = "pod u3",
		[SORT_NAME] = "/host",
	};
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	AUTO(rank_reply_free) struct rank_reply before = { 0 }, now = { 0 };

	(void)state;
	sample->holders[SAMPLE_CGROUP].id = "/host";
	sample->snapshot.times_waits = true;
	before = reply_of(sample);
	sample->snapshot.now_ms += 2000;
	sample->holders[SAMPLE_QUIET].cpu_ns += 3000000000;
	sample->holders[SAMPLE_UNLISTED].wait_ns += 1000000000;
	sample->holders[SAMPLE_UNLISTED].holdings[NODE_INODES].growth[PART_ELSEWHERE].gained =
		18000;
	now = reply_of(sample);
	for (enum sort_key key = 0; key < ARRAY_SIZE(first); key++) {
		struct top_order order = { 0 };
		struct top_rows rows;

		top_order_set(&order, key);
		rows = top_rows_build(&now, &before, order);
		assert_string_equal(rows.items[0].holder->id.name, first[key]);
		if (key == SORT_CPU)
			assert_in_range(rows.items[0].cores * 1000, 1499, 1500);
		free(rows.items);
	}
}

static void waits_and_throttling_stand_beside_use_and_request(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	struct top_view views[] = { { 80, .height = 24, .order.sort = SORT_CPU },
				    { 120, .height = 24 } };
	AUTO(rank_reply_free)
	struct rank_reply older = reply_of(sample), before = { 0 }, now = { 0 };

	(void)state;
	sample->snapshot.times_waits = true;
	before = reply_of(sample);
	sample->snapshot.now_ms += 2000;
	sample->holders[SAMPLE_QUIET].cpu_ns += 1000000000;
	sample->holders[SAMPLE_QUIET].wait_ns += 3000000000;
	sample->holders[SAMPLE_QUIET].throttled_ns += 200000000;
	now = reply_of(sample);
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		AUTO(top_frame_free)
		struct top_frame drawn = top_frame_render(&now, &before, &views[i]);
		AUTO(top_frame_free)
		struct top_frame unknown = top_frame_render(&now, &older, &views[i]);

		assert_has(drawn.text.data, "   CPU   REQ  WAIT THROT VERDICT\n");
		assert_has(drawn.text.data, "  0.50  0.25  1.50  0.10 quiet\n");
		assert_has(unknown.text.data, "  0.50  0.25     -     - quiet\n");
	}
}

static void a_cgroup_has_a_row_only_while_it_has_a_figure_to_show(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	struct holder *cgroup = &sample->holders[SAMPLE_CGROUP];
	AUTO(rank_reply_free) struct rank_reply before = { 0 };

	(void)state;
	cgroup->holdings[NODE_INODES].amount[LOCATION_ELSEWHERE] = 0;
	sample->holders[SAMPLE_QUIET].holdings[NODE_INODES].amount[LOCATION_LAYER] = 0;
	before = reply_of(sample);
	sample->snapshot.now_ms += 1000;
	for (unsigned busy_ms = 4; busy_ms <= 6; busy_ms += 2) {
		AUTO(rank_reply_free) struct rank_reply now = { 0 };
		struct top_rows rows;

		cgroup->cpu_ns = busy_ms * UINT64_C(1000000);
		now = reply_of(sample);
		rows = top_rows_build(&now, &before, (struct top_order){ 0 });
		assert_int_equal(rows.count, busy_ms == 4 ? 3 : 4);
		free(rows.items);
	}
}

static void a_row_sums_both_filesystems_and_keeps_the_graver_verdict(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	struct top_rows rows;
	AUTO(rank_reply_free) struct rank_reply ranking = { 0 };

	(void)state;
	sample->snapshot.gauges[IMAGE_INODES] = sample->snapshot.gauges[NODE_INODES];
	sample->snapshot.gauges[IMAGE_INODES].total = sample->snapshot.gauges[IMAGE_INODES].free =
		90000000;
	sample->holders[SAMPLE_LEAKER].holdings[IMAGE_INODES].amount[LOCATION_LAYER] = 700000;
	ranking = reply_of(sample);
	rows = top_rows_build(&ranking, &no_reply, (struct top_order){ .pods_only = true });
	assert_int_equal(rows.count, 3);
	assert_int_equal(rows.items[0].of[FS_INODES].reclaimable, 1300000);
	assert_string_equal(rows.items[0].verdict, "evict");
	free(rows.items);
}

static void the_table_names_directories_and_says_what_it_leaves_out(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new();
	AUTO(buffer_free) struct buffer table = { 0 };
	AUTO(rank_reply_free) struct rank_reply ranking = { 0 };

	(void)state;
	sample->snapshot.degraded = true;
	ranking = reply_of(sample);
	rank_table_render(&ranking, 1, &table);
	assert_has(table.data, "Events were lost");
	assert_has(table.data, "\n   1  default/leaker  ");
	assert_has(table.data, " 600000          0  +500k in 5 minutes  goes: ");
	assert_has(table.data, " of StatefulSet/leak\n");
	assert_has(table.data, " 600000 in emptydir /pods/u2/scratch\\x1b]0;x\\x07\n");
	assert_has(table.data, " 328097 ");
	assert_has(table.data, "2 smaller holders are left out");
	assert_null(strchr(table.data, '\033'));

	assert_null(strstr(table.data, "only reported"));
	sample->report.evicts = false;
	rank_reply_free(&ranking);
	ranking = reply_of(sample);
	rank_table_render(&ranking, 1, &table);
	assert_has(table.data, "only reported");
}

static void the_table_of_bytes_has_the_images_and_the_growing_file(void **state)
{
	AUTO(sample_free) struct sample *sample = sample_new_with_bytes();
	AUTO(buffer_free) struct buffer table = { 0 };
	AUTO(rank_reply_free) struct rank_reply ranking = { 0 };

	(void)state;
	sample->snapshot.gauges[NODE_BYTES].images_unused_most += GIB;
	ranking = reply_of(sample);
	rank_table_render(&ranking, 0, &table);
	assert_has(table.data, " 300097  -                   no known owner\n");
	assert_has(table.data, "\nnodefs: disk space\n");
	assert_has(table.data, " 3GiB in layer /layers/7\n");
	assert_has(table.data,
		   " 20GiB  +15GiB in 5 minutes  stays: is not a pod\n"
		   "        growing in /var/log/a\\x1b[2J\\x0a\ufffdff.log, written by log\\x07\n");
	assert_has(
		table.data,
		"        growing in app: /scratch/a\\xe2\\x80\\xae\\xe2\\x80\\xac, written by php\\x1b\n");
	assert_has(table.data, " 25GiB  -                    no container has them mounted\n");
	assert_has(table.data,
		   " 7GiB  -                    no known owner, or images not yet counted\n");
	assert_has(table.data, "100MiB of 2GiB free. No pod can start once it is full.\n");
	assert_null(strchr(table.data, '\033'));
}

static void a_reply_with_members_missing_or_mistyped_is_still_shown(void **state)
{
	AUTO(rank_reply_free) struct rank_reply reply = { 0 };
	AUTO(buffer_free) struct buffer text = { 0 }, table = { 0 };
	AUTO(top_frame_free) struct top_frame drawn = { 0 };

	(void)state;
	buffer_puts(&text, "{\"filesystems\": {}}");
	assert_int_equal(rank_reply_decode(&text, &reply), -EBADMSG);
	buffer_truncate(&text, 0);
	buffer_puts(&text,
		    "{\"enforce\": [1], \"cpu\": {\"holders\": [7, {\"cgroup\": \"/a\"}]},"
		    "\"filesystems\": [3, {\"counted\": true, \"holders\": [null,"
		    "{\"cgroup\": \"/a\", \"inodes\": {\"later\": 12}, \"workload\": 1}]}]}");
	assert_int_equal(rank_reply_decode(&text, &reply), 0);
	rank_table_render(&reply, 0, &table);
	assert_has(table.data, "\n   -  /a  ");
	drawn = top_frame_render(&reply, &no_reply, &(struct top_view){ .width = 80 });
	assert_has(drawn.text.data, "\n/a                   12 ");
	assert_null(strstr(drawn.text.data, "evict"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(figures_stay_short),
		cmocka_unit_test(eighty_columns_show_everything),
		cmocka_unit_test(
			a_victim_that_an_enforcing_agent_leaves_alone_is_not_shown_as_going),
		cmocka_unit_test(bytes_images_and_run_fit_eighty_columns),
		cmocka_unit_test(a_name_that_is_cut_keeps_what_tells_it_apart),
		cmocka_unit_test(eighty_columns_keep_the_directory_and_end_a_summary_between_words),
		cmocka_unit_test(a_short_window_still_has_rows),
		cmocka_unit_test(an_agent_without_bytes_is_sorted_by_inodes),
		cmocka_unit_test(a_frame_fits_any_window),
		cmocka_unit_test(rows_are_sorted_by_the_chosen_key),
		cmocka_unit_test(waits_and_throttling_stand_beside_use_and_request),
		cmocka_unit_test(a_cgroup_has_a_row_only_while_it_has_a_figure_to_show),
		cmocka_unit_test(a_row_sums_both_filesystems_and_keeps_the_graver_verdict),
		cmocka_unit_test(the_table_names_directories_and_says_what_it_leaves_out),
		cmocka_unit_test(the_table_of_bytes_has_the_images_and_the_growing_file),
		cmocka_unit_test(a_reply_with_members_missing_or_mistyped_is_still_shown),
	};

	return RUN_TABLE(cells, check_cell) | cmocka_run_group_tests(tests, NULL, NULL);
}
