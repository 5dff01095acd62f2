#include "cli/top_rows.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "cli/rank_decode.h"

#define DESCENDING(a, b) ORDER(b, a)

static json_t *cpu_holders(const json_t *ranking)
{
	return json_object_get(json_object_get(ranking, "cpu"), "holders");
}

/* A JSON object serves as the hash table. */
static json_t *index_by_key(const json_t *holders)
{
	json_t *index = json_object(), *holder;
	size_t i;

	json_array_foreach(holders, i, holder)
		json_object_set(index, holder_key(holder), holder);
	return index;
}

static double cores_between(const json_t *before, const json_t *now, int64_t elapsed_ms)
{
	double used = member_number(now, "seconds") - member_number(before, "seconds");

	return before && elapsed_ms > 0 && used >= 0 ? used * 1000 / (double)elapsed_ms : -1;
}

static void add_filesystem(struct top_row *row, const json_t *fs, const json_t *holder)
{
	int64_t inodes = 0;
	const char *location;
	json_t *counts = json_object_get(holder, "inodes"), *count;
	const char *verdict = holder_verdict(fs, holder);
	const json_t *climb = json_object_get(holder, "own_climb");
	bool would_go = member_true(holder, "would_go");

	json_object_foreach(counts, location, count)
		inodes += member_integer(counts, location);

	/*
	 * The verdict that matters: the gravest, else that of the filesystem where it holds most.
	 */
	if (!streq(row->verdict, "evict") &&
	    (would_go || (!row->would_go && inodes >= row->inodes)))
		row->verdict = verdict;
	row->would_go |= would_go;
	row->inodes += inodes;
	row->reclaimable += member_integer(holder, "reclaimable");
	if (member_integer(climb, "gain") > row->climb) {
		row->climb = member_integer(climb, "gain");
		row->climb_seconds = member_number(climb, "seconds");
	}
	row->workload = row->workload ?: holder_workload(holder);
	row->rate += member_integer(holder, "rate") + member_integer(holder, "elsewhere_rate");
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct top_row *a = left, *b = right;
	const int by[] = {
		[SORT_INODES] = DESCENDING(a->inodes, b->inodes),
		[SORT_GROWTH] = DESCENDING(a->climb, b->climb),
		[SORT_RATE] = DESCENDING(a->rate, b->rate),
		[SORT_CPU] = DESCENDING(a->cores, b->cores),
		[SORT_NAME] = strcmp(a->name, b->name),
	};

	return by[*(enum sort_key *)context] ?: by[SORT_INODES] ?: by[SORT_CPU] ?: by[SORT_NAME];
}

struct top_rows top_rows_build(const json_t *ranking, const json_t *previous, enum sort_key sort,
			       bool pods_only)
{
	int64_t elapsed_ms =
		member_integer(ranking, "monotonic_ms") - member_integer(previous, "monotonic_ms");
	const json_t *filesystems = json_object_get(ranking, "filesystems"), *fs, *holder;
	json_auto_t *before = index_by_key(cpu_holders(previous));
	json_auto_t *indexes = json_array();
	struct top_rows rows = { 0 };
	size_t i, f;

	json_array_foreach(filesystems, f, fs)
		json_array_append_new(indexes, index_by_key(json_object_get(fs, "holders")));
	json_array_foreach(cpu_holders(ranking), i, holder) {
		const char *key = holder_key(holder);
		struct top_row *row;

		if (pods_only && !holder_is_pod(holder))
			continue;
		row = APPEND(rows.items, rows.count);
		row->name = holder_name(holder);
		row->is_pod = holder_is_pod(holder);
		row->cores = cores_between(json_object_get(before, key), holder, elapsed_ms);
		row->requested_cores = member_number(holder, "requested_cores");
		row->verdict = "";
		json_array_foreach(filesystems, f, fs) {
			const json_t *standing = json_object_get(json_array_get(indexes, f), key);

			if (standing)
				add_filesystem(row, fs, standing);
		}
	}
	if (rows.items)
		qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, &sort);
	return rows;
}

void top_rows_free(struct top_rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		free(rows->items[i].name);
		free(rows->items[i].workload);
	}
	free(rows->items);
}
