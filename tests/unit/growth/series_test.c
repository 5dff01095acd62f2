#include "growth/series.h"

#include <math.h>

#include "check.h"

#define START_MS 1234567
#define DAY_MS	 UINT64_C(86400000)

static void assert_near(double got, double want, double slack)
{
	if (fabs(got - want) > slack)
		fail_msg("%f is not within %f of %f", got, slack, want);
}

/* Samples come at uneven times, and the amounts need more than 32 bits. */
static void an_even_leak_reads_true_at_every_age(void **state)
{
	struct nt_series series = { 0 };
	uint64_t now_ms = START_MS;

	(void)state;
	for (unsigned i = 0; now_ms < START_MS + 90 * DAY_MS; i++) {
		uint64_t step_ms = i % 7 ? 50 + i % 950 : 600000;

		series_add(&series, (int64_t)step_ms * 1000, now_ms, now_ms + step_ms);
		now_ms += step_ms;
	}
	for (int64_t span_ms = 1; span_ms <= SERIES_REACH_MS; span_ms += span_ms / 9 + 1)
		assert_near(series_gain(&series, now_ms, (double)span_ms), (double)span_ms * 1000,
			    1);
}

static void a_step_is_blurred_by_a_third_of_its_age_at_most(void **state)
{
	struct nt_series series = { 0 };
	uint64_t now_ms = START_MS;

	(void)state;
	series_add(&series, 1000000, now_ms - 1, now_ms);
	for (uint64_t age_ms = 200; age_ms < 29 * DAY_MS; age_ms += age_ms / 13) {
		series_add(&series, 0, now_ms, START_MS + age_ms);
		now_ms = START_MS + age_ms;
		assert_near(series_gain(&series, now_ms, (double)age_ms * 2 / 3), 0, 0);
		assert_near(series_gain(&series, now_ms, (double)age_ms * 4 / 3), 1000000, 0);
	}
}

static void a_gain_after_a_long_rest_is_not_spread_over_it(void **state)
{
	struct nt_series series = { 0 };

	(void)state;
	series_add(&series, 5, START_MS, START_MS + 1000);
	series_add(&series, 800, 9 * DAY_MS, 9 * DAY_MS + 1000);
	assert_near(series_gain(&series, 9 * DAY_MS + 1000, 2000), 800, 0);
	assert_near(series_gain(&series, 9 * DAY_MS + 1000, DAY_MS), 800, 0);
	assert_near(series_gain(&series, 9 * DAY_MS + 9000, 8000), 0, 0);
}

static void a_sum_is_the_same_whichever_changed_last(void **state)
{
	struct nt_series a = { 0 }, b = { 0 }, ab, ba;

	(void)state;
	series_add(&a, 4000, DAY_MS, 3 * DAY_MS);
	series_add(&b, -1000, 2 * DAY_MS, 4 * DAY_MS);
	ab = a, ba = b;
	series_merge(&ab, &b);
	series_merge(&ba, &a);
	assert_memory_equal(&ab, &ba, sizeof(ab));
	assert_near(series_gain(&ab, 4 * DAY_MS, 4 * DAY_MS), 3000, 0);
	assert_near(series_gain(&ab, 4 * DAY_MS, DAY_MS * 0.5), -250, 1);
}

static void births_may_be_from_before_boot_and_can_be_taken_out_again(void **state)
{
	struct nt_series series = { .at_ms = START_MS };
	const struct nt_guess guess = { .gain = 30, .until_ms = START_MS };

	(void)state;
	series_backdate(&series, 10, START_MS - 1000, START_MS - 1000);
	series_backdate(&series, 20, -8 * (int64_t)DAY_MS, -8 * (int64_t)DAY_MS);
	series_backdate(&series, 40, -4000 * (int64_t)DAY_MS, -4000 * (int64_t)DAY_MS);
	series_add(&series, 7, START_MS, START_MS + 1000);
	assert_near(series_gain(&series, START_MS + 1000, DAY_MS), 17, 0);
	assert_near(series_gain(&series, START_MS + 1000, SERIES_REACH_MS), 37, 0);
	series_flatten(&series, &guess);
	assert_near(series_gain(&series, START_MS + 1000, SERIES_REACH_MS), 7, 0);
}

static void a_past_gain_is_spread_and_ends_where_the_series_begins(void **state)
{
	struct nt_series series = { .at_ms = START_MS };
	const int64_t start_ms = START_MS, day_ms = DAY_MS;

	(void)state;
	series_backdate(&series, 4000, start_ms - 3 * day_ms, start_ms + day_ms);
	series_backdate(&series, 999, start_ms + 1, start_ms + 1);
	assert_near(series_gain(&series, START_MS, DAY_MS), 1000, 1);
	assert_near(series_gain(&series, START_MS, SERIES_REACH_MS), 3000, 1);
}

static void a_peak_counts_only_after_a_fall_of_the_given_size(void **state)
{
	struct nt_series series = { 0 };

	(void)state;
	series_add(&series, 1000, DAY_MS, 2 * DAY_MS);
	series_add(&series, -300, 4 * DAY_MS, 4 * DAY_MS + 1);
	series_add(&series, 320, 5 * DAY_MS, 5 * DAY_MS + 1000);
	assert_near(series_gain_over_peak(&series, 300), 20, 0);
	assert_true(isinf(series_gain_over_peak(&series, 301)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_past_gain_is_spread_and_ends_where_the_series_begins),
		cmocka_unit_test(an_even_leak_reads_true_at_every_age),
		cmocka_unit_test(a_step_is_blurred_by_a_third_of_its_age_at_most),
		cmocka_unit_test(a_gain_after_a_long_rest_is_not_spread_over_it),
		cmocka_unit_test(a_sum_is_the_same_whichever_changed_last),
		cmocka_unit_test(a_peak_counts_only_after_a_fall_of_the_given_size),
		cmocka_unit_test(births_may_be_from_before_boot_and_can_be_taken_out_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
