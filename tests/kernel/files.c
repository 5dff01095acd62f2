#include "kernel/files.h"

#include <fcntl.h>
#include <ftw.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "kernel/suite.h"
#include "kernel/tasks.h"

int64_t disk_bytes = 4LL << 30;

static int loop_attach(int image_fd, char device[static 32])
{
	struct loop_config config = { .fd = (unsigned)image_fd,
				      .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	AUTO(close_fd) int control = MUST(open("/dev/loop-control", O_RDWR | O_CLOEXEC));

	/* Another process may take the free device first. */
	for (;;) {
		AUTO(close_fd) int fd = -1;

		snprintf(device, 32, "/dev/loop%d", MUST(ioctl(control, LOOP_CTL_GET_FREE)));
		fd = MUST(open(device, O_RDWR | O_CLOEXEC));
		if (ioctl(fd, LOOP_CONFIGURE, &config) == 0)
			return TAKE_FD(fd);
		MUST(errno == EBUSY ? 0 : -1);
	}
}

static void disk_make(const char *type, const char *options, const char *point)
{
	AUTO(close_fd) int image = MUST(memfd_create("disk", MFD_CLOEXEC));
	AUTO(close_fd) int loop = -1;
	char device[32];

	MUST(ftruncate(image, disk_bytes));
	shell(text("mkfs.%s -q %s /proc/%d/fd/%d", type, options, getpid(), image));
	loop = loop_attach(image, device);
	make_dirs(point);
	MUST(mount(device, point, type, 0, streq(type, "xfs") ? NULL : "noinit_itable"));
}

#define EXT4_OPTIONS "-N 1200000 -J size=16 -E nodiscard"

void disk_mount(const char *type, const char *point)
{
	disk_make(type, streq(type, "xfs") ? "" : EXT4_OPTIONS, point);
}

void disk_mount_with_quotas(const char *point)
{
	disk_make("ext4", EXT4_OPTIONS ",quotatype=prjquota -O quota,project", point);
}

int64_t inodes_used(const char *path)
{
	struct statfs fs;

	MUST(statfs(path, &fs));
	return (int64_t)(fs.f_files - fs.f_ffree);
}

static struct seen_inode {
	ino_t ino;
	blkcnt_t sectors;
} * seen;
static size_t seen_count;

static int note_inode(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)path;
	(void)type;
	(void)place;
	*APPEND(seen, seen_count) = (struct seen_inode){ st->st_ino, st->st_blocks };
	return 0;
}

static int compare_inodes(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(ino_t));
}

static int64_t sum_under(const char *path, bool bytes)
{
	int64_t sum = 0;

	MUST(nftw(path, note_inode, 64, FTW_PHYS | FTW_MOUNT));
	qsort(seen, seen_count, sizeof(*seen), compare_inodes);
	for (size_t i = 0; i < seen_count; i++) {
		if (i == 0 || seen[i].ino != seen[i - 1].ino)
			sum += bytes ? seen[i].sectors * 512 : 1;
	}
	free(TAKE(seen));
	seen_count = 0;
	return sum;
}

int64_t inodes_under(const char *path)
{
	return sum_under(path, false);
}

int64_t bytes_under(const char *path)
{
	return sum_under(path, true);
}

void make_dirs(const char *path)
{
	AUTO(free_memory) char *partial = xasprintf("%s/", path);

	for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		MUST(mkdir(partial, 0755) < 0 && errno != EEXIST ? -1 : 0);
		*slash = '/';
	}
}

void make_file(const char *path)
{
	close(MUST(open(path, O_WRONLY | O_CREAT | O_EXCL, 0644)));
}

void write_file(const char *path, const char *content)
{
	AUTO(close_fd) int fd = MUST(open(path, O_WRONLY | O_CREAT, 0644));

	MUST(write(fd, content, strlen(content)));
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
	(void)st;
	(void)type;
	(void)place;
	return remove(path);
}

void remove_tree(const char *path)
{
	MUST(nftw(path, remove_entry, 64, FTW_PHYS | FTW_MOUNT | FTW_DEPTH));
}

static void each_file(const char *dir, int count, bool make)
{
	AUTO(close_fd) int fd = MUST(open(dir, O_PATH | O_DIRECTORY));
	char name[16];

	for (int i = 0; i < count; i++) {
		snprintf(name, sizeof(name), "%d", i);
		MUST(make ? mknodat(fd, name, S_IFREG | 0644, 0) : unlinkat(fd, name, 0));
	}
}

void make_files(const char *dir, int count)
{
	make_dirs(dir);
	each_file(dir, count, true);
}

void remove_files(const char *dir, int count)
{
	each_file(dir, count, false);
}

int open_unlinked(const char *dir)
{
	AUTO(free_memory) char *path = xasprintf("%s/unlinked", dir);
	int fd = MUST(open(path, O_RDWR | O_CREAT | O_EXCL, 0644));

	MUST(unlink(path));
	return fd;
}

uint64_t descriptor_limit(int spare)
{
	int fd = 0;

	while (spare > 0)
		spare -= fcntl(fd++, F_GETFD) < 0;
	return (uint64_t)fd;
}
