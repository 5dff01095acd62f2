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
	int rc = 0;

	if (usual) {
		AUTO(free_memory)
		char *point = xstrndup(path, (size_t)(usual - path) + strlen(USUAL_MOUNT));

		rc = make_dirs(point);
		if (rc == 0)
			rc = mount_bpffs(point);
	}
	if (rc == 0)
		rc = make_dirs(path);
	return rc < 0 ? rc : mount_bpffs(path);
}

int pins_open(struct pins *pins, const char *path, bool create, struct error *error)
{
	AUTO(close_fd) int fd = -1;
	int rc = create ? make_pin_dir(path) : 0;

	if (rc < 0)
		return error_set(
			error, rc,
			"cannot set up the pin directory %s: %s; give --pin-dir a folder on bpffs, an empty one, or `none`",
			path, strerror(-rc));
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

void pins_each(const struct pins *pins, const char *prefix,
	       void (*visit)(const struct pins *pins, const char *name, void *context),
	       void *context)
{
	AUTO(close_dir) DIR *dir = pins->path ? opendir(pins->path) : NULL;

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		if (entry->d_type != DT_DIR && skip_prefix(entry->d_name, prefix))
			visit(pins, entry->d_name, context);
	}
}

void pins_remove(const struct pins *pins, const char *name)
{
	unlinkat(pins->fd, name, 0);
}

static void remove_visited(const struct pins *pins, const char *name, void *context)
{
	(void)context;
	pins_remove(pins, name);
}

void pins_clear(const struct pins *pins)
{
	/* nt_control goes first and is the last of the counts to be pinned, so with it they are
	 * whole. */
	if (pins->path)
		pins_remove(pins, "nt_control");
	pins_each(pins, PIN_PREFIX, remove_visited, NULL);
}

static void count_visited(const struct pins *pins, const char *name, void *context)
{
	(void)pins;
	(void)name;
	++*(unsigned *)context;
}

int pins_destroy(const struct pins *pins, struct error *error)
{
	unsigned left = 0;

	if (!pins->path)
		return 0;
	pins_clear(pins);
	pins_each(pins, PIN_PREFIX, count_visited, &left);
	if (left)
		return error_set(error, -EROFS,
				 "cannot remove the pins in %s; run as root, with bpffs writable",
				 pins->path);
	rmdir(pins->path); /* fails if it is a mount point or holds others' pins, which is right */
	return 0;
}
