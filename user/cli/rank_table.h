/* The table that `rank` prints. */
#pragma once

#include "cli/rank_decode.h"

/*
 * Lists the first `rows` pods and `rows` cgroups of each filesystem, or all if `rows` is 0. The
 * main holder and those that would go are always listed.
 */
void rank_table_render(const struct rank_reply *reply, size_t rows, struct buffer *out);
