#include "host/tree_walk.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "check.h"

#define FILES 1000

/* Deletes each file as it comes, so one that came twice would fail. Returns the falls in d_ino. */
static unsigned read_and_delete(size_t limit_bytes)
{
	char path[] = "/tmp/tree_walk.XXXXXX", name[16];
	AUTO(close_dir) DIR *dir = opendir(mkdtemp(path) ?: "");
	const size_t others = TREE_WALK_BATCH_BYTES - 2 * limit_bytes;
	size_t batched = others;
	AUTO(tree_walk_end) struct tree_walk walk = { .batched_bytes = &batched };
	int dir_fd;
	unsigned falls = 0;
	ino_t last = 0;

	assert_non_null(dir);
	for (unsigned i = 0; i < FILES; i++) {
		snprintf(name, sizeof(name), "%u", i);
		assert_int_equal(close(openat(dirfd(dir), name, O_CREAT, 0600)), 0);
	}
	tree_walk_enter(&walk, dup(dirfd(dir)));
	for (const struct dirent *entry; (entry = tree_walk_next(&walk, &dir_fd));) {
		assert_true(batched - others <= limit_bytes + sizeof(*entry));
		falls += entry->d_ino < last;
		last = entry->d_ino;
		assert_int_equal(unlinkat(dir_fd, entry->d_name, 0), 0);
	}
	assert_int_equal(batched, others);
	assert_int_equal(rmdir(path), 0);
	return falls;
}

static void a_directory_that_fits_comes_in_inode_order(void **state)
{
	(void)state;
	assert_int_equal(read_and_delete(1 << 20), 0);
}

static void a_larger_one_comes_whole_in_sorted_runs(void **state)
{
	(void)state;
	assert_in_range(read_and_delete(8192), 0, FILES * 32 / 8192);
}

static void no_room_still_yields_every_entry(void **state)
{
	(void)state;
	read_and_delete(0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_directory_that_fits_comes_in_inode_order),
		cmocka_unit_test(a_larger_one_comes_whole_in_sorted_runs),
		cmocka_unit_test(no_room_still_yields_every_entry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
