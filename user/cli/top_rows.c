#include "cli/top_rows.h"

#include <stdlib.h>

#include "base/alloc.h"

#define DESCENDING(a, b) ORDER(b, a)

static int compare_key(const void *key, const void *row)
{
	return strcmp(key, ((const struct top_row *)row)->holder->id.key);
}

static int compare_by_key(const void *left, const void *right)
{
	return compare_key(((const struct top_row *)left)->holder->id.key, right);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct top_row *a = left, *b = right;
	const int by[] = {
		[SORT_INODES] = DESCENDING(a->inodes, b->inodes),
		[SORT_GROWTH] = DESCENDING(a->climb.gain, b->climb.gain),
		[SORT_RATE] = DESCENDING(a->rate, b->rate),
		[SORT_CPU] = DESCENDING(a->cores, b->cores),
		[SORT_NAME] = strcmp(a->holder->id.name, b->holder->id.name),
	};

	return by[*(enum sort_key *)context] ?: by[SORT_INODES] ?: by[SORT_CPU] ?: by[SORT_NAME];
}

static struct top_row *find_row(const struct top_rows *rows, const char *key)
{
	return bsearch(key, rows->items, rows->count, sizeof(*rows->items), compare_key);
}

static void add_holder(const struct top_rows *rows, const struct rank_holder *holder)
{
	struct top_row *row = find_row(rows, holder->id.key);

	if (!row)
		return;
	/* Show the gravest verdict, else that of the filesystem where it holds most. */
	if (!streq(row->verdict, "evict") &&
	    (holder->would_go || (!row->would_go && holder->inodes >= row->inodes)))
		row->verdict = holder->is_victim ? "evict" : holder->reason;
	row->would_go |= holder->would_go;
	row->inodes += holder->inodes;
	row->reclaimable += holder->reclaimable;
	row->rate += holder->rate;
	row->workload = row->workload ?: holder->workload;
	if (holder->own_climb.gain > row->climb.gain)
		row->climb = holder->own_climb;
}

struct top_rows top_rows_build(const struct rank_reply *reply, const struct rank_reply *previous,
			       enum sort_key sort, bool pods_only)
{
	struct top_rows rows = { .items = xcalloc(reply->cpu_holder_count, sizeof(*rows.items)) };
	double elapsed = (double)(reply->monotonic_ms - previous->monotonic_ms) / 1000;

	for (size_t i = 0; i < reply->cpu_holder_count; i++)
		if (!pods_only || reply->cpu_holders[i].id.is_pod)
			rows.items[rows.count++] = (struct top_row){ &reply->cpu_holders[i],
								     .cores = -1, .verdict = "" };
	qsort(rows.items, rows.count, sizeof(*rows.items), compare_by_key);

	for (size_t f = 0; f < reply->fs_count; f++)
		for (size_t i = 0; i < reply->filesystems[f].holder_count; i++)
			add_holder(&rows, &reply->filesystems[f].holders[i]);
	for (size_t i = 0; i < previous->cpu_holder_count && elapsed > 0; i++) {
		const struct rank_cpu_holder *before = &previous->cpu_holders[i];
		struct top_row *row = find_row(&rows, before->id.key);

		if (row && row->holder->seconds >= before->seconds)
			row->cores = (row->holder->seconds - before->seconds) / elapsed;
	}
	qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, &sort);
	return rows;
}
