/* `nodetally history` for people: the decisions or their summary, then how far back they reach. */
#pragma once

#include "cli/history_view.h"

/* Of a finished view. */
void history_table_render(const struct history_view *view, struct buffer *out);
