/* After each way to take or free blocks, the owner's bytes are those that stat gives. */
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "kernel/bytes.h"
#include "kernel/pods.h"

static bool on_xfs;

/* Where the operations happen, and who should be charged. */
struct scene {
	const char *dir, *tree; /* they differ under an overlay */
	const char *id;
	enum location location;
	bool exact;
	int unlinked;  /* an open file that no walk finds, or -1 */
	int64_t bytes; /* at the last check */
};

static int64_t true_bytes(const struct scene *scene)
{
	return bytes_under(scene->tree) + (scene->unlinked < 0 ? 0 : bytes_of(scene->unlinked));
}

static void catch_up(const struct scene *scene)
{
	if (scene->exact)
		ledger_want_exact(node.ledger, FS_NODE, agent_now_ms());
	else
		disk_sync();
	inodes_used("var"); /* makes XFS do its frees now */
}

/* `change` is <, == or >, and shows that the operation did what the case is about. */
#define EXPECT(scene, change)                                                                      \
	do {                                                                                       \
		catch_up(scene);                                                                   \
		SOON_EQUAL(bytes_held((scene)->id, (scene)->location), true_bytes(scene));         \
		assert_int_equal(bytes_gauge().exact, (scene)->exact);                             \
		assert_true(true_bytes(scene) change(scene)->bytes);                               \
		(scene)->bytes = true_bytes(scene);                                                \
	} while (0)

static const char *in(const struct scene *scene, const char *name)
{
	return text("%s/%s", scene->dir, name);
}

static int create(const struct scene *scene, const char *name, int flags)
{
	return MUST(open(in(scene, name), O_RDWR | O_CREAT | O_EXCL | flags, 0644));
}

static void appends_and_truncates(struct scene *scene)
{
	AUTO(close_fd) int fd = create(scene, "log", O_APPEND);

	write_bytes(fd, 1);
	EXPECT(scene, >);
	for (int i = 0; i < 40; i++)
		write_bytes(fd, 5000);
	EXPECT(scene, >);
	MUST(ftruncate(fd, 10000));
	EXPECT(scene, <);
	/* These never reach the disk. */
	write_bytes(fd, 100 * KIB);
	MUST(ftruncate(fd, 5000));
	EXPECT(scene, <);
	close(MUST(open(in(scene, "log"), O_WRONLY | O_TRUNC)));
	EXPECT(scene, <);
}

static void direct_writes(struct scene *scene)
{
	AUTO(close_fd) int fd = create(scene, "direct", O_DIRECT);

	write_bytes(fd, 256 * KIB);
	EXPECT(scene, >);
}

static void sparse_files_and_mapped_writes(struct scene *scene)
{
	AUTO(close_fd) int fd = create(scene, "sparse", 0);
	const size_t size = 64 * MIB;
	char *memory;

	MUST(ftruncate(fd, 1L << 40));
	EXPECT(scene, ==);
	MUST(pwrite(fd, "x", 1, 1L << 39));
	EXPECT(scene, >);
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	assert_ptr_not_equal(memory, MAP_FAILED);
	MUST(madvise(memory, size, MADV_RANDOM));
	/* More extents than an inode has room for, so they take a block too. */
	for (size_t at = 0; at < size; at += 2 * MIB)
		memory[at] = 1;
	MUST(munmap(memory, size));
	EXPECT(scene, >);
	MUST(ftruncate(fd, MIB));
	EXPECT(scene, <);
}

static void allocations_and_holes(struct scene *scene)
{
	const int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
	AUTO(close_fd) int fd = create(scene, "allocated", 0);

	MUST(fallocate(fd, 0, 0, MIB));
	EXPECT(scene, >);
	MUST(fallocate(fd, FALLOC_FL_KEEP_SIZE, MIB, MIB));
	EXPECT(scene, >);
	write_bytes(fd, 256 * KIB);
	EXPECT(scene, ==);
	MUST(fallocate(fd, punch, 64 * KIB, 128 * KIB));
	EXPECT(scene, <);
	MUST(fallocate(fd, FALLOC_FL_COLLAPSE_RANGE, 512 * KIB, 128 * KIB));
	EXPECT(scene, <);
}

