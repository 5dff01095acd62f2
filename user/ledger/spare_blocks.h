/* Has XFS give back the blocks that it has set aside past the ends of large files. */
#pragma once

#include "ledger/filesystems.h"

struct spare_blocks {
	const struct filesystems *filesystems;
	struct worker *walker;

	struct worker_job *job;
	uint64_t next_ms;
};

void spare_blocks_close(struct spare_blocks *spare);

/* Does nothing while an earlier request is under way or has only just been made. */
void spare_blocks_free(struct spare_blocks *spare, enum fs_role role, uint64_t now_ms);
