#include "cli/fleet_frame.h"

#include <math.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/amounts.h"
#include "cli/fleet_table.h"

#define PIPED_WIDTH	4096
#define PAGE_WIDTH_MIN	80 /* under it, lines that wrap are better than lines that are cut */
#define BARS_EXPLAINED	16
#define SILENT_PROBLEMS 4 /* beside the other panes of a window */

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

static const struct fleet_column containment_columns[COLUMNS_MAX] = {
	{ "HOLDER", CELL_NAME, 0 }, { "NODE", CELL_NAME, 0 },	  { "VERDICT", CELL_LEFT, 0 },
	{ "FOR", CELL_RIGHT, 0 },   { "REFUSED", CELL_RIGHT, 0 }, { "WHY NOT", CELL_LEFT, 0 },
};

static const struct fleet_column silent_columns[COLUMNS_MAX] = {
	{ "NODE", CELL_NAME, 0 },
	{ "WHY IT DID NOT ANSWER", CELL_NAME, 0 },
};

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
	AUTO(fleet_table_free) struct fleet_table table = { .columns = node_columns };
	struct arena *arena = &table.arena;

	for (size_t i = skip; i < ranking->node_count && table.count < rows; i++) {
		const struct fleet_node *node = &ranking->nodes[i];
		double percent = 100 * (double)node->room.free / (double)node->room.total;
		enum fleet_urgency shown =
			MAX(node->urgency, node->contains ? URGENCY_LIMIT : URGENCY_NONE);
		bool warns = shown || isfinite(node->seconds);

		fleet_table_add(&table, (struct fleet_row){
						{ node->name, words[shown],
						  arena_printf(arena, "%s %s", node->fs,
							       fs_resource_name(node->resource)),
						  arena_printf(arena, "%.1f%%", percent),
						  threshold_text(arena, node->seconds),
						  arena_printf(arena, "%s%s", node->cause,
							       node->caveat ? " (?)" : "") },
						node->urgency == URGENCY_ACTIVE ? RED
						: warns				? YELLOW
										: PLAIN });
	}
	fleet_table_draw(canvas, &table);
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
	AUTO(fleet_table_free) struct fleet_table table = { .columns = workload_columns };
	const struct fleet_workload *each = ranking->workloads;
	struct arena *arena = &table.arena;

	for (size_t i = 0; each && table.count < rows; each = each->hh.next, i++)
		if (i >= skip)
			fleet_table_add(
				&table,
				(struct fleet_row){
					{ each->key, arena_printf(arena, "%zu", each->blamed),
					  arena_printf(arena, "%zu", each->nodes),
					  arena_printf(arena, "%zu", each->pods),
					  figure_count(each->sums[FS_INODES].amount).text,
					  climb_text(arena, each, FS_INODES),
					  figure_bytes(each->sums[FS_BYTES].amount).text,
					  climb_text(arena, each, FS_BYTES), each->worst_node },
					each->blamed ? YELLOW : PLAIN });
	fleet_table_draw(canvas, &table);
}

static void draw_containments(struct top_canvas *canvas, const struct fleet_containments *list,
			      size_t skip, size_t rows)
{
	AUTO(fleet_table_free) struct fleet_table table = { .columns = containment_columns };

	for (size_t i = skip; i < list->count && table.count < rows; i++) {
		const struct fleet_containment *each = &list->items[i];
		const struct containment_view *view = &each->view;
		struct figure span = figure_seconds(view->seconds),
			      refused = figure_count(view->refused);

		fleet_table_add(&table, (struct fleet_row){ { each->holder, each->node, view->word,
							      view->timed ? span.text : "-",
							      view->refused ? refused.text : "-",
							      *view->bar ? view->bar : "-" },
							    view->of_limit ? YELLOW : RED });
	}
	fleet_table_draw(canvas, &table);
}

/* What the table's WHY NOT means, in the words of the first row that has each. */
static void draw_bars(struct top_canvas *canvas, const struct fleet_containments *list, size_t rows)
{
	AUTO(arena_free) struct arena arena = { 0 };
	struct strings said = { 0 };

	for (size_t i = 0; i < MIN(list->count, rows) && said.count < BARS_EXPLAINED; i++) {
		const struct fleet_containment *each = &list->items[i];
		size_t before = said.count;

		if (*each->view.bar)
			strings_add_once(&arena, &said, each->view.bar);
		if (said.count > before)
			draw_paragraph(canvas, PLAIN,
				       arena_printf(&arena, "%s, as on %s: %s", each->view.bar,
						    each->node, each->view.bar_explanation));
	}
}

