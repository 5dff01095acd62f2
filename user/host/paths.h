/* Host paths. What opens one stays inside the host's root, and returns a descriptor or -errno. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Opens an absolute host path. Symlinks resolve inside `root_fd`, as they would on the host. */
int path_open_on_host(int root_fd, const char *path, int flags);

/* The same, but -ELOOP if any part of the path is a symlink. */
int path_open_literally(int root_fd, const char *path, int flags);

/* path_open_on_host for an O_PATH descriptor of a directory. */
int path_open_dir(int root_fd, const char *path);

/* Opens `name` in a directory: -EXDEV at a mount point, even a bind, and no symlink is followed. */
int path_open_here(int dir_fd, const char *name, int flags);

/* `path` with `host_root` before it, for calls that take no descriptor. The caller frees it. */
char *path_on_host(const char *host_root, const char *path);

/* The directory that holds `path`. The caller frees it. */
char *path_parent(const char *path);

/* An O_PATH descriptor of a host directory, or -EAGAIN if the look-up would need the disk. */
int path_open_cached(int root_fd, const char *path);

/* The device that `fd` is on, without asking the filesystem: its server may not answer. */
bool path_device(int fd, dev_t *dev);

/* The same for a host directory, whose look-up may wait. */
bool path_device_on_host(int root_fd, const char *path, dev_t *dev);

/* What follows `dir` in `path`: "" or text that starts with a slash. NULL if it is not in `dir`. */
const char *path_below(const char *dir, const char *path);
