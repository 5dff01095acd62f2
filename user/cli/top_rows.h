/* The rows of `top`: each holder once, summed over the filesystems, with its rate of CPU use. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "config/options.h"

struct top_row {
	char *name;
	char *workload;
	bool is_pod;
	int64_t inodes;
	int64_t reclaimable;
	int64_t climb; /* the greatest on any filesystem */
	double climb_seconds;
	int64_t rate;
	double cores;		/* negative until there are two samples */
	double requested_cores; /* 0 if none */
	const char *verdict;	/* points into the ranking */
	bool would_go;
};

struct top_rows {
	struct top_row *items;
	size_t count;
};

/* `previous` is the ranking before this one, or NULL. */
struct top_rows top_rows_build(const json_t *ranking, const json_t *previous, enum sort_key sort,
			       bool pods_only);
void top_rows_free(struct top_rows *rows); /* for AUTO */
