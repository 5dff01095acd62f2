#include <errno.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/history_table.h"

/* With no answer at all, "no decisions" would be a guess. */
static int check_answers(const struct history_view *view, struct error *error)
{
	for (size_t i = 0; i < view->node_count; i++)
		if (!view->nodes[i].problem)
			return 0;
	if (view->node_count == 0)
		return error_set(error, -ENOENT, "there is no node to ask; check --context");
	return error_set(error, -EIO, "no agent gave its history; %s%s%s", view->nodes->node,
			 *view->nodes->node ? ": " : "", view->nodes->problem);
}

int cmd_history(struct options *options, struct error *error)
{
	AUTO(history_view_free)
	struct history_view view = { options->summary, .limit = options->limit ?: SIZE_MAX };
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
		json_dumpf(json, stdout,
			   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
		putchar('\n');
		return EXIT_OK;
	}
	history_table_render(&view, &table);
	fputs(buffer_text(&table), stdout);
	return EXIT_OK;
}
