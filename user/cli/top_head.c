#include "cli/top_head.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "cli/amounts.h"

#define LABEL_WIDTH	15 /* "imagefs inodes" */
#define FIGURES_WIDTH	50
#define TABLE_LINES_MIN 6 /* a gap, the titles, three rows and the keys */
#define CONTAINED_NAMED 3
#define BAR_WIDTH_MIN	10
#define BAR_WIDTH_MAX	50

static void draw_title(struct top_canvas *canvas, const struct rank_reply *reply)
{
	draw(canvas, BOLD, "nodetally  %s", *reply->node ? reply->node : "standalone");
	draw(canvas, PLAIN, "  %s%s", reply->enforce.length ? "enforcing " : "observing",
	     buffer_text(&reply->enforce));
	if (*reply->contain_problem)
		draw(canvas, RED, " (cannot contain)");
	if (reply->cpu_usage >= 0)
		draw(canvas, PLAIN, "  CPU %.0f%%", 100 * reply->cpu_usage);
	end_line(canvas);
	if (reply->taints.length) {
		draw(canvas, YELLOW, "taints: %s", reply->taints.data);
		end_line(canvas);
	}
}

static enum top_style style_of(const struct rank_gauge *gauge)
{
	if (gauge->routine || streq(gauge->pressure, "none"))
		return GREEN;
	return streq(gauge->pressure, "active") ? RED : YELLOW;
}

/* The bar and every figure are of what is free, as the thresholds and the summaries are. */
static void draw_gauge(struct top_canvas *canvas, const struct rank_gauge *gauge)
{
	const struct room *room = &gauge->room;
	double left = room->total > 0 ? (double)room->free / (double)room->total : 0;
	double seconds = gauge->hard_seconds > 0 ? gauge->hard_seconds : gauge->kubelet_seconds;
	size_t taken = LABEL_WIDTH + strlen("[]") + FIGURES_WIDTH;
	size_t width = MIN(MAX(canvas->width, taken + BAR_WIDTH_MIN) - taken, BAR_WIDTH_MAX);
	AUTO(free_memory)
	char *label = xasprintf("%s %s", gauge->name, fs_resource_name(gauge->resource));
	enum top_style style = style_of(gauge);
	char bar[BAR_WIDTH_MAX + 1] = "";

	for (size_t i = 0; i < width; i++)
		bar[i] = (double)i + 0.5 < left * (double)width ? '|' : ' ';
	draw_cell(canvas, BOLD, label, LABEL_WIDTH, CELL_LEFT);
	draw(canvas, PLAIN, "[");
	draw(canvas, style, "%s", bar);
	draw(canvas, PLAIN, "]");
	draw(canvas, style, " %5.1f%% free", 100 * left);
	draw(canvas, PLAIN, "  %s  %s/s", amount_figure(gauge->resource, (int64_t)room->free).text,
	     amount_change(gauge->resource, -gauge->rate).text);
	if (seconds > 0)
		draw(canvas, style, "  %s in %s", gauge->hard_seconds > 0 ? "hard" : "kubelet",
		     figure_seconds(seconds).text);
	end_line(canvas);
}

static void draw_containment(struct top_canvas *canvas, const struct rank_holder *holder)
{
	const struct containment_view *view = &holder->containment;
	enum top_style style = view->of_limit ? YELLOW : RED;
	AUTO(buffer_free) struct buffer figures = { 0 };
	size_t room;

	containment_put_figures(view, &figures);
	room = MAX(excess(canvas->width, LABEL_WIDTH + strlen(", ") + figures.length), LABEL_WIDTH);
	draw_cell(canvas, style, view->word, LABEL_WIDTH, CELL_LEFT);
	draw_cell(canvas, PLAIN, holder->id.name, MIN(cell_width(holder->id.name), room),
		  CELL_HOLDER);
	if (figures.length)
		draw(canvas, PLAIN, ", %s", figures.data);
	end_line(canvas);
}

/* The gravest few, whatever the table is sorted by, and why the first that is not contained isn't.
 */
static void draw_containments(struct top_canvas *canvas, const struct rank_reply *reply)
{
	size_t most = canvas->height ? CONTAINED_NAMED : SIZE_MAX, count = 0;
	const char *bar = "";

	for (size_t g = 0; g < reply->gauge_count; g++) {
		for (size_t i = 0; i < reply->gauges[g].contained_count; i++) {
			const struct rank_holder *holder = reply->gauges[g].contained[i];

			if (count++ >= most)
				continue;
			draw_containment(canvas, holder);
			if (!*bar && *(bar = holder->containment.bar))
				draw_paragraph(canvas, YELLOW, holder->containment.bar_explanation);
		}
	}
	if (count > most) {
		draw_cell(canvas, PLAIN, "", LABEL_WIDTH, CELL_LEFT);
		draw(canvas, PLAIN, "and %zu more", count - most);
		end_line(canvas);
	}
}

