#include "check.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/cleanup.h"

static void printf_grows_it_at_every_length(void **state)
{
	(void)state;
	for (int width = 1; width < 300; width++) {
		AUTO(buffer_free) struct buffer buffer = { 0 };

		buffer_putc(&buffer, '<');
		buffer_printf(&buffer, "%*d", width, 7);
		assert_int_equal(buffer.length, width + 1);
		assert_string_equal(buffer.data + width, "7");
	}
}

static void an_empty_one_is_a_string(void **state)
{
	struct buffer buffer = { 0 };
	AUTO(free_memory) char *taken = buffer_take(&buffer);

	(void)state;
	buffer_truncate(&buffer, 0);
	assert_string_equal(buffer_text(&buffer), "");
	assert_string_equal(taken, "");
}

static void reading_stops_at_the_limit(void **state)
{
	AUTO(buffer_free) struct buffer buffer = { 0 };
	int ends[2];

	(void)state;
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], "a\0b", 3), 3);
	close(ends[1]);
	assert_int_equal(buffer_read_fd(&buffer, ends[0], 3), 0);
	close(ends[0]);
	assert_memory_equal(buffer.data, "a\0b", 4);

	assert_int_equal(buffer_read_file(&buffer, "/dev/zero", 100000), -EFBIG);
	assert_int_equal(buffer_read_file(&buffer, "/", 100), -EISDIR);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printf_grows_it_at_every_length),
		cmocka_unit_test(an_empty_one_is_a_string),
		cmocka_unit_test(reading_stops_at_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
