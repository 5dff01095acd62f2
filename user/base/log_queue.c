#include "base/log_queue.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"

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

	pthread_mutex_lock(&queue->lock);
	for (;;) {
		bool failed = done < line.length;

		if (!failed) {
			take_next(queue, &line);
			done = 0;
		}
		if (line.length && (!failed || queue->should_retry)) {
			queue->should_retry = false;
			pthread_mutex_unlock(&queue->lock);
			done = write_rest(queue->fd, &line, done);
			pthread_mutex_lock(&queue->lock);
		} else if (queue->stopping) {
			break;
		} else {
			pthread_cond_wait(&queue->wake, &queue->lock);
		}
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

int log_queue_start(struct log_queue *queue, int fd, log_gap_writer *write_gap)
{
	pthread_attr_t attributes;
	sigset_t all, old;
	int r;

	*queue = (struct log_queue){ .fd = fd,
				     .write_gap = write_gap,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .wake = PTHREAD_COND_INITIALIZER };
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	/* Signals are for the event loop. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	r = pthread_create(&queue->thread, &attributes, write_lines, queue);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	pthread_attr_destroy(&attributes);
	if (r == 0)
		pthread_setname_np(queue->thread, "nodetally-log");
	return -r;
}

void log_queue_push(struct log_queue *queue, const struct buffer *line, struct timespec when)
{
	struct log_line *entry = xcalloc(1, sizeof(*entry) + line->length);

	entry->when = when;
	entry->length = line->length;
	memcpy(entry->text, line->data, line->length);

	pthread_mutex_lock(&queue->lock);
	DL_APPEND(queue->lines, entry);
	queue->bytes += sizeof(*entry) + entry->length;
	while (queue->lines && queue->bytes > LOG_QUEUE_MAX_BYTES) {
		queue->dropped++;
		queue->dropped_when = queue->lines->when;
		remove_first(queue);
	}
	queue->should_retry = true;
	pthread_cond_signal(&queue->wake);
	pthread_mutex_unlock(&queue->lock);
}

int log_queue_stop(struct log_queue *queue, unsigned timeout_s)
{
	const struct timespec deadline = clock_deadline(timeout_s * UINT64_C(1000));

	pthread_mutex_lock(&queue->lock);
	queue->stopping = queue->should_retry = true;
	pthread_cond_signal(&queue->wake);
	pthread_mutex_unlock(&queue->lock);

	if (pthread_clockjoin_np(queue->thread, NULL, CLOCK_MONOTONIC, &deadline) != 0)
		return -ETIMEDOUT;
	while (queue->lines)
		remove_first(queue);
	return 0;
}
