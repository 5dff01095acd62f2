/* The history and its counters, read back through /v1/history. Tables stand in for the pins. */
#include "history/history.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "check.h"
#include "history/entries.h"
#include "history/evidence.h"
#include "serve/history_json.h"

#define MINUTE_MS UINT64_C(60000)
#define HOUR_MS	  (60 * MINUTE_MS)
#define DAY_MS	  (24 * HOUR_MS)

static struct history history, pinned;
static uint64_t now_ms;

static void row_pin(uint64_t key, const void *value, void *table)
{
	if (value)
		table_load(table, key, value);
	else if (table_find(table, key))
		table_drop(table, table_find(table, key));
}

static void pin(struct history *saved, void *context)
{
	(void)context;
	table_save(&saved->entries, row_pin, &pinned.entries);
	table_save(&saved->counters.sums, row_pin, &pinned.counters.sums);
	table_save(&saved->counters.totals, row_pin, &pinned.counters.totals);
	assert_true(table_count(&pinned.entries) <= NT_DECISIONS);
	assert_true(table_count(&pinned.counters.sums) <= NT_SUMS);
}

static void table_copy(struct table *from, struct table *to)
{
	TABLE_EACH(void, row, from)
		table_edit(row);
	free(TAKE(from->dropped));
	from->dropped_count = 0;
	table_save(from, row_pin, to);
}

/* As after kill -9: only what was saved is left. */
static void restart(uint64_t down_ms)
{
	history_free(&history);
	history_init(&history);
	table_copy(&pinned.entries, &history.entries);
	table_copy(&pinned.counters.sums, &history.counters.sums);
	table_copy(&pinned.counters.totals, &history.counters.totals);
	history.save = pin;
	now_ms += down_ms;
	history_begin(&history, now_ms);
}

static int setup(void **state)
{
	(void)state;
	history_init(&pinned);
	now_ms = clock_now_ms();
	restart(0);
	return 0;
}

static int teardown(void **state)
{
	(void)state;
	history_free(&history);
	history_free(&pinned);
	return 0;
}

static json_t *fields_of(const char *action, const char *result, const char *namespace,
			 const char *workload, int pod)
{
	AUTO(free_memory) char *name = xasprintf("%s-%d", workload, pod);
	json_t *fields = evidence_new(action, result, "hard");

	evidence_set_text(fields, "resource", "inodes");
	evidence_set_amount(fields, "free", 7);
	evidence_set_text(fields, "namespace", namespace);
	evidence_set_text(fields, "pod", name);
	evidence_set_text(fields, "workload", workload);
	evidence_set_text(fields, "workload_kind", "Deployment");
	return fields;
}

static void decide(const char *action, const char *result, const char *namespace,
		   const char *workload, int pod)
{
	json_auto_t *fields = fields_of(action, result, namespace, workload, pod);
	struct decision decision = {
		decision_key("%s %s %s %s %d", action, result, namespace, workload, pod),
		fields,
		.lasting = streq(action, "hold") || streq(result, "observed"),
		.message = "",
		.quiet_ms = 10 * MINUTE_MS,
	};

	now_ms++;
	if (!decision.lasting || !history_extend(&history, decision.key, decision.quiet_ms, now_ms))
		history_note(&history, &decision, now_ms);
	history_tick(&history, now_ms);
}

#define PAGE(...) page_of(&(struct history_arguments){ __VA_ARGS__ }, 200)

static json_t *page_of(const struct history_arguments *arguments, unsigned status)
{
	AUTO(buffer_free) struct buffer body = { 0 };
	json_t *page;

	assert_int_equal(history_json_render(&history, "n1", arguments, &body), status);
	page = json_loads(body.data, JSON_REJECT_DUPLICATES, NULL);
	assert_non_null(page);
	return page;
}

static json_t *decision_at(const json_t *page, size_t index)
{
	return json_array_get(json_object_get(page, "decisions"), index);
}

