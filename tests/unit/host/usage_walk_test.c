/* On real directories, with a clock that moves one millisecond at each step. */
#include "host/usage_walk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "check.h"

#include "base/alloc.h"
#include "base/cleanup.h"

struct site {
	char path[32];
	int fd;
	struct arena arena;
	struct usage_root roots[2];
	struct usage_walk walk;
	ino_t foreign, large;
};

static bool weigh(void *context, const struct usage_root *root, ino_t ino, uint64_t *bytes)
{
	const struct site *site = context;

	(void)root;
	*bytes = ino == site->large ? 1 << 30 : 0;
	return ino != site->foreign;
}

static int set_up(void **state)
{
	struct site *site = *state = xcalloc(1, sizeof(*site));

	strcpy(site->path, "/tmp/usage_walk.XXXXXX");
	site->fd = open(mkdtemp(site->path) ?: "", O_RDONLY | O_DIRECTORY);
	site->roots[0].path = "/top";
	site->walk = (struct usage_walk){
		site->fd,	 site->roots,	       1, .limit_ms = 100000, .weigh = weigh,
		.context = site, .arena = &site->arena
	};
	return mkdirat(site->fd, "top", 0700);
}

static int tear_down(void **state)
{
	AUTO(free_memory) struct site *site = *state;
	AUTO(free_memory) char *command = xasprintf("rm -r %s", site->path);

	usage_walk_end(&site->walk);
	arena_free(&site->arena);
	close(site->fd);
	return system(command); /* NOLINT(cert-env33-c): nftw cannot go as deep */
}

static ino_t ino_of(const struct site *site, const char *path)
{
	struct stat st;

	assert_int_equal(fstatat(site->fd, path, &st, 0), 0);
	return st.st_ino;
}

static void fill(struct site *site, const char *dir, unsigned files)
{
	assert_int_equal(mkdirat(site->fd, dir, 0700), 0);
	for (unsigned i = 0; i < files; i++)
		assert_int_equal(
			mknodat(site->fd, arena_printf(&site->arena, "%s/%u", dir, i), 0600, 0), 0);
}

static const struct usage *run(struct site *site)
{
	uint64_t now_ms = 1000;

	while (!usage_walk_step(&site->walk, now_ms))
		assert_true(now_ms++ <= 1000 + site->walk.limit_ms);
	return &site->walk.result;
}

static const struct usage_place *place(const struct usage *usage, enum fs_resource resource,
				       const char *path)
{
	const struct usage_place *found =
		place_around(usage->places[resource], usage->place_count[resource], path);

	assert_non_null(found);
	assert_string_equal(found->host_path, path);
	return found;
}

static void it_counts_a_linked_file_once_and_follows_no_symlink(void **state)
{
	struct site *site = *state;
	const struct usage *usage;

	fill(site, "outside", 50);
	fill(site, "top/data", 100);
	assert_int_equal(symlinkat("../outside", site->fd, "top/link"), 0);
	assert_int_equal(linkat(site->fd, "top/data/0", site->fd, "top/data/again", 0), 0);
	site->roots[1] = (struct usage_root){ "/top/link", .location = LOCATION_ELSEWHERE,
					      .shared = true, .untrusted = true };
	site->walk.root_count = 2;
	site->walk.window_ms[FS_INODES] = 1000000;
	usage = run(site);
	assert_false(usage->partial);
	assert_int_equal(usage->found[FS_INODES][PART_OWN], 103);
	assert_int_equal(usage->found[FS_INODES][PART_ELSEWHERE], 0);
	assert_int_equal(place(usage, FS_INODES, "/top/data")->amount, 101);
	assert_float_equal(place(usage, FS_INODES, "/top/data")->rate, 0.101, 1e-6);
}

static void a_root_inside_another_counts_once(void **state)
{
	struct site *site = *state;

	fill(site, "top/inner", 100);
	site->roots[1] = (struct usage_root){ "/top/inner", ino_of(site, "top/inner"),
					      .location = LOCATION_EMPTYDIR };
	site->walk.root_count = 2;
	assert_int_equal(run(site)->found[FS_INODES][PART_OWN], 102);
	assert_int_equal(place(&site->walk.result, FS_INODES, "/top/inner")->location,
			 LOCATION_EMPTYDIR);
}

static void a_shared_file_stands_for_the_holders_part_of_its_directory(void **state)
{
	struct site *site = *state;

	fill(site, "top/log", 10);
	site->foreign = ino_of(site, "top/log/3");
	site->roots[0] = site->roots[1] =
		(struct usage_root){ "/top/log/1", .location = LOCATION_ELSEWHERE, .shared = true };
	site->walk.root_count = 2;
	assert_int_equal(run(site)->found[FS_INODES][PART_ELSEWHERE], 10);
}

static void a_sample_misses_neither_the_count_nor_a_large_file(void **state)
{
	struct site *site = *state;
	const struct usage *usage;

	fill(site, "top/data", 1000);
	site->large = ino_of(site, "top/data/7");
	site->roots[0].expected[FS_INODES] = 4 * USAGE_SAMPLES;
	site->walk.window_ms[FS_INODES] = 1000000;
	usage = run(site);
	assert_int_equal(place(usage, FS_INODES, "/top/data")->amount, 1001);
	assert_float_equal(place(usage, FS_INODES, "/top/data")->rate, 1, 0.4);
	assert_true(place(usage, FS_BYTES, "/top/data/7")->is_file);
}

/* In whichever order they are listed, the first takes most of the time, and the other gets some. */
static void a_huge_directory_does_not_hide_the_next(void **state)
{
	struct site *site = *state;
	const struct usage *usage;

	fill(site, "top/one", 1500);
	fill(site, "top/two", 1500);
	site->walk.limit_ms = 60;
	usage = run(site);
	assert_true(usage->partial);
	assert_true(place(usage, FS_INODES, "/top/one")->partial);
	assert_true(place(usage, FS_INODES, "/top/two")->partial);
}

static void depth_is_bounded(void **state)
{
	struct site *site = *state;
	AUTO(close_fd) int fd = openat(site->fd, "top", O_PATH);
	const struct usage *usage;

	for (unsigned i = 0; i < USAGE_WALK_DEPTH + 10; i++) {
		AUTO(close_fd) int parent = fd;

		assert_int_equal(mkdirat(parent, "d", 0700), 0);
		fd = openat(parent, "d", O_PATH);
	}
	usage = run(site);
	assert_true(usage->partial);
	assert_int_equal(usage->found[FS_INODES][PART_OWN], USAGE_WALK_DEPTH + 1);
	assert_int_equal(strlen(usage->places[FS_INODES][0].host_path),
			 strlen("/top") + 2 * (USAGE_TREE_DEPTH - 1));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(it_counts_a_linked_file_once_and_follows_no_symlink),
		TEST(a_root_inside_another_counts_once),
		TEST(a_shared_file_stands_for_the_holders_part_of_its_directory),
		TEST(a_sample_misses_neither_the_count_nor_a_large_file),
		TEST(a_huge_directory_does_not_hide_the_next),
		TEST(depth_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
