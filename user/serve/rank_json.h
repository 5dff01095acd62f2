/* /v1/rank: the ranking and the verdict as JSON. `rank` and `top` draw from nothing else. */
#pragma once

#include "base/buffer.h"
#include "serve/report.h"

void rank_json_render(const struct report *report, struct buffer *out);
