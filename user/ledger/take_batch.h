/*
 * Files that a walk has opened and has yet to take in. A system call costs more than taking a file
 * in does, so they are taken in and closed together.
 */
#pragma once

#include "kernel/map_calls.h"
#include "ledger/worker.h"

struct take_batch {
	const struct maps *maps;
	const struct worker_job *job; /* once it is dropped, the slot may be another's */
	uint32_t slot;
	bool recent; /* see call_take() */

	bool found; /* a file was not the slot's before */
	bool lost;  /* one could not be counted */

	int fds[NT_TAKE_FILES];
	size_t count;
};

/*
 * Opens `name` as path_open_here() does, for its inode only, and adds it. Returns 0 or -errno. All
 * files of a batch must be on one filesystem.
 */
int take_batch_add(struct take_batch *batch, int dir_fd, const char *name);

/* Takes in and closes what it holds. That is due at the end of every turn, and of every tree. */
void take_batch_flush(struct take_batch *batch);
