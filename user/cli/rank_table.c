#include "cli/rank_table.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/amounts.h"
#include "cli/cells.h"

#define NAME_WIDTH_MAX	 64
#define CONTAINED_NAMED	 5
#define REFUSED_LATELY_S 300
#define IMAGES_IN_USE	 "(images in use)"

/* The holders of one gauge. */
struct holder_table {
	struct buffer *out;
	enum fs_resource resource;
	size_t name_width;
	int climb_width;
};

/* Ends a line with text that may hold anything. */
PRINTF(2, 3) static void append_line(struct buffer *out, const char *format, ...)
{
	AUTO(free_memory) char *printable = text_take_printable(FORMATTED(format));

	buffer_printf(out, "%s\n", printable);
}

/* Inodes are given in full. */
static struct figure amount_text(const struct holder_table *table, int64_t amount)
{
	struct figure figure;

	if (table->resource == FS_BYTES)
		return figure_bytes(amount);
	snprintf(figure.text, sizeof(figure.text), "%" PRId64, amount);
	return figure;
}

/* "+1.9M in 8 days", or "-". */
static char *climb_text(const struct holder_table *table, struct rank_climb climb)
{
	if (!climb.gain)
		return xstrdup("-");
	return xasprintf("%s in %s", amount_change(table->resource, climb.gain).text,
			 figure_span(climb.seconds).text);
}

static void append_containment(struct buffer *out, const struct containment_view *view)
{
	AUTO(buffer_free) struct buffer figures = { 0 };

	containment_put_figures(view, &figures);
	if (view->timed)
		append_line(out, "%8s%s %s", "", view->word, figures.data);
	else if (figures.length)
		append_line(out, "%8s%s", "", figures.data);
}

static void append_holder(const struct holder_table *table, const struct rank_holder *holder)
{
	AUTO(free_memory) char *own_climb = climb_text(table, holder->own_climb);
	AUTO(free_memory) char *climb = climb_text(table, holder->climb);
	struct buffer *out = table->out;

	if (holder->id.is_pod)
		buffer_printf(out, "%4" PRId64 "  ", holder->rank);
	else
		buffer_puts(out, "   -  ");
	/* A longer name is never cut: it pushes its own row to the right. */
	cell_append(out, holder->id.name, MAX(table->name_width, cell_width(holder->id.name)),
		    CELL_LEFT);
	append_line(out, "  %11s  %9s  %-*s  %s", amount_text(table, holder->reclaimable).text,
		    amount_text(table, holder->elsewhere).text, table->climb_width, own_climb,
		    holder->explanation);
	append_containment(out, &holder->containment);
	if (holder->workload && holder->climb.pods > 1)
		append_line(out, "%8sof %s, whose %" PRId64 " pods together climbed %s", "",
			    holder->workload, holder->climb.pods, climb);
	else if (holder->workload)
		append_line(out, "%8sof %s", "", holder->workload);
	if (holder->largest_dir_amount)
		append_line(out, "%8s%s in %s %s", "",
			    amount_text(table, holder->largest_dir_amount).text,
			    holder->largest_dir_location, holder->largest_dir);
	if (holder->growing_in)
		append_line(out, "%8sgrowing in %s", "", holder->growing_in);
}

/* A row for what no pod or cgroup holds. */
static void append_rest(const struct holder_table *table, const char *name, int64_t amount,
			const char *explanation)
{
	append_holder(table, &(struct rank_holder){ .id.name = name,
						    .elsewhere = amount,
						    .explanation = explanation });
}

static void append_unowned(const struct holder_table *table, const struct rank_gauge *gauge)
{
	const struct rank_images *images = &gauge->images;

	if (images->in_use || images->unused) {
		append_rest(table, IMAGES_IN_USE, images->in_use, "a container has them mounted");
		append_rest(table, "(images unused)", images->unused,
			    "no container has them mounted");
	}
	append_rest(table, "(unattributed)", gauge->unattributed,
		    images->complete ? "no known owner"
		    : images->known  ? "no known owner, or images not yet counted"
				     : "no known owner, such as images");
}

static bool volume_is_listed(const struct rank_gauge *gauge, size_t i, size_t rows)
{
	return !rows || i < rows || gauge->volumes[i].is_cause;
}

static void append_volume(const struct holder_table *table, const struct rank_volume *volume)
{
	append_holder(table, &(struct rank_holder){ .id = volume->holder.id,
						    .elsewhere = volume->amount,
						    .own_climb = volume->climb,
						    .growing_in = volume->growing_in,
						    .explanation = volume->writers });
	if (*volume->claim)
		append_line(table->out, "%8sof claim %s", "", volume->claim);
}

