#include "host/run_usage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "host/paths.h"

int run_usage_read(const char *host_root, struct room out[FS_RESOURCES])
{
	AUTO(close_fd) int root = open(host_root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(close_fd) int fd = root < 0 ? -errno : path_open_cached(root, "/run");
	dev_t root_device, device;
	struct statvfs fs;

	/* The kernel keeps every mount point cached, so one that is not cached is none. */
	if (fd < 0)
		return fd == -EAGAIN ? -ENODEV : fd;
	/* The root may be on a network, where statfs waits for the server. */
	if (!path_device(root, &root_device) || !path_device(fd, &device) || device == root_device)
		return -ENODEV;
	if (fstatvfs(fd, &fs) < 0)
		return -errno;

	out[FS_INODES] = (struct room){ fs.f_files, fs.f_ffree };
	out[FS_BYTES] = (struct room){ fs.f_blocks * fs.f_frsize, fs.f_bavail * fs.f_frsize };
	return 0;
}
