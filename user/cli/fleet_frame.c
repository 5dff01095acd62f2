#include "cli/fleet_frame.h"

#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/amounts.h"

#define PIPED_WIDTH	4096
#define PAGE_WIDTH_MIN	80 /* under it, lines that wrap are better than lines that are cut */
#define COLUMNS_MAX	9
#define GAP		2
#define SQUEEZED_WIDTH	16
#define SILENT_PROBLEMS 4 /* beside the other panes of a window */

struct fleet_column {
	const char *title;
	enum cell_fit fit; /* CELL_NAME may be squeezed */
	unsigned needs;	   /* it is left out of a narrower window */
};

struct fleet_row {
	const char *cells[COLUMNS_MAX];
	enum top_style style;
};

struct fleet_table {
	const struct fleet_column *columns;
	struct arena arena;
	struct fleet_row *rows;
	size_t count;
};

static const struct fleet_column node_columns[COLUMNS_MAX] = {
	{ "NODE", CELL_NAME, 0 },	   { "PRESSURE", CELL_LEFT, 0 },
	{ "SHORTEST OF", CELL_LEFT, 100 }, { "FREE", CELL_RIGHT, 0 },
	{ "THRESHOLD", CELL_RIGHT, 0 },	   { "CAUSE", CELL_NAME, 0 },
};

static const struct fleet_column workload_columns[COLUMNS_MAX] = {
	{ "WORKLOAD", CELL_NAME, 0 },	  { "CAUSE ON", CELL_RIGHT, 0 },
	{ "NODES", CELL_RIGHT, 90 },	  { "PODS", CELL_RIGHT, 100 },
	{ "INODES", CELL_RIGHT, 0 },	  { "CLIMB", CELL_LEFT, 0 },
	{ "BYTES", CELL_RIGHT, 0 },	  { "CLIMB", CELL_LEFT, 0 },
	{ "WORST NODE", CELL_NAME, 110 },
};

static const struct fleet_column silent_columns[COLUMNS_MAX] = {
	{ "NODE", CELL_NAME, 0 },
	{ "WHY IT DID NOT ANSWER", CELL_NAME, 0 },
};

static void table_free(struct fleet_table *table)
{
	arena_free(&table->arena);
}

static void add_row(struct fleet_table *table, struct fleet_row row)
{
	for (size_t i = 0; i < COLUMNS_MAX; i++)
		row.cells[i] = arena_strdup(&table->arena, row.cells[i]);
	*ARENA_APPEND(&table->arena, table->rows, table->count) = row;
}

/* Takes from the widest name until the table fits. A width of 0 is a column that is left out. */
static void fit_widths(const struct fleet_table *table, size_t room, size_t widths[COLUMNS_MAX])
{
	size_t total = 0;

	for (size_t c = 0; c < COLUMNS_MAX && table->columns[c].title; c++) {
		if (room < table->columns[c].needs)
			continue;
		widths[c] = strlen(table->columns[c].title);
		for (size_t i = 0; i < table->count; i++)
			widths[c] = MAX(widths[c], cell_width(table->rows[i].cells[c]));
		widths[c] = MIN(widths[c], room);
		total += widths[c] + (c ? GAP : 0);
	}
	for (; total > room; total--) {
		size_t widest = 0;

		for (size_t c = 0; c < COLUMNS_MAX; c++)
			if (table->columns[c].fit == CELL_NAME && widths[c] > widths[widest])
				widest = c;
		if (widths[widest] <= SQUEEZED_WIDTH)
			break;
		widths[widest]--;
	}
}

static void draw_table(struct top_canvas *canvas, const struct fleet_table *table)
{
	size_t widths[COLUMNS_MAX] = { 0 };

	fit_widths(table, canvas->width, widths);
	end_line(canvas);
	for (size_t line = 0; line <= table->count; line++) {
		const struct fleet_row *row = line ? &table->rows[line - 1] : NULL;
		enum top_style style = row ? row->style : INVERSE;

		for (size_t c = 0; c < COLUMNS_MAX; c++) {
			const struct fleet_column *column = &table->columns[c];

			if (!widths[c])
				continue;
			draw_cell(canvas, style, "", c ? GAP : 0, CELL_LEFT);
			draw_cell(canvas, style, row ? row->cells[c] : column->title, widths[c],
				  column->fit);
		}
		end_line(canvas);
	}
}

