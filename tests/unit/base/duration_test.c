#include "base/duration.h"

#include <errno.h>

#include "check.h"

static const struct duration_case {
	const char *name; /* the text */
	int err;
	uint64_t ms;
	const char *formatted;
} durations[] = {
	{ "0", 0, 0, "0s" },
	{ "-0s", 0, 0, "0s" },
	{ "+90s", 0, 90000, "1m30s" },
	{ "1.5h", 0, 5400000, "1h30m" },
	{ "1s1m1ms", 0, 61001, "1m1s1ms" },
	{ ".25s", 0, 250, "250ms" },
	{ "5.m", 0, 300000, "5m" },
	{ "1ns", 0, 1, "1ms" },
	{ "1000us1000\u00b5s1000\u03bcs", 0, 3, "3ms" },
	{ "0.3333333333333333333333333333333333333333h", 0, 1200000, "20m" },
	{ "2562047h", 0, 9223369200000, "2562047h" },
	{ "2562048h", .err = -ERANGE },
	{ "99999999999999999999999999999999999999999999999999ns", .err = -ERANGE },
	{ "-1s", .err = -ERANGE },
	{ "", .err = -EINVAL },
	{ "30", .err = -EINVAL },
	{ "1m30", .err = -EINVAL },
	{ "1d", .err = -EINVAL },
	{ "1min", .err = -EINVAL },
	{ "1 s", .err = -EINVAL },
	{ ".s", .err = -EINVAL },
	{ "1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s1s", .err = -E2BIG },
};

static void check_duration(void **state)
{
	const struct duration_case *row = *state;
	char text[DURATION_TEXT_SIZE];
	struct error error;
	uint64_t ms = 0;

	assert_int_equal(duration_parse(row->name, &ms, &error), row->err);
	assert_int_equal(ms, row->ms);
	if (!row->err)
		assert_string_equal(duration_format(ms, text), row->formatted);
}

static void an_age_may_be_in_days_and_weeks(void **state)
{
	char text[DURATION_TEXT_SIZE];
	struct error error;
	uint64_t ms = 0;

	(void)state;
	assert_int_equal(duration_parse_age("1w1.5d1h", &ms, &error), 0);
	assert_string_equal(duration_format(ms, text), "205h");
	assert_int_equal(duration_parse_age("7days", &ms, &error), -EINVAL);
	assert_int_equal(duration_parse_age("99999w", &ms, &error), -ERANGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(an_age_may_be_in_days_and_weeks) };

	return RUN_TABLE(durations, check_duration) + cmocka_run_group_tests(tests, NULL, NULL);
}
