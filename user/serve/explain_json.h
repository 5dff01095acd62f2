/* The page /v1/explain. It is begun from a report, and ended once the walk has. */
#pragma once

#include "base/buffer.h"
#include "serve/explain_places.h"
#include "serve/report.h"

#define CHART_POINTS 61

enum walk_state {
	WALK_DONE,
	WALK_NOT_ASKED,
	WALK_NOWHERE, /* no directory of the holder is known */
	WALK_BUSY,
	WALK_STALLED,
};

/* It keeps nothing of the report. */
struct explanation {
	json_t *page;
	uint64_t window_ms[FS_RESOURCES]; /* for the walk's rates; 0 without a climb */
	struct kernel_account kernel[FS_RESOURCES];
	struct arena arena;
};

/* Returns the holder to walk, which is the worst of those that `target` names; or NULL. */
const struct holder *explanation_begin(struct explanation *explanation, const struct report *report,
				       const char *target);

/* Writes the page, and returns its HTTP status. `usage` is for WALK_DONE. */
unsigned explanation_end(struct explanation *explanation, enum walk_state state,
			 const struct usage *usage, struct buffer *out);

void explanation_free(struct explanation *explanation);
