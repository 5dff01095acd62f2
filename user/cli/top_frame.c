#include "cli/top_frame.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/amounts.h"
#include "cli/top_head.h"

#define NAME_WIDTH_MIN	  16
#define NAME_WIDTH_WANTED 22 /* no further column is shown at the cost of this */
#define VERDICT_WIDTH	  11
#define PIPED_NAME_MAX	  120

enum top_field {
	FIELD_NAME,
	FIELD_WORKLOAD,
	FIELD_HELD,
	FIELD_RECLAIMABLE,
	FIELD_CLIMB,
	FIELD_RATE,
	FIELD_CPU,
	FIELD_REQUEST,
	FIELD_WAIT,
	FIELD_THROTTLED,
	FIELD_VERDICT,
};

/* A wider window has the columns of more tiers. */
enum top_tier {
	TIER_ALWAYS,
	TIER_OTHER_RATE,
	TIER_RECLAIMABLE,
	TIER_WAITS,
	TIER_WORKLOAD,
	TIER_OTHER_CLIMB,
	TIER_OTHER_RECLAIMABLE,
};

static const struct top_column {
	const char *title;
	enum top_field field;
	enum fs_resource resource; /* FS_RESOURCES for neither */
	size_t width;		   /* with the gap before it */
	int sort;
	enum top_tier tier, tier_unless_chosen;
} columns[] = {
	{ "POD OR CGROUP", FIELD_NAME, FS_RESOURCES, 0, SORT_NAME, .tier = TIER_ALWAYS },
	{ "WORKLOAD", FIELD_WORKLOAD, FS_RESOURCES, 22, -1, .tier = TIER_WORKLOAD },
	{ "INODES", FIELD_HELD, FS_INODES, 7, SORT_INODES, TIER_ALWAYS, TIER_ALWAYS },
	{ "RECLAIM", FIELD_RECLAIMABLE, FS_INODES, 8, -1, TIER_RECLAIMABLE,
	  TIER_OTHER_RECLAIMABLE },
	{ "CLIMB", FIELD_CLIMB, FS_INODES, 12, SORT_GROWTH, TIER_ALWAYS, TIER_OTHER_CLIMB },
	{ "RATE", FIELD_RATE, FS_INODES, 7, SORT_RATE, TIER_ALWAYS, TIER_OTHER_RATE },
	{ "BYTES", FIELD_HELD, FS_BYTES, 8, SORT_BYTES, TIER_ALWAYS, TIER_ALWAYS },
	{ "RECLAIM", FIELD_RECLAIMABLE, FS_BYTES, 8, -1, TIER_RECLAIMABLE, TIER_OTHER_RECLAIMABLE },
	{ "CLIMB", FIELD_CLIMB, FS_BYTES, 14, SORT_GROWTH, TIER_ALWAYS, TIER_OTHER_CLIMB },
	{ "RATE", FIELD_RATE, FS_BYTES, 9, SORT_RATE, TIER_ALWAYS, TIER_OTHER_RATE },
	{ "CPU", FIELD_CPU, FS_RESOURCES, 6, SORT_CPU, .tier = TIER_ALWAYS },
	{ "REQ", FIELD_REQUEST, FS_RESOURCES, 6, -1, .tier = TIER_ALWAYS },
	{ "WAIT", FIELD_WAIT, FS_RESOURCES, 6, SORT_WAIT, .tier = TIER_WAITS },
	{ "THROT", FIELD_THROTTLED, FS_RESOURCES, 6, -1, .tier = TIER_WAITS },
	{ "VERDICT", FIELD_VERDICT, FS_RESOURCES, VERDICT_WIDTH, -1, .tier = TIER_ALWAYS },
};

#define FOR_EACH_COLUMN(each)                                                                      \
	for (const struct top_column *(each) = columns; (each) < columns + ARRAY_SIZE(columns);    \
	     (each)++)

/* Which columns are shown. */
struct top_layout {
	struct top_order order;
	bool has_bytes;
	bool has_workloads;
	enum top_tier tier;
	size_t verdict_extra; /* what that column is widened by, for "would contain" */
};

static bool is_chosen(const struct top_layout *layout, const struct top_column *column)
{
	return column->resource == FS_RESOURCES || column->resource == layout->order.resource;
}

