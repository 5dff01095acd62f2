#include "ledger/adopt_job.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "host/cgroups.h"
#include "host/open_files.h"

struct adopt_job {
	struct worker_job job;
	const struct calls *calls;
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

	*APPEND(adopt->pids, adopt->pid_count) = pid;
	return true;
}

static void adopt_file(int fd, void *context)
{
	const struct adopt_job *adopt = context;

	call_adopt(adopt->calls, fd, adopt->cgroup_count > 0);
}

static bool adopt_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct adopt_job *adopt = (struct adopt_job *)job;

	if (!adopt->listed) {
		if (!adopt->cgroup_count && processes_each(note_process, adopt) < 0)
			__sync_fetch_and_add(&adopt->calls->maps->control->lost.walk, 1);
		for (size_t i = 0; i < adopt->cgroup_count; i++)
			cgroups_each_process(adopt->cgroups_fd, adopt->cgroups[i], note_process,
					     adopt);
		adopt->listed = true;
	}
	while (adopt->pid_count && clock_now_ms() < deadline_ms)
		open_files_each_unlinked(adopt->pids[--adopt->pid_count], adopt_file, adopt);
	return !adopt->pid_count;
}

static void adopt_free(struct worker_job *job)
{
	struct adopt_job *adopt = (struct adopt_job *)job;

	strings_free(adopt->cgroups, adopt->cgroup_count);
	free(adopt->pids);
	free(adopt);
}

struct worker_job *adopt_job_new(const struct calls *calls, int cgroups_fd)
{
	struct adopt_job *adopt = xcalloc(1, sizeof(*adopt));

	*adopt = (struct adopt_job){ .job = { .step = adopt_step, .free = adopt_free },
				     .calls = calls,
				     .cgroups_fd = cgroups_fd };
	return &adopt->job;
}

void adopt_job_limit_to(struct worker_job *job, const char *cgroup)
{
	struct adopt_job *adopt = (struct adopt_job *)job;

	*APPEND(adopt->cgroups, adopt->cgroup_count) = xstrdup(cgroup);
}
