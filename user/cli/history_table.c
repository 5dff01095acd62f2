#include "cli/history_table.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/amounts.h"
#include "cli/cells.h"
#include "policy/wording.h"

#define NAME_WIDTH_MAX	64
#define REACHES_LISTED	5
#define EVIDENCE_INDENT "    "

/* Ends a line with text that may hold anything. */
PRINTF(2, 3) static void put_line(struct buffer *out, const char *format, ...)
{
	AUTO(free_memory) char *printable = text_take_printable(FORMATTED(format));

	buffer_printf(out, "%s\n", printable);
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

/* "2027-01-31 09:05:00" */
static struct figure time_text(const char *utc)
{
	struct figure time;
	char *separator;

	snprintf(time.text, sizeof(time.text), "%.19s", utc);
	separator = strchr(time.text, 'T');
	if (separator)
		*separator = ' ';
	return time;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static int64_t member_amount(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Inodes are given in full, or a pod could seem to be just at its limit. */
static void put_amount(struct buffer *out, const char *before, enum fs_resource resource,
		       int64_t amount)
{
	if (resource == FS_BYTES)
		buffer_printf(out, "%s%s", before, figure_bytes(amount).text);
	else
		buffer_printf(out, "%s%" PRId64, before, amount);
}

/* Of the cause or of the runner-up. */
static void put_counts(struct buffer *out, enum fs_resource resource, const json_t *holder)
{
	double seconds = json_number_value(json_object_get(holder, "climb_seconds"));
	int64_t pods = member_amount(holder, "climb_pods");

	put_amount(out, "held ", resource, member_amount(holder, "amount"));
	buffer_puts(out, resource == FS_INODES ? " inodes" : "");
	if (member_amount(holder, "limit"))
		put_amount(out, " with a limit of ", resource, member_amount(holder, "limit"));
	if (!member_amount(holder, "climb"))
		return;
	if (pods > 1)
		buffer_printf(out, "; its %" PRId64 " replicas", pods);
	put_amount(out, pods > 1 ? " gained " : ", and gained ", resource,
		   member_amount(holder, "climb"));
	buffer_printf(out, " in %s", figure_span(seconds).text);
}

/* NULL for a name that this version does not know. */
static const struct wording *reason_named(const char *name)
{
	for (enum obstacle obstacle = OBSTACLE_NONE + 1; obstacle < OBSTACLES; obstacle++)
		if (streq(name, obstacle_name(obstacle)))
			return obstacle_wording(obstacle);
	for (enum blame blame = 0; blame < BLAMES; blame++)
		if (streq(name, blame_name(blame)))
			return blame_wording(blame);
	return NULL;
}

/* Takes the text of `line`, unless it has none. */
static void put_evidence_line(struct buffer *out, const char *label, struct buffer *line)
{
	if (line->length)
		put_line(out, EVIDENCE_INDENT "%-10s %s", label, line->data);
	buffer_truncate(line, 0);
}

static void put_spot(struct buffer *line, const json_t *spot)
{
	if (*member_text(spot, "container"))
		buffer_printf(line, "%s: %s", member_text(spot, "container"),
			      member_text(spot, "path"));
	else
		buffer_puts(line, member_text(spot, "host_path"));
	if (*member_text(spot, "command"))
		buffer_printf(line, ", written by %s", member_text(spot, "command"));
}

static void put_cause(struct buffer *out, const json_t *decision)
{
	enum fs_resource resource =
		streq(member_text(decision, "resource"), fs_resource_name(FS_BYTES)) ? FS_BYTES
										     : FS_INODES;
	const struct wording *reason = reason_named(member_text(decision, "reason"));
	const json_t *runner_up = json_object_get(decision, "runner_up");
	AUTO(buffer_free) struct buffer line = { 0 };

	buffer_puts(&line, reason ? wording_phrase(reason, gauge_of(resource, FS_NODE))
				  : member_text(decision, "reason"));
	buffer_puts(&line, line.length ? "; " : "");
	put_counts(&line, resource, decision);
	put_evidence_line(out, "why", &line);

	put_spot(&line, json_object_get(decision, "growing_in"));
	put_evidence_line(out, "where", &line);

	put_amount(&line, "", resource, member_amount(decision, "free"));
	put_amount(&line, " of ", resource, member_amount(decision, "total"));
	buffer_puts(&line, resource == FS_INODES ? " inodes free" : " free");
	if (member_amount(decision, "threshold"))
		put_amount(&line, ", against a threshold of ", resource,
			   member_amount(decision, "threshold"));
	put_evidence_line(out, member_text(decision, "fs"), &line);

	if (runner_up) {
		buffer_printf(&line, "%s, which ", member_text(runner_up, "holder"));
		put_counts(&line, resource, runner_up);
	}
	put_evidence_line(out, "runner-up", &line);
}

static void put_evidence(struct buffer *out, const json_t *decision)
{
	struct figure first = time_text(member_text(decision, "first"));
	int64_t count = member_amount(decision, "count");
	AUTO(buffer_free) struct buffer line = { 0 };

	if (count > 1)
		buffer_printf(&line, "%" PRId64 " times since %s", count, first.text);
	else if (!streq(first.text, time_text(member_text(decision, "last")).text))
		buffer_printf(&line, "since %s, with the figures of that moment", first.text);
	put_evidence_line(out, "when", &line);
	if (json_object_get(decision, "amount"))
		put_cause(out, decision);
	else
		buffer_puts(&line, member_text(decision, "explanation"));
	put_evidence_line(out, "why", &line);
	buffer_puts(&line, member_text(decision, "answer"));
	put_evidence_line(out, "answer", &line);
}

static void put_subject(struct buffer *out, const json_t *decision)
{
	const char *kind = member_text(decision, "workload_kind");
	AUTO(buffer_free) struct buffer words = { 0 };

	buffer_puts(&words, member_text(decision, "holder"));
	if (*member_text(decision, "pod"))
		buffer_printf(&words, "%spod %s/%s", words.length ? ", written by " : "",
			      member_text(decision, "namespace"), member_text(decision, "pod"));
	if (*kind && !streq(kind, "Pod"))
		buffer_printf(&words, " of %s %s", kind, member_text(decision, "workload"));
	if (*member_text(decision, "image"))
		buffer_printf(&words, "image %s (%s)", member_text(decision, "image"),
			      figure_bytes(member_amount(decision, "image_bytes")).text);
	buffer_puts(&words, member_text(decision, "taint"));
	put_line(out, "%s", words.length ? words.data : member_text(decision, "fs"));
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
	const size_t first = view->node_count > 1 ? 0 : 1,
		     time_width = strlen("2027-01-31 09:05:00");

	put_cell(out, "LAST (UTC)", time_width);
	for (size_t c = first; c < ARRAY_SIZE(columns); c++) {
		widen(&columns[c].width, columns[c].heading);
		for (size_t i = 0; i < view->count; i++)
			widen(&columns[c].width,
			      member_text(view->decisions[i].json, columns[c].key));
		put_cell(out, columns[c].heading, columns[c].width);
	}
	put_line(out, "SUBJECT");
	for (size_t i = 0; i < view->count; i++) {
		const json_t *decision = view->decisions[i].json;

		put_cell(out, time_text(view->decisions[i].last).text, time_width);
		for (size_t c = first; c < ARRAY_SIZE(columns); c++)
			put_cell(out, member_text(decision, columns[c].key), columns[c].width);
		put_subject(out, decision);
		put_evidence(out, decision);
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

static void put_summary_row(struct buffer *out, const struct summary_row *row, size_t width)
{
	AUTO(free_memory) char *name = workload_text(row);
	AUTO(buffer_free) struct buffer reasons = { 0 };
	const uint64_t *counts = row->counts;

	put_cell(out, name, width);
	buffer_printf(out, "%8" PRIu64 "  %7" PRIu64 "  %7" PRIu64 "  %4" PRIu64 "  %5" PRIu64,
		      counts[SUMMARY_OBSERVED], counts[SUMMARY_EVICTED], counts[SUMMARY_REFUSED],
		      counts[SUMMARY_HELD], row->nodes);
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		buffer_printf(
			out, "  %7s",
			row->largest[resource]
				? amount_figure(resource, (int64_t)row->largest[resource]).text
				: "-");
	for (size_t i = 0; i < row->reasons.count; i++)
		buffer_printf(&reasons, "%s%s", i ? ", " : "", row->reasons.items[i]);
	if (counts[SUMMARY_UNKNOWN])
		buffer_printf(&reasons, "; %" PRIu64 " asked for, with no answer",
			      counts[SUMMARY_UNKNOWN]);
	put_line(out, "  %-19s  %s", time_text(row->last).text, buffer_text(&reasons));
}

static void put_summary(struct buffer *out, const struct history_summary *summary)
{
	size_t width = strlen("WORKLOAD"), workloads = 0;
	uint64_t pods = 0;

	for (size_t i = 0; i < summary->count; i++) {
		AUTO(free_memory) char *name = workload_text(summary->rows[i]);

		widen(&width, name);
		pods += summary->rows[i]->counts[SUMMARY_OBSERVED];
		workloads += summary->rows[i]->counts[SUMMARY_OBSERVED] > 0;
	}
	if (summary->count)
		put_line(
			out,
			"%-*s  WOULD GO  EVICTED  REFUSED  HELD  NODES   INODES    BYTES  %-19s  WHY",
			(int)width, "WORKLOAD", "LAST (UTC)");
	for (size_t i = 0; i < summary->count; i++)
		put_summary_row(out, summary->rows[i], width);
	buffer_puts(out, summary->count ? "\n" : "");
	if (pods)
		put_line(out,
			 "Enforcing would have evicted %" PRIu64
			 " pod%s of %zu workload%s, on %" PRIu64 " node%s.",
			 pods, plural(pods), workloads, plural(workloads), summary->observing_nodes,
			 plural(summary->observing_nodes));
	else
		put_line(out, "Enforcing would have evicted no further pod.");
}

static int shortest_first(const void *left, const void *right)
{
	const struct node_reach *a = left, *b = right;

	return strcmp(reach_complete_since(b), reach_complete_since(a)) ?: strcmp(a->node, b->node);
}

static void put_reach(struct buffer *out, const struct node_reach *reach)
{
	AUTO(free_memory)
	char *earlier = xasprintf("; it is full, and has some decisions from %s on",
				  time_text(reach->began).text);

	put_line(out, "The history of %s is complete since %s UTC%s.",
		 *reach->node ? reach->node : "this host",
		 time_text(reach_complete_since(reach)).text, reach->dropped_until ? earlier : "");
}

static void put_nodes(struct buffer *out, const struct history_view *view)
{
	AUTO(free_memory)
	struct node_reach *answered = xcalloc(view->node_count + 1, sizeof(*answered));
	size_t count = 0;

	for (size_t i = 0; i < view->node_count; i++)
		if (!view->nodes[i].problem)
			answered[count++] = view->nodes[i];
	qsort(answered, count, sizeof(*answered), shortest_first);
	for (size_t i = 0; i < MIN(count, REACHES_LISTED); i++)
		put_reach(out, &answered[i]);
	if (count > REACHES_LISTED)
		put_line(
			out,
			"%zu more reach back as far or further, at most to %s UTC; -o json lists them.",
			count - REACHES_LISTED,
			time_text(reach_complete_since(&answered[count - 1])).text);
	if (count < view->node_count)
		put_line(out, "%zu of %zu nodes did not answer, and their decisions are missing:",
			 view->node_count - count, view->node_count);
	for (size_t i = 0; i < view->node_count; i++)
		if (view->nodes[i].problem)
			put_line(out, "  %s: %s", view->nodes[i].node, view->nodes[i].problem);
}

void history_table_render(const struct history_view *view, struct buffer *out)
{
	if (view->summarizes)
		put_summary(out, &view->summary);
	else if (view->count)
		put_decisions(out, view);
	else
		put_line(out, "No decisions.");
	put_nodes(out, view);
}
