/* The table that `rank` prints. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Lists at most `rows` pods and `rows` cgroups per filesystem, and those that would go. 0 lists
 * all. */
void rank_table_render(const json_t *ranking, size_t rows, struct buffer *out);
