#include <jansson.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/rank_table.h"
#include "cli/source.h"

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

int cmd_rank(struct options *options, struct error *error)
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
		json_dumpf(ranking.json, stdout,
			   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
		putchar('\n');
		return EXIT_OK;
	}
	rank_table_render(&ranking, options->rows, &table);
	fputs(buffer_text(&table), stdout);
	return EXIT_OK;
}
