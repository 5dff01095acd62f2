#include "ledger/spare_blocks.h"

#include "base/log.h"
#include "base/util.h"
#include "ledger/fs_job.h"

#define PAUSE_MS 100

/* Spare blocks are followed from 64 MiB in all, of which up to two thirds can be spare. */
#define LEAST_FILE_BYTES (16 << 20)

static int free_in_large_files(int fd)
{
	int r = fs_free_spare_blocks(fd, LEAST_FILE_BYTES);

	if (r < 0)
		log_debug("cannot free the spare blocks: %s", strerror(-r));
	return r;
}

void spare_blocks_close(struct spare_blocks *spare)
{
	job_free(&spare->job);
}

void spare_blocks_free(struct spare_blocks *spare, enum fs_role role, uint64_t now_ms)
{
	if ((spare->job && !job_done(spare->job)) || now_ms < spare->next_ms)
		return;
	job_free(&spare->job);
	spare->job = fs_job_start(spare->walker, spare->filesystems, role, free_in_large_files);
	spare->next_ms = now_ms + PAUSE_MS;
}
