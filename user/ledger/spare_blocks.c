#include "ledger/spare_blocks.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "host/paths.h"

#define PAUSE_MS 100

/* Spare blocks are followed from 64 MiB in all, of which up to two thirds can be spare. */
#define LEAST_FILE_BYTES (16 << 20)

struct spare_job {
	struct worker_job job;
	int host_fd;
	char *path;
};

static bool spare_step(struct worker_job *job, uint64_t deadline_ms)
{
	const struct spare_job *freeing = (struct spare_job *)job;
	AUTO(close_fd)
	int fd = path_open_on_host(freeing->host_fd, freeing->path, O_RDONLY | O_DIRECTORY);
	int r = fd < 0 ? fd : fs_free_spare_blocks(fd, LEAST_FILE_BYTES);

	(void)deadline_ms;
	if (r < 0)
		log_debug("cannot free the spare blocks at %s: %s", freeing->path, strerror(-r));
	return true;
}

void spare_blocks_close(struct spare_blocks *spare)
{
	job_free(&spare->job);
}

void spare_blocks_free(struct spare_blocks *spare, enum fs_role role, uint64_t now_ms)
{
	struct spare_job *freeing;

	if ((spare->job && !job_done(spare->job)) || now_ms < spare->next_ms)
		return;
	job_free(&spare->job);
	freeing = xcalloc(1, sizeof(*freeing));
	*freeing = (struct spare_job){ { .step = spare_step },
				       .host_fd = spare->filesystems->host_fd };
	freeing->path = arena_strdup(&freeing->job.arena, spare->filesystems->fs[role].path);
	spare->job = &freeing->job;
	spare->next_ms = now_ms + PAUSE_MS;
	worker_submit(spare->walker, spare->job);
}
