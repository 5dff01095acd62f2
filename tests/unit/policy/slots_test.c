#include "policy/slots.h"

#include "check.h"

static void windows_cover_every_slot_and_no_more(void **state)
{
	static const uint64_t caps[] = { 1, 31, 32, 33, 65, 1250 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(caps); i++) {
		uint64_t next = 0;

		for (uint32_t dice = 0; next < caps[i]; dice++) {
			struct slot_window window = slot_window(caps[i], dice);

			assert_int_equal(window.first, next);
			assert_in_range(window.end - window.first, MIN(caps[i], SLOT_WINDOW / 2),
					SLOT_WINDOW);
			assert_int_equal(slot_window_of(caps[i], window.first).end, window.end);
			assert_int_equal(slot_window_of(caps[i], window.end - 1).end, window.end);
			next = window.end;
		}
		assert_int_equal(next, caps[i]);
		assert_true(slot_window(caps[i], UINT32_MAX).end <= caps[i]);
	}
}

/* The slots that any dice can give, as bits from the window's first. */
static uint64_t choices(struct slot_window window, const uint64_t *taken, size_t count)
{
	struct slot_lease leases[SLOT_WINDOW] = { 0 };
	uint64_t bits = 0;

	for (size_t i = 0; i < count; i++)
		leases[i].slot = taken[i];
	for (uint32_t dice = 0; dice < 100; dice++) {
		int64_t slot =
			slot_choose(window, &(struct slot_leases){ leases, count }, 20, dice, 0);

		if (slot >= 0)
			bits |= UINT64_C(1) << ((uint64_t)slot - window.first);
	}
	return bits;
}

static void only_free_slots_are_chosen(void **state)
{
	const struct slot_window window = { 32, 36 };

	(void)state;
	assert_int_equal(choices(window, NULL, 0), 0xf);
	assert_int_equal(choices(window, (uint64_t[]){ 3, 33, 35 }, 3), 0x5);
	assert_int_equal(choices(window, (uint64_t[]){ 32, 33, 34, 35 }, 4), 0);
}

static void slots_of_a_higher_cap_use_up_places(void **state)
{
	const struct slot_window window = { 0, 3 };

	(void)state;
	assert_int_equal(choices(window, (uint64_t[]){ 0, 7 }, 2), 0x2);
	assert_int_equal(choices(window, (uint64_t[]){ 0, 3, 7 }, 3), 0);
}

static void the_fleet_checks_at_most_twenty_times_a_second(void **state)
{
	(void)state;
	for (uint64_t nodes = 1; nodes <= 5000; nodes++)
		assert_true(nodes * 1000 <= 20 * (uint64_t)slot_check_interval_ms(nodes));
}

static void only_another_nodes_heat_beyond_the_cap_keeps_a_taint_off(void **state)
{
	static const struct {
		struct slot_lease lease;
		bool counts;
	} cases[] = {
		{ { 1, .claim = true, .heat = 80 }, true },
		{ { 1, .claim = true, .heat = 99 }, true },
		{ { 1, .claim = true, .heat = 70 }, false },
		{ { 1, .claim = true, .heat = HEAT_UNKNOWN }, false },
		{ { 1, .claim = true, .heat = 80, .ours = true }, false },
		{ { 0, .claim = true, .heat = 80 }, false },
		{ { 1, .heat = 80 }, false },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct slot_lease lease = cases[i].lease;
		const struct slot_leases seen = { &lease, 1 };

		assert_int_equal(slot_others_are_as_hot(&seen, 1, 1, 80, 10, false),
				 cases[i].counts);
		assert_false(slot_others_are_as_hot(&seen, 1, 1, HEAT_UNKNOWN, 10, true));
		assert_false(slot_others_are_as_hot(&seen, 1, 0, 80, 10, false));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_another_nodes_heat_beyond_the_cap_keeps_a_taint_off),
		cmocka_unit_test(windows_cover_every_slot_and_no_more),
		cmocka_unit_test(only_free_slots_are_chosen),
		cmocka_unit_test(slots_of_a_higher_cap_use_up_places),
		cmocka_unit_test(the_fleet_checks_at_most_twenty_times_a_second),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
