/* Tells people who is contained, or would be, and who is released: each once, through restarts. */
#pragma once

#include "act/contain_events.h"
#include "history/history.h"

/* Start with `history`, and what `sender` needs, set and the rest zero. */
struct contain_reporter {
	struct history *history;
	struct contain_events sender;
	uint64_t releases_due_ms;
};

void contain_report(struct contain_reporter *reporter, const struct snapshot *snapshot,
		    const struct verdict *verdict);
void contain_reporter_free(struct contain_reporter *reporter);
