#include "cli/containment_view.h"

#include "base/json.h"
#include "cli/page_text.h"
#include "cli/prose.h"
#include "policy/wording.h"

static enum containment_state state_named(const char *name)
{
	for (enum containment_state state = 0; state < CONTAINMENT_STATES; state++)
		if (streq(name, containment_state_name(state)))
			return state;
	return CONTAINMENT_NONE;
}

struct containment_view containment_view_of(const json_t *holder)
{
	const json_t *json = json_object_get(holder, "containment");
	const json_t *bar = json_object_get(holder, "not_contained");
	bool of_limit = streq(member_text(json, "trigger"), trigger_name(TRIGGER_LIMIT));
	const struct containment containment = { state_named(member_text(json, "state")),
						 .trigger =
							 of_limit ? TRIGGER_LIMIT : TRIGGER_HARD };
	struct containment_view view = {
		.active = containment.state == CONTAINMENT_ACTIVE,
		.of_limit = of_limit,
		.timed = containment.state,
		.seconds = member_number(json, "seconds"),
		.explanation = member_text(json, "explanation"),
		.bar = member_text(bar, "reason"),
		.bar_explanation = member_text(bar, "explanation"),
		.refused = member_amount(holder, "creates_refused"),
		.refused_seconds_ago =
			member_number(json_object_get(holder, "refusals"), "seconds_ago"),
	};

	if (containment.state)
		view.word = containment_word(&containment);
	else if (*view.bar)
		view.word = "not contained";
	return view;
}

/* A cause that goes on unchecked needs a person more than one that is held. */
static int containment_gravity(const struct containment_view *view)
{
	if (!view->word)
		return 0;
	if (view->of_limit)
		return view->active ? 2 : 1;
	return view->active ? 3 : 4;
}

int containment_order(const struct containment_view *a, const struct containment_view *b)
{
	return ORDER(containment_gravity(b), containment_gravity(a))
		       ?: ORDER(b->refused, a->refused);
}

void containment_put_figures(const struct containment_view *view, struct buffer *out)
{
	if (view->timed)
		buffer_printf(out, "for %s", figure_span(view->seconds).text);
	if (!view->refused)
		return;
	buffer_printf(out, "%s%s create%s refused", view->timed ? ", " : "",
		      exact_figure(FS_INODES, view->refused).text, view->refused == 1 ? "" : "s");
	if (!view->active)
		buffer_printf(out, ", the last %s ago",
			      figure_span(view->refused_seconds_ago).text);
}
