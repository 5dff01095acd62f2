/* What counting bytes adds to writing and reading, up to the page cache. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "counting.h"

#define BLOCK	     (4 * KIB)
#define CACHED_BYTES MIB

static int cached; /* a file that the pod has had from the start */

static double writes_to_new_file_ns(int count, int64_t bytes)
{
	const char *path = text("%s/new", pod.empty_dir);
	AUTO(close_fd) int fd = MUST(open(path, O_WRONLY | O_CREAT | O_APPEND, 0644));
	double started = now_ns(), took;

	for (int i = 0; i < count; i++)
		write_bytes(fd, bytes);
	took = now_ns() - started;
	MUST(unlink(path));
	close_fd(&fd);
	inodes_used("var"); /* makes XFS do its frees now */
	return took / count;
}

static double append_ns(void)
{
	return writes_to_new_file_ns(256, BLOCK);
}

static double large_write_ns(void)
{
	return writes_to_new_file_ns(4, MIB);
}

static double pass_over_cached_ns(bool writing)
{
	static char block[BLOCK];
	double started = now_ns();

	for (off_t at = 0; at < CACHED_BYTES; at += BLOCK)
		MUST(writing ? pwrite(cached, block, BLOCK, at) : pread(cached, block, BLOCK, at));
	return (now_ns() - started) * BLOCK / CACHED_BYTES;
}

static double overwrite_ns(void)
{
	return pass_over_cached_ns(true);
}

static double cached_read_ns(void)
{
	return pass_over_cached_ns(false);
}

static double create_write_unlink_ns(void)
{
	const int files = 40;
	AUTO(close_fd) int dir = MUST(open(pod.empty_dir, O_PATH));
	double started = now_ns();

	for (int i = 0; i < files; i++) {
		AUTO(close_fd) int fd = MUST(openat(dir, text("%d", i), O_WRONLY | O_CREAT, 0644));

		write_bytes(fd, BLOCK);
	}
	remove_files(pod.empty_dir, files);
	inodes_used("var");
	return (now_ns() - started) / files;
}

static int writes(const char *type, enum hook_choice choice)
{
	static const struct {
		const char *name;
		measurement *measure;
	} rows[] = {
		{ "4 KiB append", append_ns },
		{ "1 MiB write", large_write_ns },
		{ "4 KiB overwrite", overwrite_ns },
		{ "4 KiB cached read", cached_read_ns },
		{ "create, write, unlink", create_write_unlink_ns },
	};

	prepare(type);
	cached = MUST(open(text("%s/cached", pod.empty_dir), O_RDWR | O_CREAT, 0644));
	write_bytes(cached, CACHED_BYTES);
	disk_sync();
	take_programs_from_agent(choice);
	bind_to_one_cpu();
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		print_overhead(text("%s, %s%s", rows[i].name, type,
				    choice == HOOKS_EXACT ? ", exact" : ""),
			       rows[i].measure);
	return 0;
}

int new_files_with_data(const char *type)
{
	prepare(type);
	take_programs_from_agent(HOOKS_CHEAP);
	bind_to_one_cpu();
	print_overhead(text("create, write, unlink, %s", type), create_write_unlink_ns);
	return 0;
}

int writes_with_cheap_hooks(const char *type)
{
	return writes(type, HOOKS_CHEAP);
}

int writes_with_exact_hooks(const char *type)
{
	return writes(type, HOOKS_EXACT);
}

static double unpack_ns(void)
{
	char tree[PATH_SIZE + 8];
	double started, took;
	int64_t files;

	snprintf(tree, sizeof(tree), "%s/tree", pod.empty_dir);
	make_dirs(tree);
	started = now_ns();
	shell(text("tar -xf \"$BENCH_SOURCE\" -C %s", tree));
	took = now_ns() - started;
	files = inodes_under(tree);
	remove_tree(tree);
	inodes_used("var");
	disk_sync();
	return took / (double)files;
}

int unpacking(const char *type)
{
	if (!getenv("BENCH_SOURCE")) {
		log_error("BENCH_SOURCE names no tar archive; run `make bench-counting`");
		return 1;
	}
	prepare(type);
	take_programs_from_agent(HOOKS_CHEAP);
	bind_to_one_cpu();
	unpack_ns(); /* brings the archive into the cache */
	print_long_overhead(text("unpacking, for each file, %s", type), unpack_ns);
	return 0;
}
