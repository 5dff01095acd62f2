#include "cli/rank_table.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/figure.h"
#include "base/text.h"
#include "cli/cells.h"

#define NAME_WIDTH_MAX 64
#define UNATTRIBUTED   "(unattributed)"

/* Ends a line with text that may hold anything. */
PRINTF(2, 3) static void append_line(struct buffer *out, const char *format, ...)
{
	AUTO(free_memory) char *printable = text_take_printable(FORMATTED(format));

	buffer_printf(out, "%s\n", printable);
}

/* "+1.9M in 8 days", or "-". */
static char *climb_text(struct rank_climb climb)
{
	if (!climb.gain)
		return xstrdup("-");
	return xasprintf("%s in %s", figure_change(climb.gain).text,
			 figure_span(climb.seconds).text);
}

static void append_holder(struct buffer *out, const struct rank_holder *holder, size_t width)
{
	AUTO(free_memory) char *own_climb = climb_text(holder->own_climb);
	AUTO(free_memory) char *climb = climb_text(holder->climb);

	if (holder->id.is_pod)
		buffer_printf(out, "%4" PRId64 "  ", holder->rank);
	else
		buffer_puts(out, "   -  ");
	/* A longer name is never cut: it pushes its own row to the right. */
	cell_append(out, holder->id.name, MAX(width, cell_width(holder->id.name)), CELL_LEFT);
	append_line(out, "  %11" PRId64 "  %9" PRId64 "  %-21s  %s", holder->reclaimable,
		    holder->elsewhere, own_climb, holder->explanation);
	if (holder->workload && holder->climb.pods > 1)
		append_line(out, "%8sof %s, whose %" PRId64 " pods together climbed %s", "",
			    holder->workload, holder->climb.pods, climb);
	else if (holder->workload)
		append_line(out, "%8sof %s", "", holder->workload);
	if (holder->largest_dir_amount)
		append_line(out, "%8s%" PRId64 " in %s %s", "", holder->largest_dir_amount,
			    holder->largest_dir_location, holder->largest_dir);
}

static void append_holders(struct buffer *out, const struct rank_fs *fs, size_t rows)
{
	AUTO(free_memory) size_t *chosen = NULL;
	size_t count = 0, pods = 0, cgroups = 0, width = strlen(UNATTRIBUTED);

	for (size_t i = 0; i < fs->holder_count; i++) {
		const struct rank_holder *holder = &fs->holders[i];
		size_t place = holder->id.is_pod ? ++pods : ++cgroups;

		if (rows && place > rows && !holder->would_go && !holder->is_cause)
			continue;
		*APPEND(chosen, count) = i;
		width = MAX(width, MIN(cell_width(holder->id.name), NAME_WIDTH_MAX));
	}
	buffer_printf(out, "\nRANK  %-*s  RECLAIMABLE  ELSEWHERE  %-21s  VERDICT\n", (int)width,
		      "HOLDER", "CLIMB");
	for (size_t i = 0; i < count; i++)
		append_holder(out, &fs->holders[chosen[i]], width);
	append_line(out, "   -  %-*s  %11d  %9" PRId64 "  %-21s  no known owner, such as images",
		    (int)width, UNATTRIBUTED, 0, fs->unattributed, "-");
	if (count < fs->holder_count)
		append_line(out, "%zu smaller holders are left out; --rows=0 lists all.",
			    fs->holder_count - count);
}

void rank_table_render(const struct rank_reply *reply, size_t rows, struct buffer *out)
{
	if (reply->caveat)
		buffer_printf(out, "%s\n\n", reply->caveat);
	for (size_t i = 0; i < reply->fs_count; i++) {
		const struct rank_fs *fs = &reply->filesystems[i];

		buffer_puts(out, i ? "\n" : "");
		append_line(out, "%s: %s at %s", fs->name, fs->type, fs->path);
		append_line(out, "%s", fs->summary);
		if (fs->has_victim && !reply->evicts)
			append_line(
				out,
				"It is only reported: this agent runs without --enforce=evict.");
		if (*fs->threshold_summary)
			append_line(out, "%s", fs->threshold_summary);
		if (fs->counted)
			append_holders(out, fs, rows);
	}
}
