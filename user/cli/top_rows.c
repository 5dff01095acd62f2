#include "cli/top_rows.h"

#include <stdlib.h>

#include "base/alloc.h"

#define DESCENDING(a, b) ORDER(b, a)

#define LEAST_CORES 0.005 /* less is shown as 0.00 */

static int compare_key(const void *key, const void *row)
{
	return strcmp(key, ((const struct top_row *)row)->holder->id.key);
}

static int compare_by_key(const void *left, const void *right)
{
	return compare_key(((const struct top_row *)left)->holder->id.key, right);
}

void top_order_set(struct top_order *order, enum sort_key sort)
{
	order->sort = sort;
	if (sort == SORT_INODES || sort == SORT_BYTES)
		order->resource = sort == SORT_BYTES ? FS_BYTES : FS_INODES;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct top_order *order = context;
	const struct top_row *a = left, *b = right;
	const struct top_amounts *of_a = &a->of[order->resource], *of_b = &b->of[order->resource];
	const int by_amount = DESCENDING(of_a->held, of_b->held);
	const int by[] = {
		[SORT_INODES] = by_amount,
		[SORT_BYTES] = by_amount,
		[SORT_GROWTH] = DESCENDING(of_a->climb.gain, of_b->climb.gain),
		[SORT_RATE] = DESCENDING(of_a->rate, of_b->rate),
		[SORT_CPU] = DESCENDING(a->cores, b->cores),
		[SORT_WAIT] = DESCENDING(a->waiting, b->waiting),
		[SORT_NAME] = strcmp(a->holder->id.name, b->holder->id.name),
	};

	if (order->sort == SORT_INODES && a->containment.timed != b->containment.timed)
		return DESCENDING(a->containment.timed, b->containment.timed);
	return by[order->sort] ?: by_amount ?: by[SORT_CPU] ?: by[SORT_NAME];
}

static struct top_row *find_row(const struct top_rows *rows, const char *key)
{
	return bsearch(key, rows->items, rows->count, sizeof(*rows->items), compare_key);
}

static void add_holder(const struct top_rows *rows, const struct rank_holder *holder,
		       enum fs_resource resource, enum fs_resource chosen, bool evicts, bool spared)
{
	struct top_row *row = find_row(rows, holder->id.key);
	struct top_amounts *amounts;
	bool holds_most;

	if (!row)
		return;
	amounts = &row->of[resource];
	/* Show the gravest verdict, else that of the filesystem where it holds most. */
	holds_most = !*row->verdict || (resource == chosen && holder->amount >= amounts->held);
	if (holder->is_victim)
		row->verdict = spared ? "observed" : "evict";
	else if (!streq(row->verdict, "evict") && !streq(row->verdict, "observed") &&
		 (holder->would_go || (!row->would_go && holds_most)))
		row->verdict = holder->reason;
	if (holder->containment.timed &&
	    containment_order(&holder->containment, &row->containment) < 0)
		row->containment = holder->containment;
	row->evicted |= holder->is_victim && evicts && !spared;
	row->would_go |= holder->would_go;
	row->workload = row->workload ?: holder->workload;
	amounts->held += holder->amount;
	amounts->reclaimable += holder->reclaimable;
	amounts->rate += holder->rate;
	if (holder->own_climb.gain > amounts->climb.gain)
		amounts->climb = holder->own_climb;
}

const char *top_row_verdict(const struct top_row *row)
{
	return row->containment.timed && !row->evicted ? row->containment.word : row->verdict;
}

/* A host has dozens of cgroups that hold nothing and do nothing. On a busy one, all wait a little.
 */
static void drop_idle_cgroups(struct top_rows *rows, enum sort_key sort)
{
	size_t kept = 0;

	for (const struct top_row *row = rows->items; row < rows->items + rows->count; row++)
		if (row->holder->id.is_pod || row->of[FS_INODES].held || row->of[FS_BYTES].held ||
		    row->cores >= LEAST_CORES ||
		    (sort == SORT_WAIT && row->waiting >= LEAST_CORES) || row->containment.timed)
			rows->items[kept++] = *row;
	rows->count = kept;
}

/* A volume is on one filesystem, so it comes once for each resource. */
static void add_volume(struct top_rows *rows, const struct rank_volume *volume,
		       enum fs_resource resource, enum fs_resource chosen)
{
	struct top_row *row = rows->items;

	while (row < rows->items + rows->count && compare_key(volume->holder.id.key, row))
		row++;
	if (row == rows->items + rows->count)
		rows->items[rows->count++] =
			(struct top_row){ &volume->holder, volume->claim, .cores = -1 };
	row->of[resource] = (struct top_amounts){ .held = volume->amount,
						  .climb = volume->climb,
						  .rate = volume->rate };
	if (!row->verdict || resource == chosen)
		row->verdict = volume->blame;
}

/* Counters that have fallen have started anew. */
static void set_cpu_rates(struct top_row *row, const struct rank_cpu_holder *before, double elapsed)
{
	const struct rank_cpu_holder *now = row->holder;

	if (now->seconds < before->seconds)
		return;
	row->cores = (now->seconds - before->seconds) / elapsed;
	row->has_waits = now->has_waits && before->has_waits &&
			 now->wait_seconds >= before->wait_seconds &&
			 now->throttled_seconds >= before->throttled_seconds;
	if (row->has_waits) {
		row->waiting = (now->wait_seconds - before->wait_seconds) / elapsed;
		row->throttled = (now->throttled_seconds - before->throttled_seconds) / elapsed;
	}
}

static size_t most_rows(const struct rank_reply *reply)
{
	size_t count = reply->cpu_holder_count;

	for (size_t g = 0; g < reply->gauge_count; g++)
		count += reply->gauges[g].volume_count;
	return count;
}

struct top_rows top_rows_build(const struct rank_reply *reply, const struct rank_reply *previous,
			       struct top_order order)
{
	struct top_rows rows = { .items = xcalloc(most_rows(reply), sizeof(*rows.items)) };
	double elapsed = (double)(reply->monotonic_ms - previous->monotonic_ms) / 1000;

	for (size_t i = 0; i < reply->cpu_holder_count; i++)
		if (!order.pods_only || reply->cpu_holders[i].id.is_pod)
			rows.items[rows.count++] = (struct top_row){ &reply->cpu_holders[i],
								     .cores = -1, .verdict = "" };
	qsort(rows.items, rows.count, sizeof(*rows.items), compare_by_key);

	for (size_t g = 0; g < reply->gauge_count; g++)
		for (size_t i = 0; i < reply->gauges[g].holder_count; i++)
			add_holder(&rows, &reply->gauges[g].holders[i], reply->gauges[g].resource,
				   order.resource, reply->evicts,
				   reply->evicts && reply->gauges[g].victim_observed);
	for (size_t i = 0; i < previous->cpu_holder_count && elapsed > 0; i++) {
		const struct rank_cpu_holder *before = &previous->cpu_holders[i];
		struct top_row *row = find_row(&rows, before->id.key);

		if (row)
			set_cpu_rates(row, before, elapsed);
	}
	drop_idle_cgroups(&rows, order.sort);
	for (size_t g = 0; g < reply->gauge_count && !order.pods_only; g++)
		for (size_t i = 0; i < reply->gauges[g].volume_count; i++)
			add_volume(&rows, &reply->gauges[g].volumes[i], reply->gauges[g].resource,
				   order.resource);
	qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, &order);
	return rows;
}
