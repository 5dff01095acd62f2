/* /v1/rank: the ranking and the verdict as JSON. `rank` and `top` draw from nothing else. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "serve/report.h"

void rank_json_render(const struct report *report, struct buffer *out);

/* For /v1/explain: the members that name a holder, and the others that it has on one gauge. */
json_t *rank_json_identity(const struct holder *holder);
json_t *rank_json_holder(const struct gauge_verdict *verdict, const struct holder_row *row);
