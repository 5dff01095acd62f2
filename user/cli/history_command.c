#include <errno.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/utc.h"
#include "cli/agents.h"
#include "cli/commands.h"
#include "cli/history_table.h"
#include "cli/page_text.h"
#include "cli/prose.h"

/* With no answer at all, "no decisions" would be a guess. */
static int check_answers(const struct history_view *view, struct error *error)
{
	const struct unanswered_node *first = view->unanswered.nodes;

	if (view->node_count)
		return 0;
	if (!first)
		return error_set(error, -ENOENT, "there is no node to ask; check --context");
	return error_set(error, -EIO, "no agent gave its history; %s%s%s", first->node,
			 *first->node ? ": " : "", first->problem);
}

int cmd_history(struct options *options, struct error *error)
{
	AUTO(history_view_free)
	struct history_view view = {
		.summarizes = options->summary,
		.limit = options->limit ?: SIZE_MAX,
		.target = options->target,
		.since_utc_ms =
			options->since_ms ? MAX(excess(utc_now_ms(), options->since_ms), 1) : 0,
		.width = terminal_width(),
	};
	AUTO(free_memory) char *page = history_page_for(options, error);
	AUTO(buffer_free) struct buffer table = { 0 };
	json_auto_t *json = NULL;
	int r;

	if (!page)
		return -EINVAL;
	/* Every node is asked: a pod of that name may have been on any. */
	r = agents_ask(options, &(struct agent_query){ .page = page }, history_view_add, &view,
		       error);
	if (r < 0)
		return r;
	history_view_finish(&view);
	r = check_answers(&view, error);
	if (r < 0)
		return r;

	if (options->output == OUTPUT_JSON) {
		json = history_view_json(&view);
		page_print(json);
		return EXIT_OK;
	}
	history_table_render(&view, &table);
	fputs(buffer_text(&table), stdout);
	return EXIT_OK;
}
