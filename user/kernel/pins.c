#include "kernel/pins.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"

#define USUAL_MOUNT "/sys/fs/bpf"
#define NEW_PIN	    PIN_PREFIX "new"

static bool on_bpffs(const char *path)
{
	struct statfs fs;

	return statfs(path, &fs) == 0 && (uint32_t)fs.f_type == BPF_FS_MAGIC;
}

static int make_dirs(const char *path)
{
	AUTO(free_memory) char *partial = xstrdup(path);

	for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(partial, 0755);
		*slash = '/';
	}
	return mkdir(path, 0700) < 0 && errno != EEXIST ? -errno : 0;
}

static bool is_empty(const char *path)
{
	AUTO(close_dir) DIR *dir = opendir(path);
	int entries = 0;

	while (dir && entries <= 2 && readdir(dir))
		entries++;
	return entries <= 2;
}

static int mount_bpffs(const char *path)
{
	AUTO(close_fd) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (on_bpffs(path))
		return 0;
	/* Two agents that start together must not mount one over the other. */
	if (fd < 0 || flock(fd, LOCK_EX) < 0)
		return -errno;
	if (on_bpffs(path))
		return 0;
	if (!is_empty(path))
		return -ENOTEMPTY;
	if (mount("bpf", path, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700") < 0)
		return -errno;
	log_debug("mounted bpffs at %s", path);
	return 0;
}

static int make_pin_dir(const char *path)
{
	const char *usual = strstr(path, USUAL_MOUNT "/");

	if (usual) {
		AUTO(free_memory)
		char *point = xstrndup(path, (size_t)(usual - path) + strlen(USUAL_MOUNT));
		int r = make_dirs(point) ?: mount_bpffs(point);

		if (r < 0)
			return r;
	}
	return make_dirs(path) ?: mount_bpffs(path);
}

int pins_open(struct pins *pins, const char *path, bool create, struct error *error)
{
	AUTO(close_fd) int fd = -1;
	int r = create ? make_pin_dir(path) : 0;

	if (r < 0)
		return error_set(
			error, r,
			"cannot set up the pin directory %s: %s; give --pin-dir a folder on bpffs, an empty one, or `none`",
			path, strerror(-r));
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_set(
			error, -errno,
			"cannot open the pin directory %s: %m; run as root, and check --pin-dir",
			path);
	if (!on_bpffs(path))
		return error_set(error, -ENOENT, "%s is not on bpffs; check --pin-dir", path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return error_set(
			error, -EBUSY,
			"another nodetally agent uses the pin directory %s; stop it, or choose another --pin-dir",
			path);
	*pins = (struct pins){ .path = xstrdup(path), .fd = TAKE_FD(fd) };
	return 0;
}

void pins_close(struct pins *pins)
{
	if (pins->path)
		close(pins->fd);
	free(TAKE(pins->path));
}

int pins_get(const struct pins *pins, const char *name)
{
	AUTO(free_memory) char *path = NULL;

	if (!pins->path)
		return -ENOENT;
	path = xasprintf("%s/%s", pins->path, name);
	return bpf_obj_get(path);
}

int pins_put(const struct pins *pins, const char *name, int fd)
{
	AUTO(free_memory) char *path = NULL;

	if (!pins->path)
		return 0;
	path = xasprintf("%s/" NEW_PIN, pins->path);
	pins_remove(pins, NEW_PIN);
	if (bpf_obj_pin(fd, path) < 0 || renameat(pins->fd, NEW_PIN, pins->fd, name) < 0)
		return -errno;
	return 0;
}

DIR *pins_list(const struct pins *pins)
{
	return pins->path ? opendir(pins->path) : NULL;
}

const char *pins_next(DIR *list, const char *prefix)
{
	for (const struct dirent *entry; list && (entry = readdir(list));) {
		if (entry->d_type != DT_DIR && skip_prefix(entry->d_name, prefix))
			return entry->d_name;
	}
	return NULL;
}

bool pins_exist(const struct pins *pins, const char *prefix)
{
	AUTO(close_dir) DIR *list = pins_list(pins);

	return pins_next(list, prefix);
}

void pins_remove(const struct pins *pins, const char *name)
{
	unlinkat(pins->fd, name, 0);
}

void pins_clear(const struct pins *pins)
{
	AUTO(close_dir) DIR *list = pins_list(pins);

	/* nt_control is pinned last and removed first, so it marks a complete set of counts. */
	if (pins->path)
		pins_remove(pins, "nt_control");
	for (const char *name; (name = pins_next(list, PIN_PREFIX));)
		if (!skip_prefix(name, HISTORY_PIN_PREFIX))
			pins_remove(pins, name);
}

int pins_destroy(const struct pins *pins, struct error *error)
{
	AUTO(close_dir) DIR *list = pins_list(pins);

	if (!pins->path)
		return 0;
	for (const char *name; (name = pins_next(list, HISTORY_PIN_PREFIX));)
		pins_remove(pins, name);
	pins_clear(pins);
	if (pins_exist(pins, PIN_PREFIX))
		return error_set(error, -EROFS,
				 "cannot remove the pins in %s; run as root, with bpffs writable",
				 pins->path);
	rmdir(pins->path); /* fails if it is a mount point or holds others' pins, which is right */
	return 0;
}
