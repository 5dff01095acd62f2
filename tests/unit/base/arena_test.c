#include "base/arena.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "check.h"

static void strings_outlive_a_move_of_the_arena(void **state)
{
	struct arena first = { 0 }, moved;
	const char *copy = arena_strdup(&first, "a"), *taken = arena_take(&first, xstrdup("b"));
	const char *printed = arena_printf(&first, "%s%0500d", copy, 7);

	(void)state;
	assert_null(arena_strdup(&first, NULL));
	assert_null(arena_take(&first, NULL));
	moved = first;
	first = (struct arena){ 0 };
	assert_string_equal(copy, "a");
	assert_string_equal(taken, "b");
	assert_int_equal(strlen(printed), 501);
	assert_in_range(moved.bytes, 506, 700);
	arena_free(&moved);
	assert_int_equal(moved.bytes, 0);
}

static void an_array_keeps_its_items_as_it_grows(void **state)
{
	AUTO(arena_free) struct arena arena = { 0 };
	size_t *items = NULL, count = 0;

	(void)state;
	for (size_t i = 0; i < 1000; i++) {
		size_t *item = ARENA_APPEND(&arena, items, count);

		assert_int_equal(*item, 0);
		*item = i;
	}
	for (size_t i = 0; i < count; i++)
		assert_int_equal(items[i], i);
	assert_in_range(arena.bytes, 1000 * sizeof(*items), 2200 * sizeof(*items));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_outlive_a_move_of_the_arena),
		cmocka_unit_test(an_array_keeps_its_items_as_it_grows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
