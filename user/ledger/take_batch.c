#include "ledger/take_batch.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "host/paths.h"

int take_batch_add(struct take_batch *batch, int dir_fd, const char *name)
{
	int fd = path_open_here(dir_fd, name, O_PATH);

	if (fd == -EMFILE && batch->count) {
		take_batch_flush(batch);
		fd = path_open_here(dir_fd, name, O_PATH);
	}
	if (fd < 0)
		return fd;
	batch->fds[batch->count++] = fd;
	if (batch->count == NT_TAKE_FILES)
		take_batch_flush(batch);
	return 0;
}

static void take_and_close(struct take_batch *batch, int first, int last)
{
	if (!job_is_dropped(batch->job)) {
		int had = call_take_range(batch->maps, first, batch->slot, batch->recent,
					  (size_t)(last - first) + 1);

		batch->found |= had >= 0 && (uint32_t)had != batch->slot;
		batch->lost |= had < NT_NOT_COUNTED;
	}
	if (close_range((unsigned)first, (unsigned)last, 0) == 0)
		return;
	/* An old seccomp profile does not know that call. */
	for (int fd = first; fd <= last; fd++)
		close(fd);
}

/* The descriptors are consecutive but for those that others have, which must be left alone. */
void take_batch_flush(struct take_batch *batch)
{
	for (size_t first = 0, next = 1; first < batch->count; next++) {
		if (next < batch->count && batch->fds[next] == batch->fds[next - 1] + 1)
			continue;
		take_and_close(batch, batch->fds[first], batch->fds[next - 1]);
		first = next;
	}
	batch->count = 0;
}
