#include "cli/top_frame.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/figure.h"
#include "base/text.h"
#include "cli/cells.h"
#include "cli/top_rows.h"

#define NAME_WIDTH_MIN	  16
#define PIPED_NAME_MAX	  120
#define SUMMARY_LINES_MAX 5
#define FS_FIGURES_WIDTH  50
#define BAR_WIDTH_MAX	  50
#define WORKLOAD_WIDTH	  26
#define WIDE		  110 /* a view this wide has room for the workloads */

enum top_column {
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
struct top_canvas {
	struct top_frame frame;
	const struct top_view *view;
	size_t width;
	size_t x, y;
};

static bool is_full(const struct top_canvas *canvas)
{
	return canvas->view->height && canvas->y >= canvas->view->height;
}

static void draw_cell(struct top_canvas *canvas, enum top_style style, const char *text,
		      size_t width, enum cell_fit fit)
{
	struct top_frame *frame = &canvas->frame;

	width = MIN(width, canvas->width - canvas->x);
	if (width == 0 || is_full(canvas))
		return;
	cell_append(&frame->text, text, width, fit);
	if (style != PLAIN)
		*APPEND(frame->spans, frame->span_count) =
			(struct top_span){ canvas->y, canvas->x, width, style };
	canvas->x += width;
}

PRINTF(3, 4)
static void draw(struct top_canvas *canvas, enum top_style style, const char *format, ...)
{
	AUTO(free_memory) char *text = text_take_printable(FORMATTED(format));

	draw_cell(canvas, style, text, cell_width(text), CELL_LEFT);
}

static void end_line(struct top_canvas *canvas)
{
	struct buffer *out = &canvas->frame.text;

	if (is_full(canvas))
		return;
	while (out->length && out->data[out->length - 1] == ' ')
		buffer_truncate(out, out->length - 1);
	buffer_putc(out, '\n');
	canvas->x = 0;
	canvas->y++;
}

/* Breaks at spaces. A word wider than the view, such as a path, is cut in the middle. */
static void draw_paragraph(struct top_canvas *canvas, enum top_style style, const char *text)
{
	size_t lines = 1;

	while (*(text += strspn(text, " "))) {
		AUTO(free_memory) char *word = xstrndup(text, strcspn(text, " "));
		bool may_break = lines < SUMMARY_LINES_MAX || !canvas->view->height;
		size_t width = cell_width(word);

		text += strlen(word);
		if (canvas->x && canvas->x + 1 + width > canvas->width && may_break) {
			end_line(canvas);
			lines++;
		}
		if (canvas->x)
			draw(canvas, PLAIN, " ");
		draw_cell(canvas, style, word, width, CELL_NAME);
	}
	end_line(canvas);
}

static void draw_title(struct top_canvas *canvas, const struct rank_reply *reply)
{
	draw(canvas, BOLD, "nodetally  %s", *reply->node ? reply->node : "standalone");
	draw(canvas, PLAIN, "  %s%s", reply->enforce.length ? "enforcing " : "observing",
	     buffer_text(&reply->enforce));
	if (reply->cpu_usage >= 0)
		draw(canvas, PLAIN, "  CPU %.0f%%", 100 * reply->cpu_usage);
	end_line(canvas);
	if (reply->taints.length) {
		draw(canvas, YELLOW, "taints: %s", reply->taints.data);
		end_line(canvas);
	}
}

static void draw_filesystem(struct top_canvas *canvas, const struct rank_fs *fs)
{
	double used = fs->inodes > 0 ? 1 - (double)fs->inodes_free / (double)fs->inodes : 0;
	double seconds = fs->hard_seconds > 0 ? fs->hard_seconds : fs->kubelet_seconds;
	bool calm = streq(fs->pressure, "none");
	enum top_style style = calm ? GREEN : streq(fs->pressure, "active") ? RED : YELLOW;
	size_t room = MAX(canvas->width, FS_FIGURES_WIDTH + 20) - FS_FIGURES_WIDTH - 10;
	char bar[BAR_WIDTH_MAX + 1] = "";

	for (size_t i = 0; i < MIN(room, BAR_WIDTH_MAX); i++)
		bar[i] = (double)i + 0.5 < used * (double)MIN(room, BAR_WIDTH_MAX) ? '|' : ' ';
	draw_cell(canvas, BOLD, fs->name, 8, CELL_LEFT);
	draw(canvas, PLAIN, "[");
	draw(canvas, style, "%s", bar);
	draw(canvas, PLAIN, "]");
	draw(canvas, style, " %5.1f%%", 100 * used);
	draw(canvas, PLAIN, "  %s free  %s/s", figure_count(fs->inodes_free).text,
	     figure_change(fs->rate).text);
	if (seconds > 0)
		draw(canvas, style, "  %s in %s", fs->hard_seconds > 0 ? "hard" : "kubelet",
		     figure_seconds(seconds).text);
	end_line(canvas);
	draw_paragraph(canvas, calm ? DIM : style, fs->summary);
}

static size_t figures_width(size_t view_width)
{
	size_t width = 0;

	for (enum top_column column = 0; column < COLUMNS; column++)
		width += columns[column].width;
	return view_width >= WIDE ? width : width - WORKLOAD_WIDTH;
}

/* In a narrow view the columns on the right give way. */
static void draw_column(struct top_canvas *canvas, enum top_column column, enum top_style style,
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

static void draw_row(struct top_canvas *canvas, const struct top_row *row)
{
	enum top_style style = streq(row->verdict, "evict") ? RED : row->would_go ? YELLOW : PLAIN;
	const struct rank_identity *id = &row->holder->id;
	double requested = row->holder->requested_cores;
	bool over_request = requested > 0 && row->cores > requested;
	AUTO(free_memory)
	char *climb = xasprintf("%s/%s", figure_change(row->climb.gain).text,
				figure_seconds(MAX(row->climb.seconds, 1)).text);

	draw_column(canvas, COLUMN_NAME, id->is_pod ? style : DIM, id->name);
	draw_column(canvas, COLUMN_WORKLOAD, style, row->workload ?: "");
	draw_column(canvas, COLUMN_INODES, style, figure_count(row->inodes).text);
	draw_column(canvas, COLUMN_RECLAIMABLE, style,
		    id->is_pod ? figure_count(row->reclaimable).text : "-");
	draw_column(canvas, COLUMN_CLIMB, style, row->climb.gain ? climb : "-");
	draw_column(canvas, COLUMN_RATE, style, figure_change(row->rate).text);
	draw_column(canvas, COLUMN_CPU, over_request ? YELLOW : style,
		    figure_cores(row->cores, row->cores >= 0).text);
	draw_column(canvas, COLUMN_REQUEST, style, figure_cores(requested, requested > 0).text);
	draw_column(canvas, COLUMN_VERDICT, style, row->verdict);
	end_line(canvas);
}

static void draw_table(struct top_canvas *canvas, const struct top_rows *rows,
		       struct top_view *view)
{
	size_t room = rows->count;

	for (enum top_column column = 0; column < COLUMNS; column++)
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

static void draw_keys(struct top_canvas *canvas, size_t row_count)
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
		longest = MAX(longest, cell_width(rows->items[i].holder->id.name));
		workloads |= rows->items[i].workload != NULL;
	}
	longest = MIN(longest, PIPED_NAME_MAX);
	if (!workloads && longest + figures_width(0) < WIDE)
		return longest + figures_width(0);
	return MAX(longest + figures_width(WIDE), WIDE);
}

struct top_frame top_frame_render(const struct rank_reply *reply, const struct rank_reply *previous,
				  struct top_view *view)
{
	struct top_rows rows = top_rows_build(reply, previous, view->sort, view->pods_only);
	struct top_canvas canvas = { .view = view, .width = view->width };
	const char *caveat = view->problem ?: reply->caveat;

	if (!view->height)
		canvas.width = MAX(canvas.width, width_for_whole_names(&rows));
	draw_title(&canvas, reply);
	if (caveat)
		draw_paragraph(&canvas, RED, caveat);
	for (size_t i = 0; i < reply->fs_count; i++)
		draw_filesystem(&canvas, &reply->filesystems[i]);
	end_line(&canvas);
	draw_table(&canvas, &rows, view);
	if (view->height)
		draw_keys(&canvas, rows.count);
	free(rows.items);
	return canvas.frame;
}

void top_frame_free(struct top_frame *frame)
{
	buffer_free(&frame->text);
	free(frame->spans);
}