/* In an order by CPU or by wait, the waits change places with the climbs and rates. */
static enum top_tier tier_of(const struct top_layout *layout, const struct top_column *column)
{
	bool by_cpu = layout->order.sort == SORT_CPU || layout->order.sort == SORT_WAIT;
	enum top_tier tier = is_chosen(layout, column) ? column->tier : column->tier_unless_chosen;

	if (by_cpu && (column->field == FIELD_CLIMB || column->field == FIELD_RATE))
		return MAX(tier, TIER_WAITS);
	return by_cpu && tier == TIER_WAITS ? TIER_ALWAYS : tier;
}

static bool is_shown(const struct top_layout *layout, const struct top_column *column)
{
	if ((column->resource == FS_BYTES && !layout->has_bytes) ||
	    (column->field == FIELD_WORKLOAD && !layout->has_workloads))
		return false;
	return tier_of(layout, column) <= layout->tier;
}

static size_t column_width(const struct top_layout *layout, const struct top_column *column)
{
	return column->width + (column->field == FIELD_VERDICT ? layout->verdict_extra : 0);
}

static size_t figures_width(const struct top_layout *layout)
{
	size_t width = 0;

	FOR_EACH_COLUMN(column)
		width += is_shown(layout, column) ? column_width(layout, column) : 0;
	return width;
}

/* In a narrow view the columns on the right give way. */
static void draw_column(struct top_canvas *canvas, const struct top_layout *layout,
			const struct top_column *column, enum top_style style, const char *text)
{
	if (!is_shown(layout, column))
		return;
	if (column->field == FIELD_NAME) {
		size_t figures = figures_width(layout);

		draw_cell(canvas, style, text,
			  MAX(canvas->width, figures + NAME_WIDTH_MIN) - figures, CELL_HOLDER);
	} else if (canvas->x + column->width > canvas->width) {
		canvas->x = canvas->width;
	} else if (column->field == FIELD_VERDICT || column->field == FIELD_WORKLOAD) {
		draw(canvas, style, " ");
		draw_cell(canvas, style, text, column_width(layout, column) - 1, CELL_LEFT);
	} else {
		draw_cell(canvas, style, text, column->width, CELL_RIGHT);
	}
}

static char *cores_text(double cores, bool known)
{
	return known ? xasprintf(cores < 99.995 ? "%.2f" : "%.0f", cores) : xstrdup("-");
}

static char *climb_text(enum fs_resource resource, struct rank_climb climb)
{
	if (!climb.gain)
		return xstrdup("-");
	return xasprintf("%s/%s", amount_change(resource, climb.gain).text,
			 figure_seconds(MAX(climb.seconds, 1)).text);
}

static char *field_text(const struct top_row *row, const struct top_column *column)
{
	enum fs_resource resource = column->resource;

	switch (column->field) {
	case FIELD_NAME:
		return xstrdup(row->holder->id.name);
	case FIELD_WORKLOAD:
		return xstrdup(row->workload ?: "");
	case FIELD_HELD:
		return xstrdup(amount_figure(resource, row->of[resource].held).text);
	case FIELD_RECLAIMABLE:
		if (!row->holder->id.is_pod)
			return xstrdup("-");
		return xstrdup(amount_figure(resource, row->of[resource].reclaimable).text);
	case FIELD_CLIMB:
		return climb_text(resource, row->of[resource].climb);
	case FIELD_RATE:
		return xstrdup(amount_change(resource, row->of[resource].rate).text);
	case FIELD_CPU:
		return cores_text(row->cores, row->cores >= 0);
	case FIELD_REQUEST:
		return cores_text(row->holder->requested_cores, row->holder->requested_cores > 0);
	case FIELD_WAIT:
		return cores_text(row->waiting, row->has_waits);
	case FIELD_THROTTLED:
		return cores_text(row->throttled, row->has_waits);
	default:
		return xstrdup(top_row_verdict(row));
	}
}

static enum top_style field_style(const struct top_row *row, enum top_field field)
{
	double requested = row->holder->requested_cores;

