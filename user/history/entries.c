#include "history/entries.h"

#include <ctype.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/hash.h"
#include "base/json.h"

#define TEXT_MAX     900
#define POD_NAME_MAX 253

/* What was decided about whom. Every other member is evidence. */
static const char *const brief_keys[] = {
	"action",   "result",	     "trigger", "resource", "fs",     "namespace", "pod",   "uid",
	"workload", "workload_kind", "holder",	"reason",   "amount", "image",	   "taint",
};

static uint64_t hash_lower_case(const char *text)
{
	AUTO(free_memory) char *lower = xstrdup(text);

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return hash_text(lower);
}

/* The middle goes, since a path differs at its end, and a sentence begins with what matters. */
static void string_shorten(json_t *string, size_t limit)
{
	const char *text = json_string_value(string);
	size_t length = json_string_length(string), head = limit / 2, tail = length - limit / 2;
	AUTO(free_memory) char *cut = NULL;

	if (length <= limit)
		return;
	while (head > 0 && (text[head] & 0xc0) == 0x80)
		head--;
	while ((text[tail] & 0xc0) == 0x80)
		tail++;
	cut = xasprintf("%.*s...%s", (int)head, text, text + tail);
	json_string_set_nocheck(string, cut);
}

/* NOLINTNEXTLINE(misc-no-recursion): evidence is two levels deep */
static void texts_shorten(json_t *object, size_t limit)
{
	const char *key;
	json_t *value;

	json_object_foreach(object, key, value) {
		bool is_name = streq(key, "namespace") || streq(key, "pod");

		if (json_is_object(value))
			texts_shorten(value, limit);
		else if (json_is_string(value))
			string_shorten(value, is_name && limit ? MAX(limit, POD_NAME_MAX) : limit);
	}
}

static bool json_store(struct nt_decision *entry, const json_t *fields, size_t text_limit)
{
	const size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(15);
	json_auto_t *evidence = json_deep_copy(fields), *all = json_object();
	size_t length;

	texts_shorten(evidence, text_limit);
	for (size_t i = 0; i < ARRAY_SIZE(brief_keys); i++)
		if (json_object_get(evidence, brief_keys[i]))
			json_object_set(all, brief_keys[i],
					json_object_get(evidence, brief_keys[i]));
	entry->brief_length = (uint16_t)(json_dumpb(all, NULL, 0, flags) - 1);
	json_object_update_missing(all, evidence);
	memset(entry->json, 0, sizeof(entry->json));
	length = json_dumpb(all, entry->json, sizeof(entry->json), flags);
	return length < sizeof(entry->json);
}

static enum nt_decision_kind kind_of(const json_t *fields)
{
	const char *action = member_text(fields, "action");

	if (streq(action, "evict"))
		return streq(member_text(fields, "result"), "observed") ? NT_DECISION_OBSERVED
									: NT_DECISION_EVICTION;
	if (streq(action, "contain") && !streq(member_text(fields, "result"), "contained"))
		return NT_DECISION_UNCONTAINED;
	if (streq(action, "contain"))
		return streq(member_text(fields, "trigger"), "limit") ? NT_DECISION_LIMIT
								      : NT_DECISION_CONTAINMENT;
	return streq(action, "hold") ? NT_DECISION_HOLD : NT_DECISION_OTHER;
}

void entry_fill(struct nt_decision *entry, const json_t *fields)
{
	size_t limit = TEXT_MAX;

	/* With no text left it fits, since the members are few and have our own names. */
	while (!json_store(entry, fields, limit) && limit > 0)
		limit = limit * 3 / 4;
	entry->kind = (uint8_t)kind_of(fields);
	entry->namespace = hash_text(member_text(fields, "namespace"));
	entry->pod = hash_text(member_text(fields, "pod"));
	entry->workload = hash_text(member_text(fields, "workload"));
	entry->workload_kind = hash_lower_case(member_text(fields, "workload_kind"));
}

static int by_kind(const void *a, const void *b)
{
	return ORDER((*(const struct nt_decision *const *)a)->kind,
		     (*(const struct nt_decision *const *)b)->kind);
}

static int by_namespace(const void *a, const void *b)
{
	return ORDER((*(const struct nt_decision *const *)a)->namespace,
		     (*(const struct nt_decision *const *)b)->namespace);
}

static int by_workload(const void *a, const void *b)
{
	return ORDER((*(const struct nt_decision *const *)a)->workload,
		     (*(const struct nt_decision *const *)b)->workload);
}

static int by_sequence(const void *a, const void *b)
{
	return ORDER((*(const struct nt_decision *const *)a)->sequence,
		     (*(const struct nt_decision *const *)b)->sequence);
}

/* Narrows `*set` to its largest run of equals, if that is more than a fair share. */
static bool narrow(const struct nt_decision ***set, size_t *count, comparison_fn_t compare)
{
	const struct nt_decision **all = *set, **largest = all;
	size_t most = 0;

	qsort(all, *count, sizeof(void *), compare);
	for (size_t start = 0, end = 0; start < *count; start = end) {
		while (end < *count && compare(&all[start], &all[end]) == 0)
			end++;
		if (end - start > most) {
			most = end - start;
			largest = &all[start];
		}
	}
	if (most <= FAIR_ENTRIES)
		return false;
	*set = largest;
	*count = most;
	return true;
}

const struct nt_decision *entries_most_expendable(const struct table *entries)
{
	size_t count;
	AUTO(free_memory)
	const struct nt_decision **all =
		entries_select(entries, &(struct entry_filter){ 0 }, &count);
	const struct nt_decision **set = all;

	if (narrow(&set, &count, by_kind) && narrow(&set, &count, by_namespace))
		narrow(&set, &count, by_workload);
	qsort(set, count, sizeof(void *), by_sequence);
	return *set;
}

const struct nt_decision **entries_select(const struct table *entries,
					  const struct entry_filter *filter, size_t *count)
{
	const struct nt_decision **chosen = xcalloc(table_count(entries) + 1, sizeof(void *));
	uint64_t namespace = hash_text(filter->namespace ?: ""),
		 name = hash_text(filter->name ?: "");
	uint64_t kind = hash_lower_case(filter->kind ?: "");

	*count = 0;
	TABLE_EACH(struct nt_decision, entry, entries) {
		bool named = entry->workload == name || (!filter->kind && entry->pod == name);

		if (entry->last_utc_ms >= filter->since_utc_ms && (!filter->name || named) &&
		    (!filter->namespace || entry->namespace == namespace) &&
		    (!filter->kind || entry->workload_kind == kind))
			chosen[(*count)++] = entry;
	}
	qsort(chosen, *count, sizeof(void *), by_sequence);
	return chosen;
}
