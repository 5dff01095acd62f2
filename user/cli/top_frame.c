#include "cli/top_frame.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/figure.h"
#include "cli/cells.h"
#include "cli/rank_decode.h"
#include "cli/top_rows.h"

#define NAME_WIDTH_MIN	  16
#define PIPED_NAME_MAX	  120
#define SUMMARY_LINES_MAX 5
#define FS_FIGURES_WIDTH  50
#define WORKLOAD_WIDTH	  26
#define WIDE		  110 /* a view this wide has room for the workloads */

/* Parameters of the terminal's Select Graphic Rendition. */
#define PLAIN	NULL
#define BOLD	"1"
#define DIM	"2"
#define INVERSE "7"
#define RED	"1;31"
#define GREEN	"32"
#define YELLOW	"33"
#define SORTED	"1;7;36"

enum column {
	COLUMN_NAME,
	COLUMN_WORKLOAD,
	COLUMN_INODES,
	COLUMN_RECLAIMABLE,
	COLUMN_CLIMB,
	COLUMN_RATE,
	COLUMN_CPU,
	COLUMN_REQUEST,
	COLUMN_VERDICT,
	COLUMNS,
};

static const struct {
	const char *title;
	size_t width; /* with the gap before it */
	int sort;
} columns[COLUMNS] = {
	{ "POD OR CGROUP", 0, SORT_NAME },
	{ "WORKLOAD", WORKLOAD_WIDTH, -1 },
	{ "INODES", 7, SORT_INODES },
	{ "RECLAIM", 8, -1 },
	{ "CLIMB", 12, SORT_GROWTH },
	{ "RATE", 7, SORT_RATE },
	{ "CPU", 6, SORT_CPU },
	{ "REQ", 6, -1 },
	{ "VERDICT", 11, -1 },
};

/* Keeps what is drawn inside the view. */
struct canvas {
	struct buffer *out;
	const struct top_view *view;
	size_t width;
	size_t x, y;
};

static bool is_full(const struct canvas *canvas)
{
	return canvas->view->height && canvas->y >= canvas->view->height;
}

static void draw_cell(struct canvas *canvas, const char *style, const char *text, size_t width,
		      enum cell_fit fit)
{
	bool styled = style && canvas->view->color;

	width = MIN(width, canvas->width - canvas->x);
	if (width == 0 || is_full(canvas))
		return;
	if (styled)
		buffer_printf(canvas->out, "\033[%sm", style);
	cell_append(canvas->out, text, width, fit);
	if (styled)
		buffer_puts(canvas->out, "\033[m");
	canvas->x += width;
}

PRINTF(3, 4) static void draw(struct canvas *canvas, const char *style, const char *format, ...)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	draw_cell(canvas, style, text.data, cell_width(text.data), CELL_LEFT);
}

static void end_line(struct canvas *canvas)
{
	struct buffer *out = canvas->out;

	if (is_full(canvas))
		return;
	while (out->length && out->data[out->length - 1] == ' ')
		buffer_truncate(out, out->length - 1);
	buffer_putc(out, '\n');
	canvas->x = 0;
	canvas->y++;
}

/* Breaks at spaces. A word wider than the view, such as a path, is cut in the middle. */
static void draw_paragraph(struct canvas *canvas, const char *style, const char *text)
{
	size_t lines = 1;

	while (*(text += strspn(text, " "))) {
		AUTO(buffer_free) struct buffer word = { 0 };
		bool may_break = lines < SUMMARY_LINES_MAX || !canvas->view->height;
		size_t width;

		buffer_append(&word, text, strcspn(text, " "));
		text += word.length;
		width = cell_width(word.data);
		if (canvas->x && canvas->x + 1 + width > canvas->width && may_break) {
			end_line(canvas);
			lines++;
		}
		if (canvas->x)
			draw(canvas, PLAIN, " ");
		draw_cell(canvas, style, word.data, width, CELL_NAME);
	}
	end_line(canvas);
}