static void draw_containment_counts(struct top_canvas *canvas,
				    const struct fleet_containments *list)
{
	size_t contained = 0, at_limit = 0;

	for (size_t i = 0; i < list->count; i++) {
		contained += list->items[i].view.active && !list->items[i].view.of_limit;
		at_limit += list->items[i].view.active && list->items[i].view.of_limit;
	}
	if (list->count) {
		draw(canvas, YELLOW, "Holders: %zu contained, %zu at limit, %zu not contained.",
		     contained, at_limit, list->count - contained - at_limit);
		end_line(canvas);
	}
	if (list->unable_nodes) {
		draw(canvas, YELLOW, "Nodes that cannot contain: %zu. rank --node says why.",
		     list->unable_nodes);
		end_line(canvas);
	}
}

static void draw_silent(struct top_canvas *canvas, const struct fleet_ranking *ranking, size_t skip,
			size_t rows)
{
	AUTO(fleet_table_free) struct fleet_table table = { .columns = silent_columns };

	for (size_t i = skip; i < ranking->unanswered.count && table.count < rows; i++)
		fleet_table_add(&table,
				(struct fleet_row){ { ranking->unanswered.nodes[i].node,
						      ranking->unanswered.nodes[i].problem },
						    PLAIN });
	fleet_table_draw(canvas, &table);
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
	draw_containment_counts(canvas, &ranking->containments);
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
	size_t longest = MAX(workloads, ranking->containments.count);

	draw_counts(canvas, ranking);
	if (ranking->node_count)
		draw_nodes(canvas, ranking, 0, rows ?: SIZE_MAX);
	if (ranking->containments.count) {
		draw_containments(canvas, &ranking->containments, 0, rows ?: SIZE_MAX);
		draw_bars(canvas, &ranking->containments, rows ?: SIZE_MAX);
	}
	if (workloads)
		draw_workloads(canvas, ranking, 0, rows ?: SIZE_MAX);
	if (rows && MAX(ranking->node_count, longest) > rows) {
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
	static const char *const names[] = { "(a)ll", "(n)odes", "(w)orkloads", "(c)ontained",
					     "(u)nanswered" };

	while (canvas->y + 1 < canvas->height)
		end_line(canvas);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		draw(canvas, i == pane ? BOLD : DIM, "%s%s ", names[i], i == pane ? "*" : "");
	draw(canvas, DIM, "j/k scroll (r)efresh (q)uit");
	end_line(canvas);
}

static void draw_window(struct top_canvas *canvas, const struct fleet_ranking *ranking,
			struct fleet_view *view)
{
	const size_t table_lines = 2; /* a gap and the titles */
	const size_t counts[] = { [PANE_NODES] = ranking->node_count,
				  [PANE_WORKLOADS] = HASH_COUNT(ranking->workloads),
				  [PANE_CONTAINMENTS] = ranking->containments.count,
				  [PANE_SILENT] = ranking->unanswered.count };
	size_t rows, nodes;

	draw_head(canvas, ranking, view);
	rows = excess(canvas->height, canvas->y + table_lines + 1);
	view->scroll = MIN(view->scroll, excess(counts[view->pane], rows));
	if (view->pane == PANE_ALL) {
		size_t contained =
			MIN(counts[PANE_CONTAINMENTS], excess(rows, 2 * table_lines) / 3);

		rows = excess(rows, table_lines + (contained ? table_lines + contained : 0));
		nodes = MIN(counts[PANE_NODES], rows - MIN(rows / 2, counts[PANE_WORKLOADS]));
		draw_nodes(canvas, ranking, 0, nodes);
		if (contained)
			draw_containments(canvas, &ranking->containments, 0, contained);
		draw_workloads(canvas, ranking, 0, rows - nodes);
	} else if (view->pane == PANE_NODES) {
		draw_nodes(canvas, ranking, view->scroll, rows);
	} else if (view->pane == PANE_WORKLOADS) {
		draw_workloads(canvas, ranking, view->scroll, rows);
	} else if (view->pane == PANE_CONTAINMENTS) {
		draw_containments(canvas, &ranking->containments, view->scroll, rows);
		draw_bars(canvas, &ranking->containments, SIZE_MAX);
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
