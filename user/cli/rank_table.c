#include "cli/rank_table.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/figure.h"
#include "base/text.h"
#include "cli/cells.h"
#include "cli/rank_decode.h"

#define NAME_WIDTH_MAX 64
#define UNATTRIBUTED   "(unattributed)"

static void append_line(struct buffer *out, const char *text)
{
	text_append_printable(out, text);
	buffer_putc(out, '\n');
}

/* A longer name is never cut: it pushes its own row to the right. */
static void append_name(struct buffer *out, const char *name, size_t width)
{
	cell_append(out, name, MAX(width, cell_width(name)), CELL_LEFT);
}

static void append_largest_dir(struct buffer *out, const json_t *dir)
{
	if (member_integer(dir, "inodes") == 0)
		return;
	buffer_printf(out, "%8s%" PRId64 " in ", "", member_integer(dir, "inodes"));
	text_append_printable(out, member_text(dir, "location"));
	buffer_putc(out, ' ');
	append_line(out, member_text(dir, "path"));
}

/* "+1.9M in 8 days", or "-". */
static char *climb_text(const json_t *climb)
{
	if (!json_is_object(climb))
		return xstrdup("-");
	return xasprintf("%s in %s", figure_change(member_integer(climb, "gain")).text,
			 figure_span(member_number(climb, "seconds")).text);
}

static void append_workload(struct buffer *out, const json_t *holder)
{
	const json_t *climb = json_object_get(holder, "climb");
	AUTO(free_memory) char *workload = holder_workload(holder);
	AUTO(free_memory) char *text = climb_text(climb);

	if (!*workload)
		return;
	buffer_printf(out, "%8sof ", "");
	text_append_printable(out, workload);
	if (member_integer(climb, "pods") > 1)
		buffer_printf(out, ", whose %" PRId64 " pods together climbed %s",
			      member_integer(climb, "pods"), text);
	buffer_putc(out, '\n');
}

static void append_holder(struct buffer *out, const json_t *holder, size_t width)
{
	AUTO(free_memory) char *name = holder_name(holder);
	AUTO(free_memory) char *climb = climb_text(json_object_get(holder, "own_climb"));

	if (holder_is_pod(holder))
		buffer_printf(out, "%4" PRId64 "  ", member_integer(holder, "rank"));
	else
		buffer_puts(out, "   -  ");
	append_name(out, name, width);
	buffer_printf(out, "  %11" PRId64 "  %9" PRId64 "  %-21s  ",
		      member_integer(holder, "reclaimable"),
		      member_integer(json_object_get(holder, "inodes"), "elsewhere"), climb);
	append_line(out, member_text(holder, "explanation"));
	append_workload(out, holder);
	append_largest_dir(out, json_object_get(holder, "largest_dir"));
}

static json_t *choose_holders(const json_t *fs, size_t rows)
{
	const char *cause = holder_key(json_object_get(fs, "cause"));
	json_t *chosen = json_array(), *holder;
	size_t index, pods = 0, cgroups = 0;

	json_array_foreach(json_object_get(fs, "holders"), index, holder) {
		size_t place = holder_is_pod(holder) ? ++pods : ++cgroups;

		if (rows == 0 || place <= rows || member_true(holder, "would_go") ||
		    streq(holder_key(holder), cause))
			json_array_append(chosen, holder);
	}
	return chosen;
}

static void append_holders(struct buffer *out, const json_t *fs, size_t rows)
{
	json_auto_t *chosen = choose_holders(fs, rows);
	size_t left_out = json_array_size(json_object_get(fs, "holders")) - json_array_size(chosen);
	size_t index, width = strlen(UNATTRIBUTED);
	const json_t *holder;

	json_array_foreach(chosen, index, holder) {
		AUTO(free_memory) char *name = holder_name(holder);

		width = MAX(width, MIN(cell_width(name), NAME_WIDTH_MAX));
	}
	buffer_printf(out, "\nRANK  %-*s  RECLAIMABLE  ELSEWHERE  %-21s  VERDICT\n", (int)width,
		      "HOLDER", "CLIMB");
	json_array_foreach(chosen, index, holder)
		append_holder(out, holder, width);
	buffer_printf(out,
		      "   -  %-*s  %11d  %9" PRId64 "  %-21s  no known owner, such as images\n",
		      (int)width, UNATTRIBUTED, 0, member_integer(fs, "unattributed"), "-");
	if (left_out)
		buffer_printf(out, "%zu smaller holders are left out; --rows=0 lists all.\n",
			      left_out);
}

static bool evicts(const json_t *ranking)
{
	const json_t *action;
	size_t index;

	json_array_foreach(json_object_get(ranking, "enforce"), index, action)
		if (streq(json_string_value(action) ?: "", "evict"))
			return true;
	return false;
}

void rank_table_render(const json_t *ranking, size_t rows, struct buffer *out)
{
	const json_t *fs;
	size_t index;

	if (ranking_caveat(ranking))
		buffer_printf(out, "%s\n\n", ranking_caveat(ranking));
	json_array_foreach(json_object_get(ranking, "filesystems"), index, fs) {
		AUTO(free_memory)
		char *heading = xasprintf("%s: %s at %s", member_text(fs, "fs"),
					  member_text(fs, "type"), member_text(fs, "path"));

		buffer_puts(out, index ? "\n" : "");
		append_line(out, heading);
		append_line(out, member_text(fs, "summary"));
		if (json_is_object(json_object_get(fs, "victim")) && !evicts(ranking))
			append_line(
				out,
				"It is only reported: this agent runs without --enforce=evict.");
		if (*member_text(fs, "threshold_summary"))
			append_line(out, member_text(fs, "threshold_summary"));
		if (member_true(fs, "counted"))
			append_holders(out, fs, rows);
	}
}
