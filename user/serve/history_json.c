#include "serve/history_json.h"

#include <errno.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/utc.h"
#include "history/entries.h"

#define HISTORY_JSON_VERSION 1

struct history_query {
	struct entry_filter filter;
	size_t limit; /* 0: none */
	bool evidence;
};

static int query_parse(const struct history_arguments *given, uint64_t now_utc_ms,
		       struct history_query *out, struct error *error)
{
	const char *limit = given->limit ?: "0", *evidence = given->evidence ?: "true";
	uint64_t since_ms = now_utc_ms;

	if (given->since && duration_parse_age(given->since, &since_ms, error) < 0)
		return -EINVAL;
	if (!*limit || limit[strspn(limit, "0123456789")])
		return error_set(error, -EINVAL, "limit is not a count; give one such as 50");
	if (!streq(evidence, "true") && !streq(evidence, "false"))
		return error_set(error, -EINVAL, "evidence is not a switch; give true or false");
	*out = (struct history_query){
		{ given->namespace, given->kind, given->name, excess(now_utc_ms, since_ms) },
		strtoul(limit, NULL, 10),
		streq(evidence, "true"),
	};
	return 0;
}

/* Takes `object`, and leaves it open for more members. */
static void put_members(struct buffer *out, json_t *object)
{
	AUTO(free_memory) char *text = json_dumps(object, JSON_COMPACT);

	buffer_append(out, text, strlen(text) - 1);
	json_decref(object);
}

static json_t *head_json(const struct history *history, const char *node_name, uint64_t now_utc_ms)
{
	const struct decision_counters *counters = &history->counters;
	uint64_t dropped = total_read(counters, TOTAL_DROPPED);
	struct utc_text dropped_until = utc_format(total_read(counters, TOTAL_DROPPED_UNTIL));

	return json_pack("{si ss? ss ss sI ss?}", "version", HISTORY_JSON_VERSION, "node",
			 node_name, "time", utc_format(now_utc_ms).text, "began",
			 utc_format(total_read(counters, TOTAL_BEGAN)).text, "dropped",
			 (json_int_t)dropped, "dropped_until", dropped ? dropped_until.text : NULL);
}

static void put_entry(struct buffer *out, const struct nt_decision *entry, bool evidence)
{
	size_t length = strnlen(entry->json, sizeof(entry->json));

	buffer_printf(out, "{\"first\":\"%s\",\"last\":\"%s\",\"count\":%" PRIu64 ",",
		      utc_format(entry->first_utc_ms).text, utc_format(entry->last_utc_ms).text,
		      (uint64_t)entry->count);
	/* Without its braces. */
	buffer_append(out, entry->json + 1,
		      excess(MIN(excess(length, 1), evidence ? length : entry->brief_length), 1));
	buffer_putc(out, '}');
}

unsigned history_json_render(const struct history *history, const char *node_name,
			     const struct history_arguments *arguments, struct buffer *out)
{
	AUTO(free_memory) const struct nt_decision **entries = NULL;
	uint64_t now_utc_ms = utc_now_ms();
	struct history_query query = { 0 };
	struct error error;
	size_t count, first;

	if (query_parse(arguments, now_utc_ms, &query, &error) < 0) {
		AUTO(free_memory) char *problem = text_to_utf8(error.text);

		put_members(out, json_pack("{ss}", "error", problem));
		buffer_puts(out, "}\n");
		return 400;
	}
	entries = entries_select(&history->entries, &query.filter, &count);
	first = query.limit ? excess(count, query.limit) : 0;

	put_members(out, head_json(history, node_name, now_utc_ms));
	buffer_printf(out, ",\"matched\":%zu,\"decisions\":[", count);
	for (size_t i = first; i < count; i++) {
		buffer_puts(out, i > first ? ",\n" : "\n");
		put_entry(out, entries[i], query.evidence);
	}
	buffer_puts(out, "]}\n");
	return 200;
}
