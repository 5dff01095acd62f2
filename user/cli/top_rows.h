/* The rows of `top`: each holder once, summed over the filesystems, with its rate of CPU use. */
#pragma once

#include "cli/rank_decode.h"
#include "config/options.h"

/* What a holder has of one resource. */
struct top_amounts {
	int64_t held;
	int64_t reclaimable;
	struct rank_climb climb; /* the greatest on any filesystem */
	int64_t rate;
};

struct top_row {
	const struct rank_cpu_holder *holder;
	const char *workload; /* or a volume's claim, or NULL */
	struct top_amounts of[FS_RESOURCES];
	double cores; /* negative until there are two samples */
	bool has_waits;
	double waiting, throttled; /* threads, on average */
	const char *verdict;
	bool would_go;
	bool evicted;			     /* it is a victim, and not only named as one */
	struct containment_view containment; /* the gravest on any filesystem that has a state */
};

/* The caller frees `items`, which point into the reply. */
struct top_rows {
	struct top_row *items;
	size_t count;
};

struct top_order {
	enum sort_key sort;
	enum fs_resource resource; /* the one whose climb, rate and verdict come first */
	bool pods_only;
};

/* The word for its VERDICT column. */
const char *top_row_verdict(const struct top_row *row);

/* Sorting by inodes or by bytes also chooses that resource. */
void top_order_set(struct top_order *order, enum sort_key sort);

/* `previous` is the reply before this one, or zeroed. */
struct top_rows top_rows_build(const struct rank_reply *reply, const struct rank_reply *previous,
			       struct top_order order);
