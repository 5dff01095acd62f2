/* The rows of `top`: each holder once, summed over the filesystems, with its rate of CPU use. */
#pragma once

#include "cli/rank_decode.h"
#include "config/options.h"

struct top_row {
	const struct rank_cpu_holder *holder;
	const char *workload; /* or NULL */
	int64_t inodes;
	int64_t reclaimable;
	struct rank_climb climb; /* the greatest on any filesystem */
	int64_t rate;
	double cores; /* negative until there are two samples */
	const char *verdict;
	bool would_go;
};

/* The caller frees `items`, which point into the reply. */
struct top_rows {
	struct top_row *items;
	size_t count;
};

/* `previous` is the reply before this one, or zeroed. */
struct top_rows top_rows_build(const struct rank_reply *reply, const struct rank_reply *previous,
			       enum sort_key sort, bool pods_only);
