#include "host/cgroup_residents.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "host/cgroup_path.h"
#include "host/cgroups.h"

/* Eight bytes for each of the 4 million PIDs that Linux can have. */
#define PIDS_MAX_BYTES (32 << 20)

static int unless_gone(int r)
{
	return r == -ENOENT || r == -ENODEV || r == -ESRCH ? 0 : r;
}

static int pids_read(int cgroups_fd, const char *path, const char *file, struct buffer *out)
{
	AUTO(free_memory) char *name = xasprintf(".%s/%s", path, file);
	AUTO(close_fd) int fd = openat(cgroups_fd, name, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : buffer_read_fd(out, fd, PIDS_MAX_BYTES);
}

/* Not its cmdline: reading that waits for the process's memory, which may wait for a disk. */
static int names_read(struct resident *resident)
{
	AUTO(free_memory) char *comm = xasprintf("/proc/%d/comm", resident->pid);
	AUTO(free_memory) char *exe = xasprintf("/proc/%d/exe", resident->pid);
	AUTO(close_fd) int fd = open(comm, O_RDONLY | O_CLOEXEC);
	char target[PATH_MAX] = "";
	const char *name;

	if (fd < 0 || read(fd, resident->command, sizeof(resident->command) - 1) < 0)
		return -errno;
	resident->command[strcspn(resident->command, "\n")] = '\0';

	/* A kernel thread or a zombie has none. After an upgrade it ends in " (deleted)". */
	if (readlink(exe, target, sizeof(target) - 1) < 0)
		return 0;
	name = basename(target);
	memcpy(resident->program, name, MIN(strcspn(name, " "), sizeof(resident->program) - 1));
	return 0;
}

static bool until_pod(const struct cgroup_node *node, void *context)
{
	struct residents *residents = context;
	struct cgroup_place place;

	residents->above_pods = !node->delegated && cgroup_path_parse(node->path, &place);
	return !residents->above_pods;
}

int residents_read(int cgroups_fd, const char *path, struct residents *out)
{
	AUTO(buffer_free) struct buffer pids = { 0 };
	int r = pids_read(cgroups_fd, path, "cgroup.procs", &pids);

	*out = (struct residents){ 0 };
	if (r == -EOPNOTSUPP) /* a threaded cgroup */
		r = pids_read(cgroups_fd, path, "cgroup.threads", &pids);
	for (char *rest = pids.data, *line; r == 0 && (line = strsep(&rest, "\n")) && *line;) {
		struct resident *resident = APPEND(out->processes, out->count);

		resident->pid = (pid_t)strtol(line, NULL, 10);
		r = resident->pid ? unless_gone(names_read(resident)) : 0;
	}
	return unless_gone(r ?: cgroups_scan(cgroups_fd, path, until_pod, out));
}

void residents_free(struct residents *residents)
{
	free(residents->processes);
	*residents = (struct residents){ 0 };
}
