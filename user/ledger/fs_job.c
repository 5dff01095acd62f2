#include "ledger/fs_job.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/paths.h"

struct fs_job {
	struct worker_job job;
	int host_fd;
	char *path;
	fs_call *call;
	int result;
};

static bool fs_job_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct fs_job *own = (struct fs_job *)job;
	AUTO(close_fd) int fd = path_open_on_host(own->host_fd, own->path, O_RDONLY | O_DIRECTORY);

	(void)deadline_ms;
	own->result = fd < 0 ? fd : own->call(fd);
	return true;
}

struct worker_job *fs_job_start(struct worker *worker, const struct filesystems *filesystems,
				enum fs_role role, fs_call *call)
{
	struct fs_job *own = xcalloc(1, sizeof(*own));

	*own = (struct fs_job){ { .step = fs_job_step }, filesystems->host_fd, .call = call };
	own->path = arena_strdup(&own->job.arena, filesystems->fs[role].path);
	worker_submit(worker, &own->job);
	return &own->job;
}

int fs_job_result(const struct worker_job *job)
{
	return ((const struct fs_job *)job)->result;
}