	if (field != FIELD_CPU && row->containment.timed && !row->evicted)
		return row->containment.of_limit ? YELLOW : RED;
	if (field == FIELD_NAME && !row->holder->id.is_pod)
		return DIM;
	if (field == FIELD_CPU && requested > 0 && row->cores > requested)
		return YELLOW;
	return streq(row->verdict, "evict") ? RED : row->would_go ? YELLOW : PLAIN;
}

static void draw_row(struct top_canvas *canvas, const struct top_layout *layout,
		     const struct top_row *row)
{
	FOR_EACH_COLUMN(column) {
		AUTO(free_memory) char *text = field_text(row, column);

		draw_column(canvas, layout, column, field_style(row, column->field), text);
	}
	end_line(canvas);
}

static void draw_table(struct top_canvas *canvas, const struct top_layout *layout,
		       const struct top_rows *rows, size_t *scroll)
{
	size_t room = rows->count;

	FOR_EACH_COLUMN(column) {
		bool sorted = column->sort == (int)layout->order.sort && is_chosen(layout, column);

		draw_column(canvas, layout, column, sorted ? SORTED : INVERSE, column->title);
	}
	end_line(canvas);

	if (canvas->height)
		room = canvas->height - MIN(canvas->y + 1, canvas->height);
	*scroll = MIN(*scroll, rows->count - MIN(room, rows->count));
	for (size_t i = *scroll; i < *scroll + room; i++) {
		if (i < rows->count)
			draw_row(canvas, layout, &rows->items[i]);
		else
			end_line(canvas);
	}
}

static void draw_keys(struct top_canvas *canvas, struct top_order order, size_t row_count)
{
	static const char *const names[] = { "inodes", "bytes", "growth", "rate",
					     "cpu",    "wait",	"name" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		bool chosen = i == order.sort;

		draw(canvas, chosen ? BOLD : DIM, "(%c)%s%s ", names[i][0], names[i] + 1,
		     chosen ? "*" : "");
	}
	draw(canvas, DIM, "(p)ods%s (q)uit %zu rows", order.pods_only ? "*" : "", row_count);
	end_line(canvas);
}

static bool counts_bytes(const struct rank_reply *reply)
{
	for (size_t i = 0; i < reply->gauge_count; i++)
		if (reply->gauges[i].resource == FS_BYTES && reply->gauges[i].counted)
			return true;
	return false;
}

/* A window has the columns that fit. A pipe has all, and is widened for them and whole names. */
static void fit_columns(struct top_canvas *canvas, struct top_layout *layout,
			const struct top_rows *rows)
{
	size_t longest = NAME_WIDTH_MIN;

	for (size_t i = 0; i < rows->count; i++)
		if (rows->items[i].containment.timed)
			layout->verdict_extra = MAX(
				layout->verdict_extra,
				excess(1 + strlen(rows->items[i].containment.word), VERDICT_WIDTH));
	layout->tier = TIER_OTHER_RECLAIMABLE;
	layout->has_workloads = canvas->height; /* so that a window's columns stay where they are */
	if (canvas->height) {
		while (layout->tier && figures_width(layout) + NAME_WIDTH_WANTED > canvas->width)
			layout->tier--;
		return;
	}
	for (size_t i = 0; i < rows->count; i++) {
		longest = MAX(longest, cell_width(rows->items[i].holder->id.name));
		layout->has_workloads |= rows->items[i].workload != NULL;
	}
	canvas->width = MAX(canvas->width, MIN(longest, PIPED_NAME_MAX) + figures_width(layout));
}

struct top_frame top_frame_render(const struct rank_reply *reply, const struct rank_reply *previous,
				  struct top_view *view)
{
	struct top_layout layout = { view->order, .has_bytes = counts_bytes(reply) };
	struct top_canvas canvas = { .width = view->width, .height = view->height };
	struct top_rows rows;

	if (!layout.has_bytes)
		layout.order.resource = FS_INODES;
	rows = top_rows_build(reply, previous, layout.order);
	fit_columns(&canvas, &layout, &rows);
	top_head_draw(&canvas, reply, view->problem ?: reply->caveat);
	draw_table(&canvas, &layout, &rows, &view->scroll);
	if (view->height)
		draw_keys(&canvas, view->order, rows.count);
	free(rows.items);
	return canvas.frame;
}

void top_frame_free(struct top_frame *frame)
{
	buffer_free(&frame->text);
	free(frame->spans);
}
