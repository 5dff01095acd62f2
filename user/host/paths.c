#include "host/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define RACE_TRIES 16

static int open_resolving(int dir_fd, const char *path, int flags, unsigned resolve)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC), .resolve = resolve };
	long fd = -1;

	/* EAGAIN means that something was renamed while ".." was being resolved. */
	for (int try = 0; try < RACE_TRIES; try++) {
		fd = syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return fd < 0 ? -errno : (int)fd;
}

int path_open_on_host(int root_fd, const char *path, int flags)
{
	return open_resolving(root_fd, path, flags, RESOLVE_IN_ROOT);
}

int path_open_literally(int root_fd, const char *path, int flags)
{
	return open_resolving(root_fd, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS);
}

int path_open_dir(int root_fd, const char *path)
{
	return path_open_on_host(root_fd, path, O_PATH | O_DIRECTORY);
}

int path_open_cached(int root_fd, const char *path)
{
	return open_resolving(root_fd, path, O_PATH | O_DIRECTORY,
			      RESOLVE_IN_ROOT | RESOLVE_CACHED);
}

bool path_device(int fd, dev_t *dev)
{
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &st) < 0)
		return false;
	*dev = makedev(st.stx_dev_major, st.stx_dev_minor);
	return true;
}

bool path_device_on_host(int root_fd, const char *path, dev_t *dev)
{
	AUTO(close_fd) int fd = path_open_dir(root_fd, path);

	return fd >= 0 && path_device(fd, dev);
}

const char *path_below(const char *dir, const char *path)
{
	size_t length = strlen(dir);

	while (length && dir[length - 1] == '/')
		length--;
	if (strncmp(path, dir, length) != 0 || (path[length] && path[length] != '/'))
		return NULL;
	return streq(path + length, "/") ? "" : path + length;
}

int path_open_here(int dir_fd, const char *name, int flags)
{
	return open_resolving(dir_fd, name, flags | O_NOFOLLOW,
			      RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
}

char *path_on_host(const char *host_root, const char *path)
{
	size_t length = strlen(host_root);

	while (length && host_root[length - 1] == '/')
		length--;
	return xasprintf("%.*s%s%s", (int)length, host_root, *path == '/' ? "" : "/", path);
}

char *path_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash > path ? xstrndup(path, (size_t)(slash - path)) : xstrdup("/");
}