static const char *threshold_text(struct arena *arena, double seconds)
{
	if (!isfinite(seconds))
		return "-";
	return seconds > 0 ? arena_printf(arena, "in %s", figure_seconds(seconds).text) : "crossed";
}

static void draw_nodes(struct top_canvas *canvas, const struct fleet_ranking *ranking, size_t skip,
		       size_t rows)
{
	static const char *const words[] = { "none", "limit", "easing", "grace", "active" };
	AUTO(table_free) struct fleet_table table = { .columns = node_columns };
	struct arena *arena = &table.arena;

	for (size_t i = skip; i < ranking->node_count && table.count < rows; i++) {
		const struct fleet_node *node = &ranking->nodes[i];
		double percent = 100 * (double)node->room.free / (double)node->room.total;
		bool warns = node->urgency || isfinite(node->seconds);

		add_row(&table,
			(struct fleet_row){ { node->name, words[node->urgency],
					      arena_printf(arena, "%s %s", node->fs,
							   fs_resource_name(node->resource)),
					      arena_printf(arena, "%.1f%%", percent),
					      threshold_text(arena, node->seconds),
					      arena_printf(arena, "%s%s", node->cause,
							   node->caveat ? " (?)" : "") },
					    node->urgency == URGENCY_ACTIVE ? RED
					    : warns			    ? YELLOW
									    : PLAIN });
	}
	draw_table(canvas, &table);
}

static const char *climb_text(struct arena *arena, const struct fleet_workload *workload,
			      enum fs_resource resource)
{
	const struct fleet_sum *sum = &workload->sums[resource];

	if (!sum->climb)
		return "-";
	return arena_printf(arena, "%s in %s", amount_change(resource, sum->climb).text,
			    figure_seconds(sum->seconds).text);
}

static void draw_workloads(struct top_canvas *canvas, const struct fleet_ranking *ranking,
			   size_t skip, size_t rows)
{
	AUTO(table_free) struct fleet_table table = { .columns = workload_columns };
	const struct fleet_workload *each = ranking->workloads;
	struct arena *arena = &table.arena;

	for (size_t i = 0; each && table.count < rows; each = each->hh.next, i++)
		if (i >= skip)
			add_row(&table,
				(struct fleet_row){
					{ each->key, arena_printf(arena, "%zu", each->blamed),
					  arena_printf(arena, "%zu", each->nodes),
					  arena_printf(arena, "%zu", each->pods),
					  figure_count(each->sums[FS_INODES].amount).text,
					  climb_text(arena, each, FS_INODES),
					  figure_bytes(each->sums[FS_BYTES].amount).text,
					  climb_text(arena, each, FS_BYTES), each->worst_node },
					each->blamed ? YELLOW : PLAIN });
	draw_table(canvas, &table);
}

static void draw_silent(struct top_canvas *canvas, const struct fleet_ranking *ranking, size_t skip,
			size_t rows)
{
	AUTO(table_free) struct fleet_table table = { .columns = silent_columns };

	for (size_t i = skip; i < ranking->unanswered.count && table.count < rows; i++)
		add_row(&table, (struct fleet_row){ { ranking->unanswered.nodes[i].node,
						      ranking->unanswered.nodes[i].problem },
						    PLAIN });
	draw_table(canvas, &table);
}

static void draw_problems(struct top_canvas *canvas, const struct fleet_ranking *ranking)
{
	AUTO(arena_free) struct arena arena = { 0 };
	struct strings lines =
		unanswered_sentences(&ranking->unanswered, SILENT_PROBLEMS, 1, &arena);

	for (size_t i = 0; i < lines.count; i++) {
		draw(canvas, YELLOW, "%s", lines.items[i]);
		end_line(canvas);
	}
}

static void draw_counts(struct top_canvas *canvas, const struct fleet_ranking *ranking)
{
	size_t pressed = 0, in_sight = 0, unsure = 0;

	for (size_t i = 0; i < ranking->node_count; i++) {
		const struct fleet_node *node = &ranking->nodes[i];

		pressed += node->urgency >= URGENCY_GRACE;
		in_sight += node->urgency < URGENCY_GRACE && isfinite(node->seconds);
		unsure += node->caveat != NULL;
	}
	draw(canvas, ranking->unanswered.count ? YELLOW : PLAIN, "%zu of %zu nodes answered",
	     ranking->node_count, ranking->node_count + ranking->unanswered.count);
	draw(canvas, PLAIN, ": ");
	draw(canvas, pressed ? RED : PLAIN, "%zu under pressure", pressed);
	draw(canvas, PLAIN, ", %zu more with a threshold in sight.", in_sight);
	end_line(canvas);
	if (unsure) {
		draw(canvas, PLAIN,
		     "(?) marks figures that may be off; --node says why. Nodes with it: %zu.",
		     unsure);
		end_line(canvas);
	}
}

