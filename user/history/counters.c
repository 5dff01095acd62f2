#include "history/counters.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/json.h"

#define LABEL_SET(label, text) snprintf(memset(label, 0, sizeof(label)), sizeof(label), "%s", text)

uint64_t total_read(const struct decision_counters *counters, const char *format, ...)
{
	AUTO(free_memory) char *name = FORMATTED(format);
	const struct nt_total *total = table_find(&counters->totals, hash_text(name));

	return total ? total->value : 0;
}

__u64 *total_edit(struct decision_counters *counters, const char *format, ...)
{
	AUTO(free_memory) char *name = FORMATTED(format);
	struct nt_total *total = table_get(&counters->totals, hash_text(name));

	LABEL_SET(total->name, name);
	return &total->value;
}

static uint64_t series_key(const struct nt_sum *sum)
{
	const size_t start = offsetof(struct nt_sum, action);

	return hash_add(HASH_START, (const char *)sum + start,
			offsetof(struct nt_sum, workload) + sizeof(sum->workload) - start);
}

/* The others are as few as the combinations of action, trigger and result, and always have room. */
static bool names_a_namespace(const struct nt_sum *sum)
{
	return *sum->namespace && !streq(sum->namespace, OTHERS_LABEL);
}

/* Whether one more series fits among those of `namespace`, or among all for NULL. */
static bool make_room(struct table *sums, const char *namespace, size_t limit, uint64_t now_ms)
{
	const struct nt_sum *idlest = NULL;
	size_t count = 0;

	TABLE_EACH(struct nt_sum, sum, sums) {
		if (!names_a_namespace(sum) || (namespace && !streq(sum->namespace, namespace)))
			continue;
		count++;
		if (!idlest || sum->last_ms < idlest->last_ms)
			idlest = sum;
	}
	if (count < limit)
		return true;
	if (!idlest || now_ms < idlest->last_ms + SERIES_IDLE_MS)
		return false;
	table_drop(sums, idlest);
	return true;
}

static bool is_known(const struct table *sums, const struct nt_sum *labels)
{
	return table_find(sums, series_key(labels));
}

static void labels_bound(struct table *sums, struct nt_sum *labels, uint64_t now_ms)
{
	if (!names_a_namespace(labels) || is_known(sums, labels))
		return;
	if (!make_room(sums, labels->namespace, SERIES_PER_NAMESPACE_MAX, now_ms))
		LABEL_SET(labels->workload, OTHERS_LABEL);
	if (is_known(sums, labels) || make_room(sums, NULL, SERIES_MAX, now_ms))
		return;
	LABEL_SET(labels->namespace, OTHERS_LABEL);
	LABEL_SET(labels->workload, OTHERS_LABEL);
}

void counters_add(struct decision_counters *counters, const json_t *fields, uint64_t now_ms,
		  uint64_t utc_ms)
{
	struct nt_sum labels = { .last_utc_ms = utc_ms, .last_ms = now_ms }, *sum;

	LABEL_SET(labels.action, member_text(fields, "action"));
	LABEL_SET(labels.trigger, member_text(fields, "trigger"));
	LABEL_SET(labels.result, member_text(fields, "result"));
	LABEL_SET(labels.namespace, member_text(fields, "namespace"));
	LABEL_SET(labels.workload, member_text(fields, "workload"));
	labels_bound(&counters->sums, &labels, now_ms);
	sum = table_get(&counters->sums, series_key(&labels));
	labels.count = sum->count + 1;
	*sum = labels;

	if (streq(labels.action, "evict"))
		++*total_edit(counters, TOTAL_EVICTIONS, member_text(fields, "resource"),
			      labels.trigger, labels.result);
	else if (streq(labels.action, "reclaim"))
		++*total_edit(counters, TOTAL_REMOVALS, labels.result);
}
