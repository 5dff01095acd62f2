#include "history/history.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/utc.h"
#include "history/entries.h"

/* How often states that have ended are looked for. */
#define SWEEP_MS 10000

uint64_t decision_key(const char *format, ...)
{
	AUTO(free_memory) char *text = FORMATTED(format);

	return hash_text(text);
}

void history_init(struct history *history)
{
	*history = (struct history){
		.entries.value_size = sizeof(struct nt_decision),
		.counters.sums.value_size = sizeof(struct nt_sum),
		.counters.totals.value_size = sizeof(struct nt_total),
	};
}

void history_free(struct history *history)
{
	table_free(&history->entries);
	table_free(&history->counters.sums);
	table_free(&history->counters.totals);
}

static void save(struct history *history)
{
	history->unsaved = false;
	if (history->save) {
		history->save(history, history->save_context);
		return;
	}
	table_forget_changes(&history->entries);
	table_forget_changes(&history->counters.sums);
}

static uint64_t utc_of(uint64_t ms)
{
	return utc_now_ms() - clock_now_ms() + ms;
}

static void touch(struct history *history, struct nt_decision *entry, uint64_t now_ms)
{
	entry->last_utc_ms = utc_of(now_ms);
	entry->first_utc_ms = MIN(entry->first_utc_ms ?: UINT64_MAX, entry->last_utc_ms);
	entry->sequence = ++history->sequence;
	history->unsaved = true;
}

static struct nt_decision *entry_get(struct history *history, uint64_t key)
{
	if (!table_find(&history->entries, key) && table_count(&history->entries) >= NT_DECISIONS) {
		const struct nt_decision *dropped = entries_most_expendable(&history->entries);
		__u64 *until_utc_ms = total_edit(&history->counters, TOTAL_DROPPED_UNTIL);

		*until_utc_ms = MAX(*until_utc_ms, dropped->last_utc_ms);
		++*total_edit(&history->counters, TOTAL_DROPPED);
		table_drop(&history->entries, dropped);
	}
	return table_get(&history->entries, key);
}

/* The time for which no agent ran is no gap. */
static bool still_lasts(const struct history *history, const struct nt_decision *entry,
			uint64_t now_ms)
{
	return entry->seen_ms && now_ms < MAX(entry->seen_ms, history->begun_ms) + LASTING_GAP_MS;
}

/* Each agent has a log of its own. */
static bool is_quiet(const struct history *history, const struct nt_decision *entry,
		     uint64_t quiet_ms, uint64_t now_ms)
{
	return entry->logged_ms && entry->logged_ms >= history->begun_ms &&
	       excess(now_ms, entry->logged_ms) < quiet_ms;
}

static void log_decision(const struct decision *decision, uint64_t count)
{
	json_auto_t *fields = json_copy(decision->fields);

	json_object_del(fields, "explanation"); /* it is in the message */
	json_object_set_new(fields, "count", json_integer((json_int_t)count));
	log_fields(decision->level, fields, decision->message);
}

bool history_note(struct history *history, const struct decision *decision, uint64_t now_ms)
{
	struct nt_decision *entry = entry_get(history, decision->key);
	bool goes_on = decision->resumes ? entry->count > 0 : still_lasts(history, entry, now_ms);
	bool counts = !decision->lasting || !goes_on;
	bool logs = (counts && decision->lasting) ||
		    !is_quiet(history, entry, decision->quiet_ms, now_ms);

	touch(history, entry, now_ms);
	entry->seen_ms = decision->lasting ? now_ms : 0;
	entry->logged_ms = logs ? now_ms : entry->logged_ms;
	if (counts) {
		entry->count++;
		entry_fill(entry, decision->fields);
		counters_add(&history->counters, decision->fields, now_ms, entry->last_utc_ms);
	}
	save(history);
	if (logs)
		log_decision(decision, entry->count);
	return counts;
}