static void a_large_file(struct scene *scene)
{
	AUTO(close_fd) int fd = create(scene, "large", O_APPEND);

	MUST(fallocate(fd, 0, 0, LARGE_FILE - 4 * KIB));
	EXPECT(scene, >);
	MUST(fallocate(fd, 0, 0, LARGE_FILE));
	EXPECT(scene, >);
	write_bytes(fd, 8 * KIB);
	EXPECT(scene, >);
	MUST(ftruncate(fd, MIB));
	EXPECT(scene, <);
	MUST(fallocate(fd, 0, 0, 2560 * MIB)); /* more than a signed 32-bit count of bytes */
	EXPECT(scene, >);
	close_fd(&fd);
	MUST(unlink(in(scene, "large")));
	EXPECT(scene, <);
}

static void directories_and_symlinks(struct scene *scene)
{
	MUST(mkdir(in(scene, "dir"), 0755));
	for (int i = 0; i < 60; i++)
		make_file(in(scene, text("dir/%0200d", i)));
	EXPECT(scene, >);
	MUST(symlink(text("%0900d", 0), in(scene, "symlink")));
	EXPECT(scene, >);
	MUST(unlink(in(scene, "symlink")));
	EXPECT(scene, <);
	/* XFS gives a directory's blocks back as it empties. */
	for (int i = 0; i < 60; i++)
		MUST(unlink(in(scene, text("dir/%0200d", i))));
	EXPECT(scene, <=);
}

/* On ext4 the two files share one block, and stat gives it for both. */
static void attribute_blocks(struct scene *scene)
{
	static const char value[2000] = "value";
	AUTO(close_fd) int first = create(scene, "first", 0);
	AUTO(close_fd) int second = create(scene, "second", 0);

	MUST(fsetxattr(first, "user.large", value, sizeof(value), 0));
	EXPECT(scene, >);
	MUST(fsetxattr(second, "user.large", value, sizeof(value), 0));
	EXPECT(scene, >);
	MUST(fremovexattr(first, "user.large"));
	EXPECT(scene, <);
}

static void links_and_renames(struct scene *scene)
{
	append_to(in(scene, "one"), 100 * KIB);
	append_to(in(scene, "other"), 40 * KIB);
	EXPECT(scene, >);
	MUST(link(in(scene, "one"), in(scene, "two")));
	EXPECT(scene, ==);
	MUST(unlink(in(scene, "one")));
	EXPECT(scene, ==);
	MUST(rename(in(scene, "other"), in(scene, "two")));
	EXPECT(scene, <);
}

static void an_unlinked_file_that_is_open(struct scene *scene)
{
	scene->unlinked = create(scene, "open", 0);
	write_bytes(scene->unlinked, 40 * KIB);
	MUST(unlink(in(scene, "open")));
	EXPECT(scene, >);
	write_bytes(scene->unlinked, 200 * KIB);
	EXPECT(scene, >);
	close_fd(&scene->unlinked);
	EXPECT(scene, <);
}

static void copy_ups(struct scene *scene)
{
	append_to(in(scene, "etc/0"), 1);
	EXPECT(scene, >);
	MUST(chmod(in(scene, "etc/1"), 0600));
	EXPECT(scene, >);
	MUST(rename(in(scene, "etc/2"), in(scene, "moved")));
	EXPECT(scene, >);
	MUST(unlink(in(scene, "etc/3")));
	EXPECT(scene, ==);
	MUST(unlink(in(scene, "etc/0")));
	EXPECT(scene, <);
}

/* XFS takes blocks past the end of a growing file, and gives them back when it is closed. */
static void speculative_preallocation(struct scene *scene)
{
	int fd = create(scene, "growing", O_APPEND);

	for (int i = 0; i < 17; i++)
		write_bytes(fd, 64 * KIB);
	assert_true(bytes_of(fd) > 17 * 64 * KIB);
	EXPECT(scene, >);
	close(fd);
	EXPECT(scene, <);
}

static void reflinks(struct scene *scene)
{
	AUTO(close_fd) int original = create(scene, "original", 0);
	AUTO(close_fd) int clone = create(scene, "clone", 0);

	write_bytes(original, 512 * KIB);
	EXPECT(scene, >);
	MUST(ioctl(clone, FICLONE, original));
	EXPECT(scene, >);
	write_bytes(clone, 4 * KIB); /* which reserves more for later copies */
	EXPECT(scene, >);
	MUST(ftruncate(clone, 0));
	EXPECT(scene, <);
}

