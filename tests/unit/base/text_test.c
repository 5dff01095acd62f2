#include "check.h"

#include <jansson.h>

#include "base/cleanup.h"
#include "base/text.h"

#define MARK "\xef\xbf\xbd"

static const struct row {
	const char *name;
	const char *text;
	const char *utf8;
	const char *printable;
} rows[] = {
	{ "nothing", "", "", "" },
	{ "systemd's escapes stay", "/a\\x2db \"c\"", "/a\\x2db \"c\"", "/a\\x2db \"c\"" },
	{ "letters of any script stay", "é日本😀", "é日本😀", "é日本😀" },
	{ "a stray byte", "a\xffz", "a" MARK "ffz", "a\\xffz" },
	{ "a character cut short", "\xe6\x97", MARK "e6" MARK "97", "\\xe6\\x97" },
	{ "an overlong slash", "\xc0\xaf", MARK "c0" MARK "af", "\\xc0\\xaf" },
	{ "a surrogate", "\xed\xa0\x80", MARK "ed" MARK "a0" MARK "80", "\\xed\\xa0\\x80" },
	{ "beyond Unicode", "\xf4\x90\x80\x80", MARK "f4" MARK "90" MARK "80" MARK "80",
	  "\\xf4\\x90\\x80\\x80" },
	{ "a name that looks escaped", MARK "ff", MARK "ef" MARK "bf" MARK "bdff", MARK "ff" },
	{ "an escape sequence", "\033[2J\n\x7f", "\033[2J\n\x7f", "\\x1b[2J\\x0a\\x7f" },
	{ "the one-character CSI", "\xc2\x9bJ", "\xc2\x9bJ", "\\xc2\\x9bJ" },
	{ "a line separator", "\xe2\x80\xa8", "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },
	{ "not a character", "\xef\xbf\xbf", "\xef\xbf\xbf", "\\xef\\xbf\\xbf" },
	{ "a right-to-left mark", "\xe2\x80\x8f", "\xe2\x80\x8f", "\\xe2\\x80\\x8f" },
};

static void check_row(void **state)
{
	const struct row *row = *state;
	AUTO(free_memory) char *utf8 = text_to_utf8(row->text);
	AUTO(free_memory) char *printable = text_to_printable(row->text);

	assert_string_equal(utf8, row->utf8);
	assert_string_equal(printable, row->printable);
}

/* jansson refuses a key that is not valid UTF-8, and keeps one of any two that are equal. */
static void every_short_name_is_valid_and_distinct(void **state)
{
	static const char bytes[] = "fb\\\x80\xbd\xbf\xc2\xef\xff";
	const size_t base = sizeof(bytes) - 1, count = base * base * base * base * base;
	json_auto_t *seen = json_object();

	(void)state;
	for (size_t number = 1; number <= count; number++) {
		AUTO(free_memory) char *utf8 = NULL;
		char name[8] = "";

		for (size_t rest = number, i = 0; rest; rest = (rest - 1) / base)
			name[i++] = bytes[(rest - 1) % base];
		utf8 = text_to_utf8(name);
		assert_int_equal(json_object_set_new(seen, utf8, json_null()), 0);
	}
	assert_int_equal(json_object_size(seen), count);
}

static void distance_counts_edits(void **state)
{
	(void)state;
	assert_int_equal(text_distance("listen", "listen"), 0);
	assert_int_equal(text_distance("", "top"), 3);
	assert_int_equal(text_distance("rank", ""), 4);
	assert_int_equal(text_distance("lisen", "listen"), 1);
	assert_int_equal(text_distance("kitten", "sitting"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_short_name_is_valid_and_distinct),
		cmocka_unit_test(distance_counts_edits),
	};

	return RUN_TABLE(rows, check_row) | cmocka_run_group_tests(tests, NULL, NULL);
}
