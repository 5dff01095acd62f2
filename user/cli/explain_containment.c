#include "cli/explain_containment.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "cli/containment_view.h"
#include "cli/page_text.h"
#include "cli/prose.h"

#define OTHERS_NAMED 5

/* On XFS inodes take disk space, so a holder may be contained for either resource. */
static json_t *all_rows(const json_t *holder)
{
	json_t *rows = json_array();

	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		json_array_extend(
			rows, json_object_get(json_object_get(holder, fs_resource_name(resource)),
					      "filesystems"));
	return rows;
}

const char *explain_refusal_word(const json_t *holder)
{
	json_auto_t *rows = all_rows(holder);
	struct containment_view gravest = { 0 };
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		struct containment_view view = containment_view_of(row);

		if (view.active && containment_order(&view, &gravest) < 0)
			gravest = view;
	}
	return gravest.word;
}

static void put_state(const struct containment_view *view, struct buffer *out)
{
	prose_line(out, 0, "%c%s, for %s. %s%s%s", toupper((unsigned char)*view->word),
		   view->word + 1, figure_span(view->seconds).text, view->explanation,
		   *view->bar ? " " : "", view->bar_explanation);
}

static void put_refusals(const json_t *row, bool is_refused_now, struct buffer *out)
{
	const json_t *refusals = json_object_get(row, "refusals");
	int64_t limit = member_amount(refusals, "limit"), hard = member_amount(refusals, "hard");
	AUTO(buffer_free) struct buffer why = { 0 };

	if (limit)
		buffer_printf(&why, "%s at its limit", exact_figure(FS_INODES, limit).text);
	if (hard)
		buffer_printf(&why, "%s%s for the node's pressure", limit ? ", and " : "",
			      exact_figure(FS_INODES, hard).text);
	prose_line(out, 0, "Creates refused%s: %s. The last was %s ago.%s",
		   is_refused_now ? "" : " with EDQUOT (Disk quota exceeded)", buffer_text(&why),
		   figure_span(MAX(member_number(refusals, "seconds_ago"), 0.1)).text,
		   is_refused_now ? "" : " It can make files again now.");
}

void explain_containment(const json_t *page, const json_t *holder, struct buffer *out)
{
	json_auto_t *rows = all_rows(holder);
	const json_t *first = json_array_get(rows, 0), *row;
	bool is_ready = streq(member_text(json_object_get(page, "contain"), "state"), "ready");
	AUTO(buffer_free) struct buffer lines = { 0 };
	size_t i;

	json_array_foreach(rows, i, row) {
		struct containment_view view = containment_view_of(row);

		if (view.timed)
			put_state(&view, &lines);
		else if (view.word)
			prose_line(&lines, 0, "Not contained, though it fills %s. %s",
				   member_text(row, "fs"), view.bar_explanation);
	}
	if (member_amount(first, "creates_refused"))
		put_refusals(first, explain_refusal_word(holder), &lines);
	else if (is_ready && !lines.length && json_object_get(first, "creates_refused"))
		prose_line(&lines, 0, "nodetally has refused none of its creates%s.",
			   streq(member_text(holder, "kind"), "cgroup")
				   ? " since the cgroup was made"
				   : "");
	if (lines.length)
		buffer_printf(out, "\n%s", lines.data);
}

void explain_other_containments(const json_t *gauge, const json_t *shown, struct buffer *out)
{
	AUTO(free_memory) char *shown_name = page_holder_name(shown);
	const json_t *holder;
	size_t i, count = 0;

	json_array_foreach(json_object_get(gauge, "contained"), i, holder) {
		struct containment_view view = containment_view_of(holder);
		AUTO(free_memory) char *name = page_holder_name(holder);
		AUTO(buffer_free) struct buffer figures = { 0 };

		if (!view.timed || streq(name, shown_name) || ++count > OTHERS_NAMED)
			continue;
		containment_put_figures(&view, &figures);
		prose_line(out, 2, "%s: %s, %s", view.word, name, figures.data);
	}
	if (count > OTHERS_NAMED)
		prose_line(out, 2, "and %zu more; rank lists them.", count - OTHERS_NAMED);
}
