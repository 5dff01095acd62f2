#include "host/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/mountinfo.h"
#include "host/paths.h"

static int open_if_v2(const char *host_root, const char *path)
{
	AUTO(free_memory) char *full = path_on_host(host_root, path);
	AUTO(close_fd) int fd = open(full, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs fs;

	return fd >= 0 && fstatfs(fd, &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC ? TAKE_FD(fd)
										    : -1;
}

int cgroups_open(const char *host_root, const char *given, struct error *error)
{
	AUTO(free_memory) char *prefix = path_on_host(host_root, "/");
	AUTO(mount_table_close) struct mount_table table = {};
	int fd = open_if_v2(host_root, given ?: "/sys/fs/cgroup");

	if (fd < 0)
		fd = given ? open_if_v2("/", given)
			   : open_if_v2(host_root, "/sys/fs/cgroup/unified");
	if (fd >= 0)
		return fd;
	if (given)
		return error_set(
			error, -ENOENT,
			"no cgroup v2 tree at %s; give --cgroup-root the cgroup2 mount, which `findmnt -t cgroup2` shows",
			given);

	table = mount_table_open(0);
	for (const struct mount_entry *mount; (mount = mount_table_next(&table));) {
		if (streq(mount->type, "cgroup2") && skip_prefix(mount->point, prefix))
			fd = open_if_v2("/", mount->point);
		if (fd >= 0)
			return fd;
	}
	return error_set(
		error, -ENOENT,
		"no cgroup v2 tree is mounted under %s; mount cgroup2 (or boot with systemd.unified_cgroup_hierarchy=1), or set --cgroup-root",
		prefix);
}

struct cgroup_branch {
	char *path;
	uint64_t id;
};

/* No descriptor stays open from one level to the next, so depth costs nothing. */
struct cgroup_traversal {
	int root_fd;
	uid_t owner;
	bool (*visit)(const struct cgroup_node *node, void *context);
	void *context;
	bool stopped;
	struct cgroup_branch *pending;
	size_t pending_count;
};

static const char *relative(const char *path)
{
	return path[1] ? path + 1 : ".";
}

static char *child_path(const char *parent, const char *name)
{
	return xasprintf("%s/%s", parent[1] ? parent : "", name);
}

/* A cgroup that is removed meanwhile is no error, nor one whose path is over PATH_MAX. */
static int unless_routine(int error)
{
	return error == ENOENT || error == ENODEV || error == ENAMETOOLONG ? 0 : -error;
}

static void scan_node(struct cgroup_traversal *scan, const struct stat *st, uint64_t parent_id,
		      char *path)
{
	struct cgroup_node node = { .id = st->st_ino,
				    .parent_id = parent_id,
				    .path = path,
				    .delegated = st->st_uid != scan->owner };

	scan->stopped = !scan->visit(&node, scan->context);
	/* Most cgroups are leaves, and the link count spares us reading their dozens of files. */
	if (st->st_nlink > 2)
		*APPEND(scan->pending, scan->pending_count) =
			(struct cgroup_branch){ path, node.id };
	else
		free(path);
}

static int scan_branch(struct cgroup_traversal *scan, const struct cgroup_branch *branch)
{
	int fd = openat(scan->root_fd, relative(branch->path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO(close_dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	struct stat st;

	if (!dir)
		return unless_routine(errno);
	while (!scan->stopped && (entry = readdir(dir))) {
		if (entry->d_type != DT_DIR || streq(entry->d_name, ".") ||
		    streq(entry->d_name, ".."))
			continue;
		if (fstatat(fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0)
			scan_node(scan, &st, branch->id, child_path(branch->path, entry->d_name));
		else if (unless_routine(errno))
			return -errno;
	}
	return 0;
}

int cgroups_scan(int root_fd, const char *top,
		 bool (*visit)(const struct cgroup_node *node, void *context), void *context)
{
	struct cgroup_traversal scan = { .root_fd = root_fd, .visit = visit, .context = context };
	struct stat st;
	int r = 0;

	if (fstatat(root_fd, relative(top), &st, 0) < 0)
		return -errno;
	scan.owner = st.st_uid;
	scan_node(&scan, &st, 0, xstrdup(top));
	while (scan.pending_count) {
		struct cgroup_branch branch = scan.pending[--scan.pending_count];

		if (r == 0 && !scan.stopped)
			r = scan_branch(&scan, &branch);
		free(branch.path);
	}
	free(scan.pending);
	return r;
}

int cgroup_visit_child(int root_fd, const struct cgroup_node *parent, const char *name, uint64_t id,
		       bool (*visit)(const struct cgroup_node *node, void *context), void *context)
{
	AUTO(close_fd)
	int fd = openat(root_fd, relative(parent->path), O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO(free_memory) char *path = NULL;
	struct stat top, st;

	if (fd < 0 || fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || fstat(root_fd, &top) < 0)
		return -errno;
	if (st.st_ino != id)
		return -ENOENT;
	path = child_path(parent->path, name);
	visit(&(struct cgroup_node){ id, parent->id, path, .delegated = st.st_uid != top.st_uid },
	      context);
	return 0;
}

struct process_scan {
	int root_fd;
	bool (*visit)(pid_t pid, void *context);
	void *context;
};

static bool visit_processes(const struct cgroup_node *node, void *context)
{
	const struct process_scan *scan = context;
	AUTO(free_memory) char *path = xasprintf("%s/cgroup.procs", relative(node->path));
	int fd = openat(scan->root_fd, path, O_RDONLY | O_CLOEXEC);
	AUTO(close_file) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	char line[24];

	while (file && fgets(line, sizeof(line), file)) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);

		if (!scan->visit(pid, scan->context))
			return false;
	}
	return true;
}

int cgroups_each_process(int root_fd, const char *top, bool (*visit)(pid_t pid, void *context),
			 void *context)
{
	struct process_scan scan = { .root_fd = root_fd, .visit = visit, .context = context };

	return cgroups_scan(root_fd, top, visit_processes, &scan);
}

bool cgroup_own_processes(int root_fd, const struct cgroup_node *node,
			  bool (*visit)(pid_t pid, void *context), void *context)
{
	return visit_processes(node, &(struct process_scan){ root_fd, visit, context });
}