static void draw_title(struct canvas *canvas, const json_t *ranking)
{
	const json_t *usage = json_object_get(json_object_get(ranking, "cpu"), "usage_ratio");
	const json_t *actions = json_object_get(ranking, "enforce"), *item;
	const char *node = member_text(ranking, "node");
	size_t i;

	draw(canvas, BOLD, "nodetally  %s", *node ? node : "standalone");
	draw(canvas, PLAIN, "%s", json_array_size(actions) ? "  enforcing " : "  observing");
	json_array_foreach(actions, i, item)
		draw(canvas, PLAIN, "%s%s", i ? "," : "", json_string_value(item) ?: "");
	if (json_is_number(usage))
		draw(canvas, PLAIN, "  CPU %.0f%%", 100 * json_number_value(usage));
	end_line(canvas);

	json_array_foreach(json_object_get(ranking, "taints"), i, item)
		if (member_true(item, "active") || member_true(item, "wanted"))
			draw(canvas, YELLOW, "%s%s%s",
			     canvas->x ? ", " : "taints: ", member_text(item, "key"),
			     member_true(item, "active") ? "" : " (wanted)");
	if (canvas->x)
		end_line(canvas);
}

static void draw_bar(struct canvas *canvas, const char *style, double share, size_t width)
{
	AUTO(buffer_free) struct buffer bar = { 0 };

	for (size_t i = 0; i < width; i++)
		buffer_putc(&bar, (double)i + 0.5 < share * (double)width ? '|' : ' ');
	draw(canvas, PLAIN, "[");
	draw_cell(canvas, style, buffer_text(&bar), width, CELL_LEFT);
	draw(canvas, PLAIN, "]");
}

static void draw_filesystem(struct canvas *canvas, const json_t *fs)
{
	const json_t *times = json_object_get(fs, "threshold_seconds");
	const char *next = member_number(times, "hard") > 0 ? "hard" : "kubelet";
	int64_t total = member_integer(fs, "inodes"), free = member_integer(fs, "inodes_free");
	double used = total > 0 ? 1 - (double)free / (double)total : 0;
	const char *pressure = member_text(fs, "pressure");
	const char *style = streq(pressure, "active") ? RED
			    : streq(pressure, "none") ? GREEN
						      : YELLOW;
	size_t room = MAX(canvas->width, FS_FIGURES_WIDTH + 20) - FS_FIGURES_WIDTH - 10;

	draw_cell(canvas, BOLD, member_text(fs, "fs"), 8, CELL_LEFT);
	draw_bar(canvas, style, used, MIN(room, 50));
	draw(canvas, style, " %5.1f%%", 100 * used);
	draw(canvas, PLAIN, "  %s free  %s/s", figure_count(free).text,
	     figure_change(member_integer(fs, "rate")).text);
	if (member_number(times, next) > 0)
		draw(canvas, style, "  %s in %s", next,
		     figure_seconds(member_number(times, next)).text);
	end_line(canvas);
	draw_paragraph(canvas, streq(pressure, "none") ? DIM : style, member_text(fs, "summary"));
}

static size_t figures_width(size_t view_width)
{
	size_t width = 0;

	for (enum column column = 0; column < COLUMNS; column++)
		width += columns[column].width;
	return view_width >= WIDE ? width : width - WORKLOAD_WIDTH;
}

/* In a narrow view the columns on the right give way. */
static void draw_column(struct canvas *canvas, enum column column, const char *style,
			const char *text)
{
	size_t width = columns[column].width, figures = figures_width(canvas->width);

	if (column == COLUMN_WORKLOAD && canvas->width < WIDE)
		return;
	if (column == COLUMN_NAME) {
		width = MAX(canvas->width, figures + NAME_WIDTH_MIN) - figures;
		draw_cell(canvas, style, text, width, CELL_NAME);
	} else if (canvas->x + width > canvas->width) {
		canvas->x = canvas->width;
	} else if (column == COLUMN_VERDICT || column == COLUMN_WORKLOAD) {
		draw(canvas, style, " ");
		draw_cell(canvas, style, text, width - 1, CELL_LEFT);
	} else {
		draw_cell(canvas, style, text, width, CELL_RIGHT);
	}
}

static struct figure figure_cores(double cores, bool known)
{
	struct figure figure = { "-" };

	if (known)
		snprintf(figure.text, sizeof(figure.text), cores < 99.995 ? "%.2f" : "%.0f", cores);
	return figure;
}

