#include "cli/history_summary.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/json.h"

#define REASONS_MAX 4

/* SUMMARY_COUNTS for a decision that is against nobody. */
static enum summary_count count_of(const json_t *decision)
{
	const char *action = member_text(decision, "action");
	const char *result = member_text(decision, "result");

	if (!*member_text(decision, "workload") && !*member_text(decision, "holder"))
		return SUMMARY_COUNTS;
	if (streq(action, "hold"))
		return SUMMARY_HELD;
	if (streq(action, "contain"))
		return streq(result, "contained")  ? SUMMARY_CONTAINED
		       : streq(result, "observed") ? SUMMARY_WOULD_CONTAIN
		       : streq(result, "failed")   ? SUMMARY_CANNOT_CONTAIN
						   : SUMMARY_COUNTS;
	if (!streq(action, "evict") || streq(result, "gone"))
		return SUMMARY_COUNTS;
	if (streq(result, "evicted"))
		return SUMMARY_EVICTED;
	if (streq(result, "observed"))
		return SUMMARY_OBSERVED;
	return streq(result, "blocked") || streq(result, "failed") ? SUMMARY_REFUSED
								   : SUMMARY_UNKNOWN;
}

static struct summary_row *row_get(struct history_summary *summary, const char *namespace,
				   const char *kind, const char *name)
{
	uint64_t key = hash_add(HASH_START, namespace, strlen(namespace) + 1);
	struct summary_row *row;

	key = hash_add(hash_add(key, kind, strlen(kind) + 1), name, strlen(name));
	if (summary->count >= SUMMARY_ROWS_MAX && !table_find(&summary->table, key)) {
		key = 0;
		namespace = kind = "";
		name = "(all others)";
	}
	summary->table.value_size = sizeof(*row);
	row = table_get(&summary->table, key);
	if (!row->name) {
		row->namespace = arena_strdup(&summary->arena, namespace);
		row->kind = arena_strdup(&summary->arena, kind);
		row->name = arena_strdup(&summary->arena, name);
		*APPEND(summary->rows, summary->count) = row;
	}
	return row;
}

static void reason_add(struct history_summary *summary, struct summary_row *row,
		       const json_t *decision)
{
	const char *reason = member_text(decision, "reason");
	AUTO(free_memory)
	char *text = xasprintf("%s (%s)", *reason ? reason : member_text(decision, "result"),
			       member_text(decision, "trigger"));

	if (row->reasons.count < REASONS_MAX)
		strings_add_once(&summary->arena, &row->reasons, text);
}

void history_summary_add(struct history_summary *summary, const json_t *decision, size_t node)
{
	const char *workload = member_text(decision, "workload");
	const char *last = member_text(decision, "last");
	bool bytes = streq(member_text(decision, "resource"), fs_resource_name(FS_BYTES));
	json_int_t amount = json_integer_value(json_object_get(decision, "amount"));
	enum summary_count count = count_of(decision);
	struct summary_row *row;
	uint64_t *largest;

	if (count == SUMMARY_COUNTS)
		return;
	row = row_get(summary, member_text(decision, "namespace"),
		      member_text(decision, "workload_kind"),
		      *workload ? workload : member_text(decision, "holder"));
	row->counts[count]++;
	row->nodes += row->last_node != node;
	row->last_node = node;
	largest = &row->largest[bytes ? FS_BYTES : FS_INODES];
	*largest = MAX(*largest, (uint64_t)MAX(amount, 0));
	if (strcmp(last, row->last) > 0)
		snprintf(row->last, sizeof(row->last), "%s", last);
	reason_add(summary, row, decision);
	if (count == SUMMARY_OBSERVED) {
		summary->observing_nodes += summary->last_observing_node != node;
		summary->last_observing_node = node;
	}
}

static uint64_t pods_lost(const struct summary_row *row)
{
	return row->counts[SUMMARY_EVICTED] + row->counts[SUMMARY_OBSERVED] +
	       row->counts[SUMMARY_UNKNOWN];
}

static int worst_first(const void *left, const void *right)
{
	const struct summary_row *a = *(const struct summary_row *const *)left;
	const struct summary_row *b = *(const struct summary_row *const *)right;
	int order = ORDER(pods_lost(b), pods_lost(a));

	for (enum summary_count count = 0; count < SUMMARY_COUNTS; count++)
		order = order ?: ORDER(b->counts[count], a->counts[count]);
	return order ?: strcmp(a->namespace, b->namespace) ?: strcmp(a->name, b->name) ?: strcmp(a->kind, b->kind);
}

void history_summary_sort(struct history_summary *summary)
{
	if (summary->count)
		qsort(summary->rows, summary->count, sizeof(void *), worst_first);
}

void history_summary_free(struct history_summary *summary)
{
	arena_free(&summary->arena);
	table_free(&summary->table);
	free(TAKE(summary->rows));
}

static json_t *row_json(const struct summary_row *row)
{
	static const char *const names[SUMMARY_COUNTS] = {
		"evicted",	 "observed",	   "unknown", "contained",
		"would_contain", "cannot_contain", "refused", "held",
	};
	json_t *reasons = json_array();
	json_t *json = *row->kind ? json_pack("{ss ss ss}", "namespace", row->namespace, "workload",
					      row->name, "workload_kind", row->kind)
				  : json_pack("{ss}", "holder", row->name);

	for (enum summary_count count = 0; count < SUMMARY_COUNTS; count++)
		json_object_set_new(json, names[count],
				    json_integer((json_int_t)row->counts[count]));
	for (size_t i = 0; i < row->reasons.count; i++)
		json_array_append_new(reasons, json_string(row->reasons.items[i]));
	json_object_update_new(json, json_pack("{sI sI sI ss? so}", "nodes", (json_int_t)row->nodes,
					       "most_inodes", (json_int_t)row->largest[FS_INODES],
					       "most_bytes", (json_int_t)row->largest[FS_BYTES],
					       "last", row->last, "reasons", reasons));
	return json;
}

json_t *history_summary_json(const struct history_summary *summary)
{
	json_t *rows = json_array();

	for (size_t i = 0; i < summary->count; i++)
		json_array_append_new(rows, row_json(summary->rows[i]));
	return rows;
}
