#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "check.h"
#include "host/mountinfo.h"

static struct mount_table table_of(const char *text)
{
	return (struct mount_table){ .file = fmemopen((void *)text, strlen(text), "r") };
}

static const struct line {
	const char *name, *text;
	const char *point; /* NULL: refused */
	const char *type;
} lines[] = {
	{ "plain", "36 25 259:3 / /var rw,relatime - ext4 /dev/a rw\n", "/var", "ext4" },
	{ "optional fields", "36 25 259:3 / /var rw shared:1 master:2 - xfs /dev/a rw", "/var",
	  "xfs" },
	{ "escapes", "36 25 259:3 / /my\\040disk\\134 rw - ext4 /dev/a rw", "/my disk\\", "ext4" },
	{ "no source", "36 25 259:3 / /run rw - tmpfs  rw", "/run", "tmpfs" },
	{ "a deleted root", "36 25 259:3 /a//deleted /b rw - ext4 /dev/root rw", "/b", "ext4" },
	{ "after a bad line", "36 25\n36 25 259:3 / /var rw - ext4 /dev/a rw\n", "/var", "ext4" },
	{ "empty", "\n", NULL, NULL },
	{ "no separator", "36 25 259:3 / /var rw ext4 /dev/a rw", NULL, NULL },
	{ "cut short", "36 25 259:3 / /var rw - ext4", NULL, NULL },
	{ "a bad device", "36 25 259 / /var rw - ext4 /dev/a rw", NULL, NULL },
};

static void check_line(void **state)
{
	const struct line *line = *state;
	AUTO(mount_table_close) struct mount_table table = table_of(line->text);
	const struct mount_entry *mount = mount_table_next(&table);

	assert_int_equal(mount != NULL, line->point != NULL);
	if (!mount)
		return;
	assert_int_equal(mount->id, 36);
	assert_int_equal(mount->parent_id, 25);
	assert_true(mount->writable);
	assert_int_equal(mount->dev, makedev(259, 3));
	assert_string_equal(mount->point, line->point);
	assert_string_equal(mount->type, line->type);
	assert_string_equal(mount->options, "rw");
}

static const struct option {
	const char *name, *options, *upper;
} options[] = {
	{ "among others", "rw,lowerdir=/a:/b,upperdir=/s/7/fs,workdir=/s/7/work", "/s/7/fs" },
	{ "last", "rw,upperdir=/u", "/u" },
	{ "a blank and a comma", "upperdir=/a\\040b\\134\\054c,workdir=/w", "/a b,c" },
	{ "a comma that overlay did not escape", "upperdir=/a\\054c,workdir=/w", "/a,c" },
	{ "after a lone quote", "lowerdir=/a\"b:/c\\134:d,upperdir=/u", "/u" },
	{ "after an escaped comma", "lowerdir+=/l\\054upperdir=/x,upperdir=/u", "/u" },
	{ "inside another value", "lowerdir=/upperdir=/x,xupperdir=/y", NULL },
	{ "read-only", "ro,lowerdir=/a:/b", NULL },
};

static void check_option(void **state)
{
	const struct option *option = *state;
	AUTO(free_memory) char *upper = mountinfo_overlay_option(option->options, "upperdir");

	if (option->upper)
		assert_string_equal(upper, option->upper);
	else
		assert_null(upper);
}

static const struct lower_list {
	const char *name, *options, *lowers;
} lower_lists[] = {
	{ "absolute and relative", "rw,lowerdir=/s/2/fs:1/fs,upperdir=/u", "[/s/2/fs][1/fs]" },
	{ "an escaped colon and comma", "lowerdir=/a\\134:b:/c\\134\\054d", "[/a:b][/c,d]" },
	{ "layers of data alone", "lowerdir=/a::/b", "[/a][/b]" },
	{ "one by one, with no escapes of overlay's",
	  "lowerdir+=/a:b,lowerdir+=/c\\134d,datadir+=/e", "[/a:b][/c\\d][/e]" },
	{ "a backslash at the end", "lowerdir=/a\\134", "[/a\\]" },
	{ "none", "rw,xlowerdir=/a,upperdir=/lowerdir=/b,lowerdir=", "" },
};

static void check_lowers(void **state)
{
	const struct lower_list *list = *state;
	AUTO(arena_free) struct arena arena = {};
	struct strings lowers = mountinfo_overlay_lowers(list->options, &arena);
	const char *found = "";

	for (size_t i = 0; i < lowers.count; i++)
		found = arena_printf(&arena, "%s[%s]", found, lowers.items[i]);
	assert_string_equal(found, list->lowers);
}

static void only_mounts_below_the_top_are_listed(void **state)
{
	AUTO(mount_table_close)
	struct mount_table table = table_of("1 1 8:1 / /hostile rw - ext4 /dev/a rw\n"
					    "2 1 8:1 / /host rw - ext4 /dev/a rw\n"
					    "3 2 8:2 / /host/var rw - ext4 /dev/b rw\n");

	(void)state;
	table.top = xstrdup("/host");
	assert_string_equal(mount_table_next(&table)->point, "");
	assert_string_equal(mount_table_next(&table)->point, "/var");
	assert_null(mount_table_next(&table));
}

static void long_lines_and_long_tables_are_read_whole(void **state)
{
	AUTO(buffer_free) struct buffer text = { 0 };
	AUTO(mount_table_close) struct mount_table table = {};
	unsigned long count = 0;

	(void)state;
	for (int id = 0; id < 5000; id++)
		buffer_printf(&text, "%d 1 0:9 / /m rw - overlay none lowerdir=%0*d,upperdir=/u\n",
			      id, id % 1000 ? 1 : 100000, 0);
	table = table_of(text.data);
	for (const struct mount_entry *mount; (mount = mount_table_next(&table)); count++) {
		AUTO(free_memory)
		char *upper = mountinfo_overlay_option(mount->options, "upperdir");

		assert_int_equal(mount->id, count);
		assert_string_equal(upper, "/u");
	}
	assert_int_equal(count, 5000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_mounts_below_the_top_are_listed),
		cmocka_unit_test(long_lines_and_long_tables_are_read_whole),
	};

	return RUN_TABLE(lines, check_line) + RUN_TABLE(options, check_option) +
	       RUN_TABLE(lower_lists, check_lowers) + cmocka_run_group_tests(tests, NULL, NULL);
}
