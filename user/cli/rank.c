#include <jansson.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/rank_table.h"
#include "cli/source.h"

static const char about[] =
	"Prints pods by the inodes that evicting them would give back, with the largest\n"
	"directory of each and why it would or would not go. Other holders follow.";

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

int cmd_rank(int argc, char **argv)
{
	AUTO(options_free) struct options options = { 0 };
	AUTO(source_close) struct rank_source source = { 0 };
	AUTO(buffer_free) struct buffer table = { 0 };
	AUTO(rank_reply_free) struct rank_reply ranking = { 0 };
	struct error error;
	int status = flags_read(FOR_RANK, about, argc, argv, &options);

	if (status >= 0)
		return status;
	if (source_open(&source, &options, &ranking, &error) < 0 ||
	    (source.counts_itself && await_walk(&source, &ranking, &error) < 0))
		return cli_fail("%s", error.text);

	if (options.output == OUTPUT_JSON) {
		json_dumpf(ranking.json, stdout,
			   JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
		putchar('\n');
		return EXIT_OK;
	}
	rank_table_render(&ranking, options.rows, &table);
	fputs(buffer_text(&table), stdout);
	return EXIT_OK;
}
