/*
 * A deleted file is its maker's until a search finds that only another holder has it open. This
 * says when to search, and what may be concluded meanwhile.
 */
#pragma once

#include "policy/ranking.h"

/* How often to look whether the search that a victim waits for has ended. */
#define SEARCH_LOOK_MS 20

/* Whether evicting or containing a holder is to wait for a search. `group` may be NULL. */
bool kept_search_is_awaited(const struct gauge_verdict *verdict, const struct holder_row *victim,
			    const struct group *group);

/* It needs the pressure, but no ranking. */
enum search_need kept_search_need(const struct policy_context *context,
				  const struct gauge_verdict *verdict);

/* Whether deleted files are most of what it is blamed for outside its own directories. */
bool row_is_keeper(const struct holder_row *row);