static void a_full_disk(struct scene *scene)
{
	static const char data[64 * KIB];
	AUTO(close_fd) int fd = create(scene, "last", 0);

	/* It fails, and ext4 keeps what it got until then. */
	assert_int_equal(fallocate(fd, 0, 0, 8192 * MIB), -1);
	EXPECT(scene, >=);
	MUST(ftruncate(fd, 0));
	EXPECT(scene, <=);
	allocate(in(scene, "filler"), bytes_free() - 24 * MIB);
	for (off_t size = 0; fallocate(fd, 0, size, MIB) == 0;)
		size += MIB;
	MUST(ftruncate(fd, lseek(fd, -2 * MIB, SEEK_END)));
	while (write(fd, data, sizeof(data)) > 0)
		continue;
	assert_int_equal(errno, ENOSPC);
	EXPECT(scene, >);
	MUST(unlink(in(scene, "filler")));
	EXPECT(scene, <);
}

static void play(struct scene scene)
{
	if (scene.exact)
		exact_hooks_await();
	else
		exact_hooks_expire();
	scene.unlinked = -1;
	/* With this many names, no later one makes the directory take its first block. */
	make_files(scene.dir, 40);
	EXPECT(&scene, >);
	appends_and_truncates(&scene);
	direct_writes(&scene);
	sparse_files_and_mapped_writes(&scene);
	allocations_and_holes(&scene);
	a_large_file(&scene);
	directories_and_symlinks(&scene);
	attribute_blocks(&scene);
	links_and_renames(&scene);
	an_unlinked_file_that_is_open(&scene);
	if (scene.location == LOCATION_LAYER)
		copy_ups(&scene);
	if (on_xfs) {
		speculative_preallocation(&scene);
		reflinks(&scene);
	}
	a_full_disk(&scene);
}

static void on_the_host(void **state)
{
	bool exact = *state;
	const char *cgroup = exact ? "/exact" : "/cheap", *dir = exact ? "var/exact" : "var/cheap";

	cgroup_enter(cgroup);
	play((struct scene){ dir, dir, cgroup, LOCATION_ELSEWHERE, .exact = exact });
}

static void in_a_pod(enum location location, bool exact)
{
	struct test_pod pod;
	bool layer = location == LOCATION_LAYER;

	pod_create(&pod);
	if (layer)
		container_start(&pod, &containerd);
	pod_await(&pod);
	cgroup_enter(pod.container);
	play((struct scene){ layer ? pod.root : pod.empty_dir, layer ? pod.layer : pod.empty_dir,
			     pod.uid, location, .exact = exact });
	assert_int_equal(bytes_held(pod.uid, LOCATION_ELSEWHERE), 0);
}

static void in_an_empty_dir(void **state)
{
	in_a_pod(LOCATION_EMPTYDIR, *state);
}

static void through_an_overlay(void **state)
{
	in_a_pod(LOCATION_LAYER, *state);
}

#define WITH_CHEAP_HOOKS(test)                                                                     \
	{                                                                                          \
#test "_after_a_sync", test, NULL, nothing_was_lost, NULL                          \
	}
#define WITH_EXACT_HOOKS(test)                                                                     \
	{                                                                                          \
#test "_at_once", test, NULL, nothing_was_lost, "exact"                            \
	}

int byte_operation_tests(const char *type)
{
	const struct CMUnitTest tests[] = {
		WITH_CHEAP_HOOKS(on_the_host),	      WITH_CHEAP_HOOKS(in_an_empty_dir),
		WITH_CHEAP_HOOKS(through_an_overlay), WITH_EXACT_HOOKS(on_the_host),
		WITH_EXACT_HOOKS(in_an_empty_dir),    WITH_EXACT_HOOKS(through_an_overlay),
	};

	on_xfs = streq(type, "xfs");
	node_prepare(type);
	make_data_files(text("%s/image/etc", containerd.layers), 10, 100 * KIB);
	agent_start();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