static void draw_row(struct canvas *canvas, const struct top_row *row)
{
	const char *style = streq(row->verdict, "evict") ? RED : row->would_go ? YELLOW : PLAIN;
	bool over_request = row->requested_cores > 0 && row->cores > row->requested_cores;
	AUTO(free_memory)
	char *climb = xasprintf("%s/%s", figure_change(row->climb).text,
				figure_seconds(MAX(row->climb_seconds, 1)).text);

	draw_column(canvas, COLUMN_NAME, row->is_pod ? style : DIM, row->name);
	draw_column(canvas, COLUMN_WORKLOAD, style, row->workload ?: "");
	draw_column(canvas, COLUMN_INODES, style, figure_count(row->inodes).text);
	draw_column(canvas, COLUMN_RECLAIMABLE, style,
		    row->is_pod ? figure_count(row->reclaimable).text : "-");
	draw_column(canvas, COLUMN_CLIMB, style, row->climb ? climb : "-");
	draw_column(canvas, COLUMN_RATE, style, figure_change(row->rate).text);
	draw_column(canvas, COLUMN_CPU, over_request ? YELLOW : style,
		    figure_cores(row->cores, row->cores >= 0).text);
	draw_column(canvas, COLUMN_REQUEST, style,
		    figure_cores(row->requested_cores, row->requested_cores > 0).text);
	draw_column(canvas, COLUMN_VERDICT, style, row->verdict);
	end_line(canvas);
}

static void draw_table(struct canvas *canvas, const struct top_rows *rows, struct top_view *view)
{
	size_t room = rows->count;

	for (enum column column = 0; column < COLUMNS; column++)
		draw_column(canvas, column,
			    columns[column].sort == (int)view->sort ? SORTED : INVERSE,
			    columns[column].title);
	end_line(canvas);

	if (view->height)
		room = view->height - MIN(canvas->y + 1, view->height);
	view->scroll = MIN(view->scroll, rows->count - MIN(room, rows->count));
	for (size_t i = view->scroll; i < view->scroll + room; i++) {
		if (i < rows->count)
			draw_row(canvas, &rows->items[i]);
		else
			end_line(canvas);
	}
}

static void draw_keys(struct canvas *canvas, size_t row_count)
{
	static const char *const names[] = { "inodes", "growth", "rate", "cpu", "name" };

	draw(canvas, DIM, "sort:");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		bool chosen = i == canvas->view->sort;

		draw(canvas, chosen ? BOLD : DIM, " (%c)%s%s", names[i][0], names[i] + 1,
		     chosen ? "*" : "");
	}
	draw(canvas, DIM, "  (p)ods%s  (q)uit  %zu rows", canvas->view->pods_only ? "*" : "",
	     row_count);
	end_line(canvas);
}

static size_t width_for_whole_names(const struct top_rows *rows)
{
	size_t longest = 0;
	bool workloads = false;

	for (size_t i = 0; i < rows->count; i++) {
		longest = MAX(longest, cell_width(rows->items[i].name));
		workloads |= rows->items[i].workload && *rows->items[i].workload;
	}
	longest = MIN(longest, PIPED_NAME_MAX);
	if (!workloads && longest + figures_width(0) < WIDE)
		return longest + figures_width(0);
	return MAX(longest + figures_width(WIDE), WIDE);
}

void top_frame_render(const json_t *ranking, const json_t *previous, struct top_view *view,
		      struct buffer *out)
{
	AUTO(top_rows_free)
	struct top_rows rows = top_rows_build(ranking, previous, view->sort, view->pods_only);
	struct canvas canvas = { .out = out, .view = view, .width = view->width };
	const char *caveat = view->problem ?: ranking_caveat(ranking);
	const json_t *fs;
	size_t i;

	if (!view->height)
		canvas.width = MAX(canvas.width, width_for_whole_names(&rows));
	draw_title(&canvas, ranking);
	if (caveat)
		draw_paragraph(&canvas, RED, caveat);
	json_array_foreach(json_object_get(ranking, "filesystems"), i, fs)
		draw_filesystem(&canvas, fs);
	end_line(&canvas);
	draw_table(&canvas, &rows, view);
	if (view->height)
		draw_keys(&canvas, rows.count);
}
