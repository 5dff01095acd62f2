#include <errno.h>
#include <jansson.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "cli/agents.h"
#include "cli/commands.h"
#include "cli/fleet_frame.h"
#include "cli/page_text.h"
#include "cli/prose.h"
#include "cli/rank_table.h"
#include "cli/source.h"
#include "cli/top_frame.h"

/* Without an agent nothing has been counted yet, so the walk has to end first. */
static int await_walk(struct rank_source *source, struct rank_reply *ranking, struct error *error)
{
	fputs("nodetally: no agent is running, so this is one walk of the pods' directories, "
	      "without pod names, growth or other holders\n",
	      stderr);
	while (agent_waiting_for(&source->own))
		source_wait(source, NULL, 0, UINT64_MAX);
	rank_reply_free(ranking);
	return source_fetch(source, ranking, error);
}

static int rank_cluster(struct options *options, struct error *error)
{
	AUTO(fleet_ranking_free) struct fleet_ranking ranking = { .namespace = options->namespace };
	int r = agents_ask(options, &(struct agent_query){ .page = "/v1/rank" }, fleet_ranking_add,
			   &ranking, error);

	if (r < 0)
		return r;
	fleet_ranking_sort(&ranking);
	if (options->output == OUTPUT_JSON) {
		json_auto_t *json = fleet_ranking_json(&ranking);

		page_print(json);
	} else {
		AUTO(top_frame_free)
		struct top_frame frame = fleet_frame_render(
			&ranking, &(struct fleet_view){ terminal_width(), .rows = options->rows });

		fputs(frame.text.data, stdout);
	}
	if (!ranking.node_count)
		return error_set(error, -EIO, "no agent answered; the output says why");
	return EXIT_OK;
}

static int rank_node(struct options *options, struct error *error)
{
	AUTO(source_close) struct rank_source source = { 0 };
	AUTO(buffer_free) struct buffer table = { 0 };
	AUTO(rank_reply_free) struct rank_reply ranking = { 0 };
	int r = source_open(&source, options, &ranking, error);

	if (r == 0 && source.counts_itself)
		r = await_walk(&source, &ranking, error);
	if (r < 0)
		return r;

	if (options->output == OUTPUT_JSON) {
		page_print(ranking.json);
		return EXIT_OK;
	}
	rank_table_render(&ranking, options->rows, &table);
	fputs(buffer_text(&table), stdout);
	return EXIT_OK;
}

int cmd_rank(struct options *options, struct error *error)
{
	return (options->cluster ? rank_cluster : rank_node)(options, error);
}