bool history_extend(struct history *history, uint64_t key, uint64_t quiet_ms, uint64_t now_ms)
{
	const struct nt_decision *entry = table_find(&history->entries, key);

	if (!entry || !still_lasts(history, entry, now_ms))
		return false;
	if (now_ms >= entry->seen_ms + EXTEND_MS) {
		struct nt_decision *edited = table_edit(entry);

		touch(history, edited, now_ms);
		edited->seen_ms = now_ms;
	}
	return is_quiet(history, entry, quiet_ms, now_ms);
}

void history_end(struct history *history, const struct nt_decision *entry)
{
	((struct nt_decision *)table_edit(entry))->seen_ms = 0;
	history->unsaved = true;
}

void history_await(struct history *history, uint64_t key, const json_t *fields, uint64_t now_ms)
{
	struct nt_decision *entry = entry_get(history, key);

	*entry = (struct nt_decision){ .count = 1, .pending = true };
	touch(history, entry, now_ms);
	entry_fill(entry, fields);
	save(history);
}

void history_end_wait(struct history *history, uint64_t key)
{
	const struct nt_decision *entry = table_find(&history->entries, key);

	if (entry)
		table_drop(&history->entries, entry);
	save(history);
}

/* An agent can be killed between noting the answer and ending the wait. */
static bool was_answered(const struct history *history, const struct nt_decision *asked)
{
	TABLE_EACH(struct nt_decision, entry, &history->entries)
		if (entry->kind == NT_DECISION_EVICTION && entry->namespace == asked->namespace &&
		    entry->pod == asked->pod && entry->sequence > asked->sequence)
			return true;
	return false;
}

/* It keeps the time at which it was asked for. */
static void give_up_waiting(struct history *history, const struct nt_decision *asked,
			    uint64_t now_ms)
{
	json_auto_t *fields = json_loads(asked->json, 0, NULL);
	uint64_t asked_utc_ms = asked->last_utc_ms;
	uint64_t key =
		decision_key("unknown %s %" PRIu64, member_text(fields, "uid"), asked_utc_ms);
	bool settled = !fields || was_answered(history, asked);
	AUTO(free_memory) char *message = NULL;
	struct nt_decision *entry;

	table_drop(&history->entries, asked);
	if (settled)
		return;
	json_object_set_new(fields, "result", json_string("unknown"));
	message = xasprintf(
		"An earlier agent asked to evict pod %s/%s (trigger %s), and stopped before the answer: %s",
		member_text(fields, "namespace"), member_text(fields, "pod"),
		member_text(fields, "trigger"), member_text(fields, "explanation"));
	history_note(history,
		     &(struct decision){ key, fields, .level = LOG_LEVEL_WARN, .message = message },
		     now_ms);
	entry = table_get(&history->entries, key);
	entry->first_utc_ms = entry->last_utc_ms = asked_utc_ms;
}

void history_begin(struct history *history, uint64_t now_ms)
{
	__u64 *began_utc_ms = total_edit(&history->counters, TOTAL_BEGAN);

	history->begun_ms = now_ms;
	*began_utc_ms = *began_utc_ms ?: utc_of(now_ms);
	*total_edit(&history->counters, TOTAL_VERSION) = NT_HISTORY_VERSION;
	TABLE_EACH(struct nt_decision, entry, &history->entries)
		history->sequence = MAX(history->sequence, entry->sequence);
	TABLE_EACH(struct nt_decision, entry, &history->entries)
		if (entry->pending)
			give_up_waiting(history, entry, now_ms);
	save(history);
}

void history_tick(struct history *history, uint64_t now_ms)
{
	if (now_ms >= history->swept_ms + SWEEP_MS) {
		history->swept_ms = now_ms;
		TABLE_EACH(struct nt_decision, entry, &history->entries)
			if (entry->seen_ms && !still_lasts(history, entry, now_ms))
				history_end(history, entry);
	}
	if (history->unsaved)
		save(history);
}

void history_count(struct history *history, const char *total, uint64_t amount)
{
	if (!amount)
		return;
	*total_edit(&history->counters, "%s", total) += amount;
	save(history);
}
