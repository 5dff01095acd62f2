#include "base/log_queue.h"

#include <errno.h>
#include <poll.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"

#define STACK_BYTES (256 << 10)

struct log_line {
	struct log_line *prev, *next;
	struct timespec when;
	size_t length;
	char text[];
};

static void remove_first(struct log_queue *queue)
{
	struct log_line *line = queue->lines;

	DL_DELETE(queue->lines, line);
	queue->bytes -= sizeof(*line) + line->length;
	free(line);
}

/* Leaves `out` empty if nothing waits. */
static void take_next(struct log_queue *queue, struct buffer *out)
{
	buffer_truncate(out, 0);
	if (queue->dropped) {
		queue->write_gap(out, queue->dropped, queue->dropped_when);
		queue->dropped = 0;
	} else if (queue->lines) {
		buffer_append(out, queue->lines->text, queue->lines->length);
		remove_first(queue);
	}
}

/* Returns how much of the line is out: all of it, unless a write has failed. */
static size_t write_rest(int fd, const struct buffer *line, size_t done)
{
	while (done < line->length) {
		ssize_t size = write(fd, line->data + done, line->length - done);

		if (size > 0)
			done += (size_t)size;
		else if (size < 0 && (errno == EAGAIN || errno == EINTR))
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else
			break;
	}
	return done;
}

static void *write_lines(void *context)
{
	AUTO(buffer_free) struct buffer line = { 0 };
	struct log_queue *queue = context;
	size_t done = 0;

	pthread_mutex_lock(&queue->thread.lock);
	for (;;) {
		bool failed = done < line.length;

		if (!failed) {
			take_next(queue, &line);
			done = 0;
		}
		if (line.length && (!failed || queue->should_retry)) {
			queue->should_retry = false;
			pthread_mutex_unlock(&queue->thread.lock);
			done = write_rest(queue->fd, &line, done);
			pthread_mutex_lock(&queue->thread.lock);
		} else if (queue->thread.stopping) {
			break;
		} else {
			pthread_cond_wait(&queue->thread.wake, &queue->thread.lock);
		}
	}
	pthread_mutex_unlock(&queue->thread.lock);
	return NULL;
}

int log_queue_start(struct log_queue *queue, int fd, log_gap_writer *write_gap)
{
	*queue = (struct log_queue){ .fd = fd, .write_gap = write_gap };
	return thread_start(&queue->thread, "nodetally-log", STACK_BYTES, write_lines, queue);
}

void log_queue_push(struct log_queue *queue, const struct buffer *line, struct timespec when)
{
	struct log_line *entry = xcalloc(1, sizeof(*entry) + line->length);

	entry->when = when;
	entry->length = line->length;
	memcpy(entry->text, line->data, line->length);

	pthread_mutex_lock(&queue->thread.lock);
	DL_APPEND(queue->lines, entry);
	queue->bytes += sizeof(*entry) + entry->length;
	while (queue->lines && queue->bytes > LOG_QUEUE_MAX_BYTES) {
		queue->dropped++;
		queue->dropped_when = queue->lines->when;
		remove_first(queue);
	}
	queue->should_retry = true;
	pthread_cond_signal(&queue->thread.wake);
	pthread_mutex_unlock(&queue->thread.lock);
}

int log_queue_stop(struct log_queue *queue, unsigned timeout_s)
{
	pthread_mutex_lock(&queue->thread.lock);
	queue->should_retry = true;
	pthread_mutex_unlock(&queue->thread.lock);
	if (!thread_stop(&queue->thread, timeout_s * UINT64_C(1000)))
		return -ETIMEDOUT;
	while (queue->lines)
		remove_first(queue);
	return 0;
}
