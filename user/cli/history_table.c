#include "cli/history_table.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/utc.h"
#include "cli/amounts.h"
#include "cli/cells.h"
#include "cli/history_words.h"
#include "cli/prose.h"

#define NAME_WIDTH_MAX 64
#define TIME_WIDTH     19
#define GAP	       2

/* What a summary's row needs beside the name, with a usual reason. */
#define SUMMARY_WIDTH 100

/* Ends a line with text that may hold anything. */
PRINTF(2, 3) static void put_line(struct buffer *out, const char *format, ...)
{
	AUTO(free_memory) char *line = FORMATTED(format);

	prose_wrap(out, line, 0, 0, 0);
}

PRINTF(3, 4)
static void put_sentence(struct buffer *out, const struct history_view *view, const char *format,
			 ...)
{
	AUTO(free_memory) char *line = FORMATTED(format);

	prose_wrap(out, line, 0, 2, view->width);
}

/* A longer text is never cut: it pushes its own row to the right. */
static void put_cell(struct buffer *out, const char *text, size_t width)
{
	cell_append(out, text, MAX(width, cell_width(text)), CELL_LEFT);
	buffer_puts(out, "  ");
}

static void widen(size_t *width, const char *text)
{
	*width = MAX(*width, MIN(cell_width(text), NAME_WIDTH_MAX));
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static size_t widest_subject(const struct history_view *view)
{
	size_t width = 0;

	for (size_t i = 0; i < view->count; i++) {
		AUTO(free_memory) char *subject = history_subject(view->decisions[i].json);

		width = MAX(width, cell_width(subject));
	}
	return width;
}

/* With no last cell, the row ends before the padding of the one before. */
static void end_row(struct buffer *out, const char *last)
{
	while (!last && out->data[out->length - 1] == ' ')
		buffer_truncate(out, out->length - 1);
	put_line(out, "%s", last ?: "");
}

static void put_decisions(struct buffer *out, const struct history_view *view)
{
	struct {
		const char *key, *heading;
		size_t width;
	} columns[] = { { "node", "NODE", 0 },
			{ "action", "ACTION", 0 },
			{ "result", "RESULT", 0 },
			{ "trigger", "TRIGGER", 0 } };
	const size_t first = view->node_count + view->unanswered.count > 1 ? 0 : 1;
	size_t needed = TIME_WIDTH + GAP + widest_subject(view);
	bool narrow;

	put_cell(out, "LAST (UTC)", TIME_WIDTH);
	for (size_t c = first; c < ARRAY_SIZE(columns); c++) {
		widen(&columns[c].width, columns[c].heading);
		for (size_t i = 0; i < view->count; i++)
			widen(&columns[c].width,
			      member_text(view->decisions[i].json, columns[c].key));
		put_cell(out, columns[c].heading, columns[c].width);
		needed += columns[c].width + GAP;
	}
	narrow = view->width && needed > view->width;
	end_row(out, narrow ? NULL : "SUBJECT");
	for (size_t i = 0; i < view->count; i++) {
		const json_t *decision = view->decisions[i].json;
		AUTO(free_memory) char *subject = history_subject(decision);

		put_cell(out, history_time(view->decisions[i].last).text, TIME_WIDTH);
		for (size_t c = first; c < ARRAY_SIZE(columns); c++)
			put_cell(out, member_text(decision, columns[c].key), columns[c].width);
		end_row(out, narrow ? NULL : subject);
		history_evidence(decision, narrow ? subject : NULL, view->width, out);
	}
	buffer_putc(out, '\n');
	if (view->matched > view->count)
		put_line(out, "These are the newest %zu of %" PRIu64 "; --limit lists more.",
			 view->count, view->matched);
}

/* As `explain` and `history` take it. The caller frees it. */
static char *workload_text(const struct summary_row *row)
{
	return *row->kind ? xasprintf("%s/%s/%s", row->namespace, row->kind, row->name)
			  : xstrdup(row->name);
}

static void put_reasons(struct buffer *out, const struct summary_row *row)
{
	for (size_t i = 0; i < row->reasons.count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "", row->reasons.items[i]);
	if (row->counts[SUMMARY_UNKNOWN])
		buffer_printf(out, "; %" PRIu64 " asked for, with no answer",
			      row->counts[SUMMARY_UNKNOWN]);
	if (row->counts[SUMMARY_CANNOT_CONTAIN])
		buffer_printf(out, "; %" PRIu64 " that the kernel could not contain",
			      row->counts[SUMMARY_CANNOT_CONTAIN]);
}

static struct figure largest_figure(const struct summary_row *row, enum fs_resource resource)
{
	return row->largest[resource] ? amount_figure(resource, (int64_t)row->largest[resource])
				      : (struct figure){ "-" };
}

/* A terminal of `narrow` columns, unless that is 0, gets the last columns as a line of words. */
static void put_summary_row(struct buffer *out, const struct summary_row *row, size_t width,
			    size_t narrow, bool contains)
{
	AUTO(free_memory) char *name = workload_text(row);
	AUTO(buffer_free) struct buffer words = { 0 };
	const uint64_t *counts = row->counts;

	put_cell(out, name, width);
	buffer_printf(out, "%8" PRIu64 "  %7" PRIu64 "  %7" PRIu64 "  %4" PRIu64,
		      counts[SUMMARY_OBSERVED], counts[SUMMARY_EVICTED], counts[SUMMARY_REFUSED],
		      counts[SUMMARY_HELD]);
	put_reasons(&words, row);
	if (!narrow) {
		if (contains)
			buffer_printf(out, "  %13" PRIu64 "  %9" PRIu64,
				      counts[SUMMARY_WOULD_CONTAIN], counts[SUMMARY_CONTAINED]);
		put_line(out, "  %5" PRIu64 "  %7s  %7s  %-19s  %s", row->nodes,
			 largest_figure(row, FS_INODES).text, largest_figure(row, FS_BYTES).text,
			 history_time(row->last).text, buffer_text(&words));
		return;
	}
	if (counts[SUMMARY_WOULD_CONTAIN])
		buffer_printf(&words, ", would contain %" PRIu64, counts[SUMMARY_WOULD_CONTAIN]);
	if (counts[SUMMARY_CONTAINED])
		buffer_printf(&words, ", contained %" PRIu64, counts[SUMMARY_CONTAINED]);
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		if (row->largest[resource])
			buffer_printf(&words, ", %s%s", largest_figure(row, resource).text,
				      resource == FS_INODES ? " inodes" : "");
	buffer_printf(&words, ", on %" PRIu64 " node%s, last %s", row->nodes, plural(row->nodes),
		      history_time(row->last).text);
	buffer_puts(out, "\n    ");
	prose_wrap(out, words.data, 4, 4, narrow);
}

static void put_summary(struct buffer *out, const struct history_view *view)
{
	const struct history_summary *summary = &view->summary;
	size_t width = strlen("WORKLOAD"), workloads = 0, narrow;
	uint64_t pods = 0, would_contain = 0, contained = 0;
	const char *contain_headings;

	for (size_t i = 0; i < summary->count; i++) {
		AUTO(free_memory) char *name = workload_text(summary->rows[i]);

		widen(&width, name);
		pods += summary->rows[i]->counts[SUMMARY_OBSERVED];
		workloads += summary->rows[i]->counts[SUMMARY_OBSERVED] > 0;
		would_contain += summary->rows[i]->counts[SUMMARY_WOULD_CONTAIN];
		contained += summary->rows[i]->counts[SUMMARY_CONTAINED];
	}
	contain_headings = would_contain || contained ? "  WOULD CONTAIN  CONTAINED" : "";
	narrow = width + SUMMARY_WIDTH + strlen(contain_headings) > view->width ? view->width : 0;
	if (summary->count)
		put_line(out, "%-*s  WOULD GO  EVICTED  REFUSED  HELD%s%s", (int)width, "WORKLOAD",
			 narrow ? "" : contain_headings,
			 narrow ? "" : "  NODES   INODES    BYTES  LAST (UTC)           WHY");
	for (size_t i = 0; i < summary->count; i++)
		put_summary_row(out, summary->rows[i], width, narrow, *contain_headings);
	buffer_puts(out, summary->count ? "\n" : "");
	if (pods)
		put_line(out,
			 "Enforcing would have evicted %" PRIu64
			 " pod%s of %zu workload%s, on %" PRIu64 " node%s.",
			 pods, plural(pods), workloads, plural(workloads), summary->observing_nodes,
			 plural(summary->observing_nodes));
	else
		put_line(out, "Enforcing would have evicted no further pod.");
	if (would_contain)
		put_line(out, "It would have contained %" PRIu64 " %s.", would_contain,
			 would_contain == 1 ? "pod or cgroup" : "pods or cgroups");
}

/* However many nodes there are, only the one that reaches back least is named. */
static void put_reach(struct buffer *out, const struct history_view *view)
{
	const struct utc_text since = utc_format(view->since_utc_ms);
	const struct node_reach *shortest = view->nodes;
	AUTO(buffer_free) struct buffer rest = { 0 };
	size_t count = view->node_count, shorter = 0;

	for (const struct node_reach *reach = view->nodes; reach < view->nodes + count; reach++) {
		shorter += strcmp(reach_complete_since(reach), since.text) > 0;
		if (strcmp(reach_complete_since(reach), reach_complete_since(shortest)) > 0)
			shortest = reach;
	}
	if (count > 1 && view->since_utc_ms && !shorter) {
		put_sentence(out, view, "The histories of all %zu nodes cover that time.", count);
		return;
	}
	if (count > 1 && view->since_utc_ms)
		put_sentence(out, view, "%zu of %zu nodes %s a shorter history than that.", shorter,
			     count, shorter == 1 ? "has" : "have");
	if (shortest->dropped_until)
		buffer_printf(&rest, "; it is full, and has some decisions from %s on",
			      history_time(shortest->began).text);
	put_sentence(out, view, "The history of %s%s is complete since %s UTC%s.",
		     *shortest->node ? shortest->node : "this host",
		     count > 1 ? ", the shortest," : "",
		     history_time(reach_complete_since(shortest)).text, buffer_text(&rest));
}

/* It says how the target was read, since a pod's name alone is taken for a namespace. */
static void put_nothing(struct buffer *out, const struct history_view *view)
{
	const char *target = view->target, *slash = target ? strchr(target, '/') : NULL;

	if (slash)
		put_sentence(out, view, "No decisions about %s in the namespace %.*s.", slash + 1,
			     (int)(slash - target), target);
	else
		put_sentence(out, view, "No decisions%s%s.", target ? " in the namespace " : "",
			     target ?: "");
}

void history_table_render(const struct history_view *view, struct buffer *out)
{
	if (view->summarizes)
		put_summary(out, view);
	else if (view->count)
		put_decisions(out, view);
	else
		put_nothing(out, view);
	if (view->node_count)
		put_reach(out, view);
	if (view->unanswered.count)
		put_sentence(out, view,
			     "%zu of %zu nodes did not answer, and their decisions are missing.",
			     view->unanswered.count, view->node_count + view->unanswered.count);
	unanswered_render(&view->unanswered, UNANSWERED_LISTED, view->width, out);
}