static void columns_widen(struct holder_table *table, const char *name, struct rank_climb climb)
{
	AUTO(free_memory) char *text = climb_text(table, climb);

	table->name_width = MAX(table->name_width, MIN(cell_width(name), NAME_WIDTH_MAX));
	table->climb_width = MAX(table->climb_width, (int)strlen(text));
}

/* A pod that deletes as it goes is at its limit only now and then. */
static bool is_always_listed(const struct rank_holder *holder)
{
	const struct containment_view *view = &holder->containment;

	return holder->would_go || holder->is_cause || view->word ||
	       (view->refused && view->refused_seconds_ago < REFUSED_LATELY_S);
}

static void append_holders(struct buffer *out, const struct rank_gauge *gauge, size_t rows)
{
	struct holder_table table = { out, gauge->resource, strlen(IMAGES_IN_USE),
				      strlen("CLIMB") };
	AUTO(free_memory) size_t *chosen = NULL;
	size_t count = 0, pods = 0, cgroups = 0, left_out;

	for (size_t i = 0; i < gauge->holder_count; i++) {
		const struct rank_holder *holder = &gauge->holders[i];
		size_t place = holder->id.is_pod ? ++pods : ++cgroups;

		if (rows && place > rows && !is_always_listed(holder))
			continue;
		*APPEND(chosen, count) = i;
		columns_widen(&table, holder->id.name, holder->own_climb);
	}
	left_out = gauge->holder_count - count;
	for (size_t i = 0; i < gauge->volume_count; i++) {
		if (volume_is_listed(gauge, i, rows))
			columns_widen(&table, gauge->volumes[i].holder.id.name,
				      gauge->volumes[i].climb);
		else
			left_out++;
	}
	buffer_printf(out, "\nRANK  %-*s  RECLAIMABLE  ELSEWHERE  %-*s  VERDICT\n",
		      (int)table.name_width, "HOLDER", table.climb_width, "CLIMB");
	for (size_t i = 0; i < count; i++)
		append_holder(&table, &gauge->holders[chosen[i]]);
	for (size_t i = 0; i < gauge->volume_count; i++)
		if (volume_is_listed(gauge, i, rows))
			append_volume(&table, &gauge->volumes[i]);
	append_unowned(&table, gauge);
	if (left_out)
		append_line(out, "%zu smaller holders are left out; --rows=0 lists all.", left_out);
}

static void append_contained(struct buffer *out, const struct rank_gauge *gauge)
{
	for (size_t i = 0; i < MIN(gauge->contained_count, CONTAINED_NAMED); i++) {
		const struct rank_holder *holder = gauge->contained[i];
		const struct containment_view *view = &holder->containment;

		append_line(out, "%s: %s. %s", view->word, holder->id.name,
			    *view->bar ? view->bar_explanation : view->explanation);
	}
	if (gauge->contained_count > CONTAINED_NAMED)
		append_line(out, "The table has %zu more.",
			    gauge->contained_count - CONTAINED_NAMED);
}

static void append_victim_note(struct buffer *out, const struct rank_reply *reply,
			       const struct rank_gauge *gauge)
{
	const char *fate = "only reported";

	for (size_t i = 0; i < gauge->contained_count; i++)
		if (gauge->contained[i]->is_victim && gauge->contained[i]->containment.active)
			fate = "not evicted";
	if (gauge->has_victim && !reply->evicts)
		append_line(out, "It is %s: this agent runs without --enforce=evict.", fate);
	else if (gauge->victim_observed)
		append_line(out, "It is %s: its namespace is not in --enforce-namespaces.", fate);
}

void rank_table_render(const struct rank_reply *reply, size_t rows, struct buffer *out)
{
	AUTO(free_memory) char *run = run_describe(reply->run);

	if (reply->caveat)
		buffer_printf(out, "%s\n\n", reply->caveat);
	if (*reply->contain_problem) {
		append_line(out, CANNOT_CONTAIN, reply->contain_problem);
		buffer_putc(out, '\n');
	}
	for (size_t i = 0; i < reply->gauge_count; i++) {
		const struct rank_gauge *gauge = &reply->gauges[i];

		buffer_puts(out, i ? "\n" : "");
		if (gauge->resource == FS_INODES)
			append_line(out, "%s: %s at %s", gauge->name, gauge->type, gauge->path);
		else
			append_line(out, "%s: disk space", gauge->name);
		append_line(out, "%s", gauge->summary);
		append_victim_note(out, reply, gauge);
		append_contained(out, gauge);
		if (*gauge->threshold_summary)
			append_line(out, "%s", gauge->threshold_summary);
		if (gauge->counted)
			append_holders(out, gauge, rows);
	}
	if (*run)
		buffer_printf(out, "\n/run: %s.%s\n", run,
			      run_is_short(reply->run) ? " No pod can start once it is full." : "");
}