static void draw_page(struct top_canvas *canvas, const struct fleet_ranking *ranking, size_t rows)
{
	size_t workloads = HASH_COUNT(ranking->workloads);

	draw_counts(canvas, ranking);
	if (ranking->node_count)
		draw_nodes(canvas, ranking, 0, rows ?: SIZE_MAX);
	if (workloads)
		draw_workloads(canvas, ranking, 0, rows ?: SIZE_MAX);
	if (rows && MAX(ranking->node_count, workloads) > rows) {
		end_line(canvas);
		draw(canvas, PLAIN, "These are the worst; rank --rows=0 lists all.");
		end_line(canvas);
	}
	if (ranking->unanswered.count)
		end_line(canvas);
	unanswered_render(&ranking->unanswered, rows ? UNANSWERED_LISTED : SIZE_MAX,
			  canvas->width == PIPED_WIDTH ? 0 : canvas->width, &canvas->frame.text);
}

static void draw_head(struct top_canvas *canvas, const struct fleet_ranking *ranking,
		      const struct fleet_view *view)
{
	draw(canvas, BOLD, "nodetally  cluster");
	draw(canvas, PLAIN, "  %s", view->status ?: "");
	end_line(canvas);
	if (view->problem)
		draw_paragraph(canvas, RED, view->problem);
	for (size_t i = 0; view->notes && i < view->notes->count; i++)
		draw_paragraph(canvas, YELLOW, view->notes->items[i]);
	draw_counts(canvas, ranking);
	if (view->pane == PANE_ALL)
		draw_problems(canvas, ranking);
}

static void draw_keys(struct top_canvas *canvas, enum fleet_pane pane)
{
	static const char *const names[] = { "(a)ll", "(n)odes", "(w)orkloads", "(u)nanswered" };

	while (canvas->y + 1 < canvas->height)
		end_line(canvas);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		draw(canvas, i == pane ? BOLD : DIM, "%s%s ", names[i], i == pane ? "*" : "");
	draw(canvas, DIM, " j/k scroll  (r)efresh (q)uit");
	end_line(canvas);
}

static void draw_window(struct top_canvas *canvas, const struct fleet_ranking *ranking,
			struct fleet_view *view)
{
	const size_t table_lines = 2; /* a gap and the titles */
	const size_t counts[] = { [PANE_NODES] = ranking->node_count,
				  [PANE_WORKLOADS] = HASH_COUNT(ranking->workloads),
				  [PANE_SILENT] = ranking->unanswered.count };
	size_t rows, nodes;

	draw_head(canvas, ranking, view);
	rows = excess(canvas->height, canvas->y + table_lines + 1);
	view->scroll = MIN(view->scroll, excess(counts[view->pane], rows));
	if (view->pane == PANE_ALL) {
		rows = excess(rows, table_lines);
		nodes = MIN(counts[PANE_NODES], rows - MIN(rows / 2, counts[PANE_WORKLOADS]));
		draw_nodes(canvas, ranking, 0, nodes);
		draw_workloads(canvas, ranking, 0, rows - nodes);
	} else if (view->pane == PANE_NODES) {
		draw_nodes(canvas, ranking, view->scroll, rows);
	} else if (view->pane == PANE_WORKLOADS) {
		draw_workloads(canvas, ranking, view->scroll, rows);
	} else {
		draw_silent(canvas, ranking, view->scroll, rows);
	}
	draw_keys(canvas, view->pane);
}

struct top_frame fleet_frame_render(const struct fleet_ranking *ranking, struct fleet_view *view)
{
	struct top_canvas canvas = { .width = view->height || view->width >= PAGE_WIDTH_MIN
						      ? view->width
						      : PIPED_WIDTH,
				     .height = view->height };

	if (view->height)
		draw_window(&canvas, ranking, view);
	else
		draw_page(&canvas, ranking, view->rows);
	return canvas.frame;
}
