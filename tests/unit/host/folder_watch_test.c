#include "host/folder_watch.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "check.h"

#define NAMES_SIZE 64

static char top[32];
static struct folder_watch watch;

static int enter_top(void **state)
{
	(void)state;
	snprintf(top, sizeof(top), "/tmp/folder_watch.XXXXXX");
	return !mkdtemp(top) || chdir(top) || mkdir("pods", 0700);
}

static int remove_top(void **state)
{
	(void)state;
	folder_watch_close(&watch);
	return rmdir("pods") || rmdir(top);
}

static void note_name(const char *name, void *names)
{
	size_t length = strlen(names);

	snprintf((char *)names + length, NAMES_SIZE - length, "%s ", name);
}

/* The new names, or "?" if the watch cannot tell. */
static const char *news(void)
{
	AUTO(close_fd) int fd = open("pods", O_PATH);
	static char names[NAMES_SIZE];
	struct stat st;

	*names = '\0';
	assert_int_equal(fstat(fd, &st), 0);
	return folder_watch_read(&watch, fd, &st, note_name, names) ? names : "?";
}

static void make_and_remove(const char *path)
{
	assert_int_equal(mkdir(path, 0700), 0);
	assert_int_equal(rmdir(path), 0);
}

static void what_is_made_or_moved_in_is_told_once(void **state)
{
	(void)state;
	assert_string_equal(news(), "?");
	make_and_remove("pods/a");
	assert_int_equal(mkdir("b", 0700), 0);
	assert_int_equal(rename("b", "pods/b"), 0);
	make_and_remove("pods/b/inside");
	assert_int_equal(rmdir("pods/b"), 0);
	make_and_remove("pods/a");
	assert_string_equal(news(), "a b a ");
	assert_string_equal(news(), "");
}

static void assert_watched_anew(void)
{
	assert_string_equal(news(), "?");
	make_and_remove("pods/a");
	assert_string_equal(news(), "a ");
}

/* The second one may well get the same inode number. */
static void a_folder_that_is_replaced_is_watched_anew(void **state)
{
	(void)state;
	news();
	assert_int_equal(rename("pods", "old"), 0);
	assert_int_equal(mkdir("pods", 0700), 0);
	assert_watched_anew();
	assert_int_equal(rmdir("pods"), 0);
	assert_int_equal(mkdir("pods", 0700), 0);
	assert_watched_anew();
	assert_int_equal(rmdir("old"), 0);
}

static void a_full_queue_is_told(void **state)
{
	AUTO(close_file) FILE *file = fopen("/proc/sys/fs/inotify/max_queued_events", "re");
	char line[32];

	(void)state;
	assert_non_null(fgets(line, sizeof(line), file));
	news();
	assert_int_equal(mkdir("pods/a", 0700), 0);
	for (long pairs = strtol(line, NULL, 10) / 2; pairs > 0; pairs--)
		assert_int_equal(rename("pods/a", "pods/b") ?: rename("pods/b", "pods/a"), 0);
	assert_int_equal(rmdir("pods/a"), 0);
	assert_watched_anew();
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, enter_top, remove_top)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(what_is_made_or_moved_in_is_told_once),
		TEST(a_folder_that_is_replaced_is_watched_anew),
		TEST(a_full_queue_is_told),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
