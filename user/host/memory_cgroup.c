#include "host/memory_cgroup.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/mountinfo.h"
#include "host/paths.h"

#define MOST_CACHE_BYTES (128 << 20)
#define CHECK_MS	 100
#define NO_LIMIT_BYTES	 (1ULL << 62) /* version 1 shows "no limit" as a huge number */

static const struct {
	const char *limit, *usage, *reclaim;
} files[] = {
	[1] = { "memory.limit_in_bytes", "memory.usage_in_bytes", "memory.force_empty" },
	[2] = { "memory.max", "memory.current", "memory.reclaim" },
};

/* "" if it cannot be read. */
static const char *read_file(int dir_fd, const char *name, char text[static 64])
{
	AUTO(close_fd) int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, 63);

	text[MAX(length, 0)] = '\0';
	return text;
}

/* 0 for "max". */
static uint64_t read_number(int dir_fd, const char *name)
{
	char text[64];

	return strtoull(read_file(dir_fd, name, text), NULL, 10);
}

/* Our memory cgroup's path, or NULL. On a hybrid host the controller is in version 1. */
static char *own_path(int *version)
{
	AUTO(close_file) FILE *file = fopen("/proc/self/cgroup", "re");
	AUTO(free_memory) char *line = NULL;
	char *found = NULL;
	size_t size = 0;

	while (file && *version != 1 && getline(&line, &size, file) > 0) {
		const char *rest = line + strcspn(line, ":");
		const char *path = skip_prefix(rest, ":memory:") ?: skip_prefix(rest, "::");

		if (!path)
			continue;
		*version = rest[1] == ':' ? 2 : 1;
		free(found);
		found = xstrndup(path, strcspn(path, "\n"));
	}
	return found;
}

void memory_cgroup_open(struct memory_cgroup *cgroup)
{
	AUTO(mount_table_close) struct mount_table table = mount_table_open(0);
	AUTO(free_memory) char *own = NULL;
	const struct mount_entry *mount;

	*cgroup = (struct memory_cgroup){ .fd = -1 };
	own = own_path(&cgroup->version);
	while (own && cgroup->fd < 0 && (mount = mount_table_next(&table))) {
		const char *rest = path_below(mount->root, own);
		bool has_controller =
			cgroup->version == 2
				? streq(mount->type, "cgroup2")
				: streq(mount->type, "cgroup") && strstr(mount->options, "memory");

		if (has_controller && rest) {
			AUTO(free_memory) char *path = xasprintf("%s%s", mount->point, rest);

			cgroup->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
		}
	}
	if (cgroup->fd < 0)
		return;
	cgroup->limit = read_number(cgroup->fd, files[cgroup->version].limit);
	if (!cgroup->limit || cgroup->limit >= NO_LIMIT_BYTES) {
		memory_cgroup_close(cgroup);
		return;
	}
	cgroup->cache_allowance = MIN(cgroup->limit / 4, MOST_CACHE_BYTES);
	cgroup->trimmed_usage = read_number(cgroup->fd, files[cgroup->version].usage);
}

void memory_cgroup_close(struct memory_cgroup *cgroup)
{
	close_fd(&cgroup->fd);
	cgroup->limit = 0;
}

/* `kubectl exec` puts our own commands there too, and `explain` is what asks for a walk. */
static bool is_ours_alone(const struct memory_cgroup *cgroup)
{
	char list[64], ours[64], theirs[64];
	char *rest = list;

	read_file(AT_FDCWD, "/proc/self/comm", ours);
	if (!*read_file(cgroup->fd, "cgroup.procs", list) || strlen(list) == sizeof(list) - 1)
		return false;
	for (const char *pid; (pid = strsep(&rest, "\n")) && *pid;) {
		AUTO(free_memory) char *path = xasprintf("/proc/%s/comm", pid);

		if (!streq(read_file(AT_FDCWD, path, theirs), ours))
			return false;
	}
	return true;
}

void memory_cgroup_trim(struct memory_cgroup *cgroup)
{
	AUTO(close_fd) int fd = -1;
	uint64_t now_ms = clock_now_ms(), usage;

	if (cgroup->fd < 0 || now_ms < cgroup->checked_ms + CHECK_MS)
		return;
	cgroup->checked_ms = now_ms;
	usage = read_number(cgroup->fd, files[cgroup->version].usage);
	cgroup->trimmed_usage = MIN(cgroup->trimmed_usage, usage);
	if (usage < cgroup->trimmed_usage + cgroup->cache_allowance || !is_ours_alone(cgroup))
		return;
	fd = openat(cgroup->fd, files[cgroup->version].reclaim, O_WRONLY | O_CLOEXEC);
	if (fd >= 0)
		dprintf(fd, "%" PRIu64, usage - cgroup->trimmed_usage);
	cgroup->trimmed_usage = read_number(cgroup->fd, files[cgroup->version].usage);
}