static json_int_t number(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

#define MATCHED(...)                                                                               \
	({                                                                                         \
		json_auto_t *page_ = PAGE(__VA_ARGS__);                                            \
		number(page_, "matched");                                                          \
	})

/* NULL matches any. */
static uint64_t series_sum(const char *namespace, const char *workload)
{
	uint64_t total = 0;

	TABLE_EACH(struct nt_sum, sum, &history.counters.sums)
		if ((!namespace || streq(sum->namespace, namespace)) &&
		    (!workload || streq(sum->workload, workload)))
			total += sum->count;
	return total;
}

static const struct nt_decision *only_entry(void)
{
	assert_int_equal(table_count(&history.entries), 1);
	return table_next(&history.entries, NULL);
}

static void a_week_of_one_observed_pod_counts_once_through_restarts(void **state)
{
	(void)state;
	for (int day = 0; day < 7; day++) {
		for (int minute = 0; minute < 23 * 60; minute++, now_ms += MINUTE_MS)
			decide("evict", "observed", "shop", "web", 1);
		restart(HOUR_MS);
	}
	assert_int_equal(only_entry()->count, 1);
	assert_in_range(only_entry()->last_utc_ms - only_entry()->first_utc_ms,
			7 * DAY_MS - HOUR_MS - 2 * MINUTE_MS, 7 * DAY_MS - HOUR_MS);
	assert_int_equal(series_sum("shop", "web"), 1);
	assert_int_equal(
		total_read(&history.counters, TOTAL_EVICTIONS, "inodes", "hard", "observed"), 1);
}

static void a_state_that_had_ended_before_a_restart_counts_again(void **state)
{
	(void)state;
	decide("hold", "budget", "shop", "web", 1);
	now_ms += LASTING_GAP_MS - MINUTE_MS;
	decide("hold", "budget", "shop", "web", 1);
	assert_int_equal(only_entry()->count, 1);
	history_tick(&history, now_ms += LASTING_GAP_MS);
	restart(1000);
	decide("hold", "budget", "shop", "web", 1);
	assert_int_equal(only_entry()->count, 2);
	assert_int_equal(series_sum(NULL, NULL), 2);
}

static void a_pod_that_would_be_gone_already_does_not_count_again(void **state)
{
	json_auto_t *fields = fields_of("evict", "observed", "shop", "web", 1);
	const struct decision again = { 1, fields, .lasting = true, .message = "",
					.resumes = true };

	(void)state;
	history_note(&history, &again, now_ms);
	history_note(&history, &again, now_ms + DAY_MS);
	assert_int_equal(only_entry()->count, 1);
	assert_true(only_entry()->last_utc_ms - only_entry()->first_utc_ms > 23 * HOUR_MS);
	assert_int_equal(series_sum(NULL, NULL), 1);
}

static void a_request_that_a_crash_cut_off_is_kept_and_counted_once(void **state)
{
	json_auto_t *fields = fields_of("evict", "asked", "shop", "web", 1), *page = NULL;
	uint64_t asked_utc_ms;

	(void)state;
	history_await(&history, 1, fields, now_ms);
	asked_utc_ms = only_entry()->last_utc_ms;
	assert_int_equal(series_sum(NULL, NULL), 0);
	restart(HOUR_MS);
	restart(HOUR_MS);
	page = PAGE(.name = NULL);
	assert_string_equal(member_text(decision_at(page, 0), "result"), "unknown");
	assert_int_equal(number(decision_at(page, 0), "free"), 7);
	assert_int_equal(only_entry()->last_utc_ms, asked_utc_ms);
	assert_int_equal(series_sum("shop", "web"), 1);
}

static void a_crash_just_after_the_answer_leaves_no_unknown(void **state)
{
	json_auto_t *fields = fields_of("evict", "asked", "shop", "web", 1);

	(void)state;
	history_await(&history, 1, fields, now_ms);
	decide("evict", "evicted", "shop", "web", 1);
	restart(1000);
	assert_non_null(strstr(only_entry()->json, "\"evicted\""));
	assert_int_equal(series_sum(NULL, NULL), 1);
}

static void no_flood_pushes_out_yesterdays_eviction(void **state)
{
	json_auto_t *page = NULL;

	(void)state;
	decide("evict", "evicted", "shop", "web", 0);
	decide("evict", "evicted", "ci", "cache", 0);
	for (int i = 0; i < 500; i++) {
		AUTO(free_memory) char *preview = xasprintf("preview-%d", i);

		decide("hold", "no_suspect", preview, "app", i);
		decide("evict", "evicted", "ci", "runner", i);
		decide("evict", "failed", "ci", "runner", i);
		decide("taint", "added", "", "", 0);
	}
	for (int i = 500; i < 900; i++)
		decide("evict", "evicted", "ci", "runner", i);
	restart(1000);
	page = PAGE(.limit = "1");
	assert_int_equal(number(page, "matched"), NT_DECISIONS);
	assert_int_equal(number(page, "dropped"), 1903 - NT_DECISIONS);
	assert_true(strcmp(member_text(page, "dropped_until"), member_text(page, "began")) > 0);
	assert_string_equal(member_text(decision_at(page, 0), "pod"), "runner-899");
	assert_int_equal(MATCHED(.namespace = "shop", .name = "web"), 1);
	assert_int_equal(MATCHED(.namespace = "ci", .name = "cache"), 1);
	assert_int_equal(series_sum(NULL, NULL), 2402);
}

static void without_a_flood_the_oldest_goes(void **state)
{
	(void)state;
	for (int i = 0; i < NT_DECISIONS; i++) {
		AUTO(free_memory) char *preview = xasprintf("preview-%d", i);

		decide("evict", "evicted", preview, "app", i);
		if (i > NT_DECISIONS - 4)
			decide("evict", "evicted", "shop", "web", i);
	}
	assert_int_equal(MATCHED(.namespace = "shop"), 3);
	assert_int_equal(MATCHED(.namespace = "preview-2"), 0);
	assert_int_equal(MATCHED(.namespace = "preview-3"), 1);
}

static void series_are_bounded_and_no_decision_goes_uncounted(void **state)
{
	(void)state;
	for (int i = 0; i < 300; i++) {
		AUTO(free_memory) char *name = xasprintf("job-%d", i);

		decide("evict", "evicted", "ci", name, 0);
	}
	decide("evict", "evicted", "shop", "web", 0);
	assert_int_equal(table_count(&history.counters.sums), SERIES_PER_NAMESPACE_MAX + 2);
	assert_int_equal(series_sum("ci", OTHERS_LABEL), 300 - SERIES_PER_NAMESPACE_MAX);
	assert_int_equal(series_sum("shop", "web"), 1);

	for (int i = 0; i < 300; i++) {
		AUTO(free_memory) char *name = xasprintf("preview-%d", i);

		decide("evict", "evicted", name, "app", 0);
	}
	assert_int_equal(table_count(&history.counters.sums), SERIES_MAX + 1);
	assert_int_equal(series_sum(NULL, NULL), 601);

	now_ms += SERIES_IDLE_MS;
	decide("evict", "evicted", "shop", "web", 1);
	decide("evict", "evicted", "bank", "ledger", 0);
	restart(1000);
	assert_int_equal(series_sum("shop", "web"), 2);
	assert_int_equal(series_sum("bank", "ledger"), 1);
	assert_int_equal(table_count(&history.counters.sums), SERIES_MAX + 1);
	assert_int_equal(
		total_read(&history.counters, TOTAL_EVICTIONS, "inodes", "hard", "evicted"), 603);
}

static void any_text_fits_and_a_pod_keeps_its_name(void **state)
{
	static const char *const keys[] = { "workload", "workload_kind", "holder", "answer",
					    "explanation" };
	json_auto_t *fields = evidence_new("evict", "failed", "limit"), *page = NULL;
	AUTO(buffer_free) struct buffer hostile = { 0 };
	char pod[254] = "";

	(void)state;
	memset(pod, 'p', sizeof(pod) - 1);
	while (hostile.length < 5000)
		buffer_puts(&hostile, "\033\n\"\xff\xf0\x9f\x98\x80\001");
	evidence_set_text(fields, "pod", pod);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		evidence_set_text(fields, keys[i], hostile.data);
	history_note(&history, &(struct decision){ 1, fields, .message = "" }, now_ms);
	page = PAGE(.name = pod);
	assert_string_equal(member_text(decision_at(page, 0), "pod"), pod);
	assert_memory_equal(member_text(decision_at(page, 0), "answer"), "\033\n\"", 3);
}

static void a_query_chooses_and_a_bad_one_is_refused(void **state)
{
	static const struct history_arguments bad[] = {
		{ .since = "\xff" }, { .since = "-1h" },  { .limit = "-1" },
		{ .limit = "" },     { .evidence = "0" },
	};
	json_auto_t *brief = NULL;

	(void)state;
	decide("evict", "evicted", "shop", "web", 1);
	((struct nt_decision *)table_edit(only_entry()))->last_utc_ms -= DAY_MS;
	decide("evict", "evicted", "shop", "web", 2);
	decide("evict", "evicted", "shop", "db", 1);
	decide("evict", "evicted", "bank", "web", 1);
	assert_int_equal(MATCHED(.namespace = "shop"), 3);
	assert_int_equal(MATCHED(.namespace = "shop", .name = "web"), 2);
	assert_int_equal(MATCHED(.namespace = "shop", .name = "web-2"), 1);
	assert_int_equal(MATCHED(.namespace = "shop", "deployment", "web"), 2);
	assert_int_equal(MATCHED(.namespace = "shop", "statefulset", "web"), 0);
	assert_int_equal(MATCHED(.namespace = "shop", .since = "23h"), 2);
	assert_int_equal(MATCHED(.namespace = "shop", .since = "2000000h"), 3);

	brief = PAGE(.evidence = "false");
	assert_string_equal(member_text(decision_at(brief, 2), "workload"), "db");
	assert_null(json_object_get(decision_at(brief, 2), "free"));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		json_auto_t *refusal = page_of(&bad[i], 400);

		assert_true(*member_text(refusal, "error"));
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_week_of_one_observed_pod_counts_once_through_restarts),
		TEST(a_state_that_had_ended_before_a_restart_counts_again),
		TEST(a_pod_that_would_be_gone_already_does_not_count_again),
		TEST(a_request_that_a_crash_cut_off_is_kept_and_counted_once),
		TEST(a_crash_just_after_the_answer_leaves_no_unknown),
		TEST(no_flood_pushes_out_yesterdays_eviction),
		TEST(without_a_flood_the_oldest_goes),
		TEST(series_are_bounded_and_no_decision_goes_uncounted),
		TEST(any_text_fits_and_a_pod_keeps_its_name),
		TEST(a_query_chooses_and_a_bad_one_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
