#include "ledger/adopt_job.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/cgroups.h"

#define UNLINKED_MARK " (deleted)"

struct adopt_job {
	struct worker_job job;
	const struct maps *maps;
	int cgroups_fd;
	char **cgroups;
	size_t cgroup_count;

	bool listed;
	pid_t *pids;
	size_t pid_count;
};

static bool note_process(pid_t pid, void *context)
{
	struct adopt_job *adopt = context;

	*ARENA_APPEND(&adopt->job.arena, adopt->pids, adopt->pid_count) = pid;
	return true;
}

static void note_all_processes(struct adopt_job *adopt)
{
	AUTO(close_dir) DIR *dir = opendir("/proc");

	if (!dir)
		__sync_fetch_and_add(&adopt->maps->control->lost.walk, 1);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			note_process(pid, adopt);
	}
}

/* By the link's text alone: a stat could hang on a file of a dead NFS server. */
static bool looks_unlinked(int dir_fd, const char *name)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(dir_fd, name, target, sizeof(target));
	size_t mark = strlen(UNLINKED_MARK);

	if (length < 0)
		return errno == ENAMETOOLONG;
	return (size_t)length > mark &&
	       memcmp(target + (size_t)length - mark, UNLINKED_MARK, mark) == 0;
}

static void adopt_links(const struct adopt_job *adopt, pid_t pid, const char *folder)
{
	AUTO(free_memory) char *path = xasprintf("/proc/%d/%s", pid, folder);
	AUTO(close_dir) DIR *dir = opendir(path);

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		AUTO(close_fd) int fd = -1;

		if (entry->d_name[0] != '.' && looks_unlinked(dirfd(dir), entry->d_name))
			fd = openat(dirfd(dir), entry->d_name, O_PATH | O_CLOEXEC);
		if (fd >= 0)
			call_adopt(adopt->maps, fd, adopt->cgroup_count > 0);
	}
}

static bool adopt_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct adopt_job *adopt = (struct adopt_job *)job;

	if (!adopt->listed) {
		if (!adopt->cgroup_count)
			note_all_processes(adopt);
		for (size_t i = 0; i < adopt->cgroup_count; i++)
			cgroups_each_process(adopt->cgroups_fd, adopt->cgroups[i], note_process,
					     adopt);
		adopt->listed = true;
	}
	while (adopt->pid_count && clock_now_ms() < deadline_ms) {
		pid_t pid = adopt->pids[--adopt->pid_count];

		adopt_links(adopt, pid, "fd");
		adopt_links(adopt, pid, "map_files");
	}
	return !adopt->pid_count;
}

struct worker_job *adopt_job_new(const struct maps *maps, int cgroups_fd)
{
	struct adopt_job *adopt = xcalloc(1, sizeof(*adopt));

	*adopt = (struct adopt_job){ { .step = adopt_step }, maps, .cgroups_fd = cgroups_fd };
	return &adopt->job;
}

void adopt_job_limit_to(struct worker_job *job, const char *cgroup)
{
	struct adopt_job *adopt = (struct adopt_job *)job;

	*ARENA_APPEND(&job->arena, adopt->cgroups, adopt->cgroup_count) =
		arena_strdup(&job->arena, cgroup);
}
