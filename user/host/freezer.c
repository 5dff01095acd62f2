#include "host/freezer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "host/cgroups.h"
#include "host/paths.h"

#define MARK "trusted.nodetally.frozen"

int cgroup_freeze(int root_fd, const char *path)
{
	AUTO(close_fd) int dir_fd = path_open_on_host(root_fd, path, O_RDONLY | O_DIRECTORY);
	AUTO(close_fd)
	int fd = dir_fd < 0 ? dir_fd : path_open_here(dir_fd, "cgroup.freeze", O_RDWR);
	char state = 0;

	if (fd < 0)
		return fd;
	if (read(fd, &state, 1) == 1 && state == '1')
		return 0;
	if (fsetxattr(dir_fd, MARK, "1", 1, 0) < 0 || pwrite(fd, "1", 1, 0) < 0)
		return -errno;
	return 0;
}

int cgroup_thaw(int root_fd, const char *path)
{
	AUTO(close_fd) int dir_fd = path_open_on_host(root_fd, path, O_RDONLY | O_DIRECTORY);
	AUTO(close_fd) int fd = -1;

	if (dir_fd < 0 || fgetxattr(dir_fd, MARK, NULL, 0) < 0)
		return dir_fd < 0 && dir_fd != -ENOENT ? dir_fd : 0;
	fd = path_open_here(dir_fd, "cgroup.freeze", O_WRONLY);
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	if (write(fd, "0", 1) < 0)
		return errno == ENODEV ? 0 : -errno;
	fremovexattr(dir_fd, MARK);
	return 1;
}

struct thaw_scan {
	int root_fd;
	int thawed;
	int r;
};

static bool node_thaw(const struct cgroup_node *node, void *context)
{
	struct thaw_scan *scan = context;
	int r = strstr(node->path, "kubepods") ? cgroup_thaw(scan->root_fd, node->path) : 0;

	scan->thawed += r > 0;
	scan->r = MIN(scan->r, r);
	return true;
}

int cgroups_thaw_all(const char *host_root, const char *cgroup_root, struct error *error)
{
	AUTO(close_fd) int root_fd = cgroups_open(host_root, cgroup_root, error);
	struct thaw_scan scan = { .root_fd = root_fd };
	int r;

	if (root_fd < 0)
		return root_fd;
	r = cgroups_scan(root_fd, "/", node_thaw, &scan) ?: scan.r;
	if (r < 0)
		return error_set(
			error, r,
			"cannot thaw the pods that an agent may have frozen: %s; run as root, with the cgroup tree writable",
			strerror(-r));
	return scan.thawed;
}
