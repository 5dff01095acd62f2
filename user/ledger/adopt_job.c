#include "ledger/adopt_job.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/cgroups.h"
#include "host/unlinked_files.h"

struct adopt_job {
	struct worker_job job;
	const struct maps *maps;
	int cgroups_fd;
	char **cgroups;
	size_t cgroup_count;

	bool listed;
	pid_t *pids;
	size_t pid_count;
	struct unlinked_scan scan;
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

static void adopt_next(struct adopt_job *adopt)
{
	AUTO(close_fd) int fd = -1;
	struct file_link link;

	if (!adopt->scan.pid)
		unlinked_scan_begin(&adopt->scan, adopt->pids[--adopt->pid_count]);
	else if (unlinked_scan_next(&adopt->scan, &link))
		fd = file_link_open(&link);
	if (fd >= 0)
		call_adopt(adopt->maps, fd, adopt->cgroup_count > 0);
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
	while (adopt->pid_count || adopt->scan.pid) {
		if (clock_now_ms() >= deadline_ms)
			return false;
		adopt_next(adopt);
	}
	return true;
}

static void adopt_release(struct worker_job *job)
{
	unlinked_scan_end(&((struct adopt_job *)job)->scan);
}

struct worker_job *adopt_job_new(const struct maps *maps, int cgroups_fd)
{
	struct adopt_job *adopt = xcalloc(1, sizeof(*adopt));

	*adopt = (struct adopt_job){ { .step = adopt_step, .release = adopt_release },
				     maps,
				     .cgroups_fd = cgroups_fd };
	return &adopt->job;
}

void adopt_job_limit_to(struct worker_job *job, const char *cgroup)
{
	struct adopt_job *adopt = (struct adopt_job *)job;

	*ARENA_APPEND(&job->arena, adopt->cgroups, adopt->cgroup_count) =
		arena_strdup(&job->arena, cgroup);
}
