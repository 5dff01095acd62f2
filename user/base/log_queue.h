/*
 * Lines on their way to a descriptor that may stall. A thread of its own writes them, whole and in
 * order. O_NONBLOCK would not do: it changes what other processes share, and a file ignores it.
 */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/buffer.h"
#include "base/thread.h"

/* Past this the oldest lines go, since the last ones say how things stand or why they ended. */
#define LOG_QUEUE_MAX_BYTES (256 << 10)

/* Appends the line that stands for `count` dropped ones, the last of which was made at `when`. */
typedef void log_gap_writer(struct buffer *line, uint64_t count, struct timespec when);

struct log_queue {
	int fd;
	log_gap_writer *write_gap;

	struct thread thread; /* its lock is for all below */
	struct log_line *lines;
	size_t bytes;
	uint64_t dropped;
	struct timespec dropped_when;
	bool should_retry; /* a push or a stop has come since the last write began */
};

int log_queue_start(struct log_queue *queue, int fd, log_gap_writer *write_gap);

/* Never waits for `fd`. After a write has failed, as on a full disk, this makes it try again. */
void log_queue_push(struct log_queue *queue, const struct buffer *line, struct timespec when);

/*
 * Writes what is left, and ends the thread. Returns 0, or -ETIMEDOUT if `fd` is still stalled. The
 * queue then stays in use, until the process ends or a later call succeeds.
 */
int log_queue_stop(struct log_queue *queue, unsigned timeout_s);