static void draw_images(struct top_canvas *canvas, const struct rank_reply *reply)
{
	int64_t in_use[FS_RESOURCES] = { 0 }, unused[FS_RESOURCES] = { 0 };
	bool complete = true;

	for (size_t i = 0; i < reply->gauge_count; i++) {
		const struct rank_gauge *gauge = &reply->gauges[i];

		in_use[gauge->resource] += gauge->images.in_use;
		unused[gauge->resource] += gauge->images.unused;
		complete &= gauge->images.complete || !gauge->counted;
	}
	if (!in_use[FS_INODES] && !unused[FS_INODES])
		return;
	draw_cell(canvas, BOLD, complete ? "images" : "images so far", LABEL_WIDTH, CELL_LEFT);
	draw(canvas, PLAIN, "inodes: %s in use, %s unused", figure_count(in_use[FS_INODES]).text,
	     figure_count(unused[FS_INODES]).text);
	if (in_use[FS_BYTES] || unused[FS_BYTES])
		draw(canvas, PLAIN, "; %s in use, %s unused", figure_bytes(in_use[FS_BYTES]).text,
		     figure_bytes(unused[FS_BYTES]).text);
	end_line(canvas);
}

static void draw_run(struct top_canvas *canvas, const struct rank_reply *reply)
{
	AUTO(free_memory) char *words = run_describe(reply->run);

	if (!*words)
		return;
	draw_cell(canvas, BOLD, "/run", LABEL_WIDTH, CELL_LEFT);
	draw(canvas, run_is_short(reply->run) ? RED : PLAIN, "%s", words);
	end_line(canvas);
}

/* Of the holders that grow in a known place, the one that climbs most for its gauge. */
static const struct rank_holder *find_writer(const struct rank_reply *reply)
{
	const struct rank_holder *found = NULL;
	double most = 0;

	for (size_t g = 0; g < reply->gauge_count; g++) {
		for (size_t i = 0; i < reply->gauges[g].holder_count; i++) {
			const struct rank_holder *holder = &reply->gauges[g].holders[i];
			double share = (double)holder->own_climb.gain /
				       (double)MAX(reply->gauges[g].room.total, 1);

			if (holder->growing_in && share > most) {
				found = holder;
				most = share;
			}
		}
	}
	return found;
}

/* The directory is what is looked for, so its holder takes a second line rather than cut it. */
static void draw_spot(struct top_canvas *canvas, const struct rank_reply *reply)
{
	const struct rank_holder *writer = find_writer(reply);
	size_t room = excess(canvas->width, LABEL_WIDTH + strlen(","));

	if (!writer)
		return;
	draw_cell(canvas, BOLD, "growing in", LABEL_WIDTH, CELL_LEFT);
	draw_cell(canvas, PLAIN, writer->growing_in, MIN(cell_width(writer->growing_in), room),
		  CELL_NAME);
	draw(canvas, PLAIN, ",");
	if (canvas->x + strlen(" of ") + cell_width(writer->id.name) > canvas->width) {
		end_line(canvas);
		draw_cell(canvas, PLAIN, "", LABEL_WIDTH - 1, CELL_LEFT);
	}
	draw(canvas, PLAIN, " of ");
	draw_cell(canvas, PLAIN, writer->id.name, cell_width(writer->id.name), CELL_HOLDER);
	end_line(canvas);
}

/* The worst first. Each after the first is shown only while half of the room is left. */
static void draw_summaries(struct top_canvas *canvas, const struct rank_reply *reply)
{
	static const enum top_style by_gravity[] = { RED, YELLOW, GREEN };
	bool first = true;

	for (size_t i = 0; i < ARRAY_SIZE(by_gravity) * reply->gauge_count; i++) {
		const struct rank_gauge *gauge = &reply->gauges[i % reply->gauge_count];
		enum top_style style = by_gravity[i / reply->gauge_count];

		if (!gauge->eventful || style_of(gauge) != style)
			continue;
		if (first || !canvas->height || canvas->y <= canvas->height / 2)
			draw_paragraph(canvas, style == GREEN ? DIM : style, gauge->summary);
		first = false;
	}
}

void top_head_draw(struct top_canvas *canvas, const struct rank_reply *reply, const char *caveat)
{
	size_t height = canvas->height;

	if (height)
		canvas->height = MAX(height, TABLE_LINES_MIN + 1) - TABLE_LINES_MIN;
	draw_title(canvas, reply);
	if (caveat)
		draw_paragraph(canvas, RED, caveat);
	for (size_t i = 0; i < reply->gauge_count; i++)
		draw_gauge(canvas, &reply->gauges[i]);
	draw_containments(canvas, reply);
	draw_images(canvas, reply);
	draw_run(canvas, reply);
	draw_spot(canvas, reply);
	draw_summaries(canvas, reply);
	canvas->height = height;
	end_line(canvas);
}
