#include "cli/history_words.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "cli/cells.h"
#include "cli/page_text.h"
#include "cli/prose.h"
#include "policy/protection.h"
#include "policy/wording.h"

#define LABEL_INDENT 4
#define LABEL_WIDTH  11

/* The lines under a decision's row. */
struct evidence_text {
	struct buffer *out;
	size_t width;
	struct buffer line; /* the one that is being made */
};

struct figure history_time(const char *utc)
{
	struct figure time;
	char *separator;

	snprintf(time.text, sizeof(time.text), "%.19s", utc);
	separator = strchr(time.text, 'T');
	if (separator)
		*separator = ' ';
	return time;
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
	double seconds = member_number(holder, "climb_seconds");
	int64_t pods = member_amount(holder, "climb_pods");

	put_amount(out, "held ", resource, member_amount(holder, "amount"));
	buffer_puts(out, resource == FS_INODES ? " inodes" : "");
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

/* Ends the line that is being made, unless it has no text. */
static void end_as(struct evidence_text *text, const char *label)
{
	const size_t indent = LABEL_INDENT + LABEL_WIDTH;

	if (!text->line.length)
		return;
	buffer_printf(text->out, "%*s", LABEL_INDENT, "");
	cell_append(text->out, label, LABEL_WIDTH, CELL_LEFT);
	prose_wrap(text->out, text->line.data, indent, indent, text->width);
	buffer_truncate(&text->line, 0);
}

static void put_limit(struct buffer *line, enum fs_resource resource, const json_t *decision)
{
	if (!member_amount(decision, "limit"))
		return;
	put_amount(line, "", resource, member_amount(decision, "limit"));
	for (enum limit_source source = LIMIT_OF_FLAG; source <= LIMIT_OF_POD; source++)
		if (streq(member_text(decision, "limit_source"), limit_source_name(source)))
			buffer_printf(line, ", set by %s", limit_source_phrase(source, resource));
}

static void put_cause(struct evidence_text *text, const json_t *decision)
{
	enum fs_resource resource =
		streq(member_text(decision, "resource"), fs_resource_name(FS_BYTES)) ? FS_BYTES
										     : FS_INODES;
	const char *name = member_text(decision, "reason");
	const struct wording *reason = reason_named(name);
	const json_t *runner_up = json_object_get(decision, "runner_up");
	struct buffer *line = &text->line;

	buffer_puts(line, reason ? wording_phrase(reason, gauge_of(resource, FS_NODE))
			  : streq(name, REASON_AT_LIMIT) ? "is at its inode limit"
							 : name);
	buffer_puts(line, line->length ? "; " : "");
	put_counts(line, resource, decision);
	end_as(text, "why");

	put_limit(line, resource, decision);
	end_as(text, "limit");

	place_put_path(json_object_get(decision, "growing_in"), line);
	place_put_command(json_object_get(decision, "growing_in"), line);
	end_as(text, "where");

	put_amount(line, "", resource, member_amount(decision, "free"));
	put_amount(line, " of ", resource, member_amount(decision, "total"));
	buffer_puts(line, resource == FS_INODES ? " inodes free" : " free");
	if (member_amount(decision, "threshold"))
		put_amount(line, ", against a threshold of ", resource,
			   member_amount(decision, "threshold"));
	end_as(text, member_text(decision, "fs"));

	if (runner_up) {
		buffer_printf(line, "%s, which ", member_text(runner_up, "holder"));
		put_counts(line, resource, runner_up);
	}
	end_as(text, "runner-up");
}

static void put_evidence(struct evidence_text *text, const json_t *decision)
{
	struct figure first = history_time(member_text(decision, "first"));
	int64_t count = member_amount(decision, "count");
	struct buffer *line = &text->line;

	if (count > 1)
		buffer_printf(line, "%" PRId64 " times since %s", count, first.text);
	else if (!streq(first.text, history_time(member_text(decision, "last")).text))
		buffer_printf(line, "since %s, with the figures of that moment", first.text);
	end_as(text, "when");
	if (json_object_get(decision, "amount"))
		put_cause(text, decision);
	else
		buffer_puts(line, member_text(decision, "explanation"));
	end_as(text, "why");
	if (member_amount(decision, "creates_refused"))
		buffer_printf(line, "%" PRId64 " of its creates by then",
			      member_amount(decision, "creates_refused"));
	end_as(text, "refused");
	buffer_puts(line, member_text(decision, "answer"));
	end_as(text, "answer");
}

void history_evidence(const json_t *decision, const char *subject, size_t width, struct buffer *out)
{
	struct evidence_text text = { out, .width = width };

	buffer_puts(&text.line, subject ?: "");
	end_as(&text, "subject");
	put_evidence(&text, decision);
	buffer_free(&text.line);
}

char *history_subject(const json_t *decision)
{
	const char *kind = member_text(decision, "workload_kind");
	struct buffer words = { 0 };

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
	buffer_puts(&words, words.length ? "" : member_text(decision, "fs"));
	return buffer_take(&words);
}
