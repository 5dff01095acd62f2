/* The histories of one node or of thousands, merged in bounded memory as the replies come. */
#pragma once

#include <jansson.h>

#include "cli/agent_query.h"
#include "cli/history_summary.h"
#include "cli/unanswered.h"
#include "config/options.h"

/* Start with what comes before `decisions` set, and the rest zero. */
struct history_view {
	bool summarizes;
	size_t limit;	       /* the newest so many decisions are kept; not 0 */
	const char *target;    /* as it was asked for, or NULL */
	uint64_t since_utc_ms; /* 0 without --since */
	size_t width;	       /* of the terminal; 0 for a pipe, where no line is broken */

	struct merged_decision {
		json_t *json; /* with its `node` */
		const char *last, *node;
		size_t place; /* in its node's reply */
	} * decisions;	      /* oldest first, after history_view_finish */
	size_t count;
	uint64_t matched;
	struct history_summary summary;

	struct node_reach {
		char *node; /* "" for a standalone agent */
		char *began;
		char *dropped_until; /* NULL if it has dropped nothing */
	} * nodes;		     /* that answered; by name, after history_view_finish */
	size_t node_count;
	struct unanswered unanswered;
};

/* The page for these options, to be freed. NULL with `error` set if the target is not one. */
char *history_page_for(const struct options *options, struct error *error);

/* An agent_reply_handler, whose context is the view. */
void history_view_add(const struct agent_reply *reply, void *context);
void history_view_finish(struct history_view *view);
void history_view_free(struct history_view *view);

/* From when on nothing is missing. */
const char *reach_complete_since(const struct node_reach *reach);

json_t *history_view_json(const struct history_view *view);
