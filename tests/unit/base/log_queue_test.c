/* The queue before a real pipe or file that stalls, fills up or goes away. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/log_queue.h"

#define PATIENCE_S 60
#define LINE_BYTES 100

static void write_gap(struct buffer *line, uint64_t count, struct timespec when)
{
	buffer_printf(line, "gap %" PRIu64 " to %ld\n", count, when.tv_sec);
}

/* Line N is N, padded to `size`, and was made at second N. */
static void push_lines(struct log_queue *queue, long first, long end, int size)
{
	for (long number = first; number < end; number++) {
		AUTO(buffer_free) struct buffer line = { 0 };

		buffer_printf(&line, "%0*ld\n", size - 1, number);
		log_queue_push(queue, &line, (struct timespec){ .tv_sec = number });
	}
}

/* Each line up to `end` must be there, whole and in its place, or in a gap. Returns how many are.
 */
static long read_lines(FILE *stream, long end, int size)
{
	AUTO(free_memory) char *line = NULL;
	long next = 0, kept = 0;
	size_t room = 0;
	bool gap = false;

	while (next < end) {
		ssize_t length = getline(&line, &room, stream);
		char *rest;

		assert_true(length > 0);
		gap = skip_prefix(line, "gap ");
		if (gap) {
			next += strtol(line + strlen("gap "), &rest, 10);
			assert_int_equal(strtol(rest + strlen(" to "), NULL, 10), next - 1);
		} else {
			assert_int_equal(length, size);
			assert_int_equal(strtol(line, NULL, 10), next++);
			kept++;
		}
	}
	assert_false(gap);
	assert_int_equal(next, end);
	return kept;
}

static const struct stall {
	const char *name;
	int flags; /* of the pipe, as another process may have set them */
	int line_bytes;
} stalls[] = {
	{ "a pipe that nobody reads", 0, LINE_BYTES },
	{ "a non-blocking pipe, and lines that it takes in parts", O_NONBLOCK, 10000 },
};

static void check_stall(void **state)
{
	const struct stall *stall = *state;
	const long count = 10 * LOG_QUEUE_MAX_BYTES / stall->line_bytes;
	AUTO(close_file) FILE *stream = NULL;
	struct log_queue queue;
	int ends[2], pipe_bytes;

	assert_int_equal(pipe(ends), 0);
	stream = fdopen(ends[0], "r");
	pipe_bytes = fcntl(ends[1], F_SETPIPE_SZ, 4096);
	fcntl(ends[1], F_SETFL, stall->flags);
	assert_int_equal(log_queue_start(&queue, ends[1], write_gap), 0);

	push_lines(&queue, 0, count, stall->line_bytes);
	assert_int_equal(log_queue_stop(&queue, 0), -ETIMEDOUT);
	assert_int_equal(fcntl(ends[1], F_GETFL) & O_NONBLOCK, stall->flags);
	assert_in_range(read_lines(stream, count, stall->line_bytes) * stall->line_bytes,
			LOG_QUEUE_MAX_BYTES / 2,
			LOG_QUEUE_MAX_BYTES + pipe_bytes + stall->line_bytes);
	assert_int_equal(log_queue_stop(&queue, PATIENCE_S), 0);
	close(ends[1]);
	assert_int_equal(fgetc(stream), EOF);
}

static void a_stop_loses_nothing(void **state)
{
	AUTO(close_file) FILE *file = fdopen(memfd_create("log", 0), "r");
	struct log_queue queue;

	(void)state;
	assert_int_equal(log_queue_start(&queue, fileno(file), write_gap), 0);
	push_lines(&queue, 0, 1000, LINE_BYTES);
	assert_int_equal(log_queue_stop(&queue, PATIENCE_S), 0);
	rewind(file);
	assert_int_equal(read_lines(file, 1000, LINE_BYTES), 1000);
}

static long thread_cpu_ns(const struct log_queue *queue)
{
	struct timespec time;
	clockid_t clock;

	pthread_getcpuclockid(queue->thread.id, &clock);
	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Until `fd` has `size` bytes, and the thread has not run at all for a while. */
static void await_rest(const struct log_queue *queue, int fd, off_t size)
{
	long before_ns;

	do {
		before_ns = thread_cpu_ns(queue);
		usleep(1100000);
	} while (thread_cpu_ns(queue) != before_ns || lseek(fd, 0, SEEK_CUR) != size);
}

static void a_line_that_a_full_file_cuts_is_finished_later(void **state)
{
	const off_t room = 5 * LINE_BYTES / 2;
	AUTO(close_file) FILE *file = fdopen(memfd_create("log", 0), "r");
	struct log_queue queue;
	struct rlimit usual;

	(void)state;
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ (rlim_t)room, usual.rlim_max });
	assert_int_equal(log_queue_start(&queue, fileno(file), write_gap), 0);
	push_lines(&queue, 0, 9, LINE_BYTES);
	await_rest(&queue, fileno(file), room);

	setrlimit(RLIMIT_FSIZE, &usual);
	push_lines(&queue, 9, 10, LINE_BYTES);
	await_rest(&queue, fileno(file), 4 * room);
	assert_int_equal(log_queue_stop(&queue, PATIENCE_S), 0);
	rewind(file);
	assert_int_equal(read_lines(file, 10, LINE_BYTES), 10);
}

static void a_reader_that_is_gone_holds_up_no_stop(void **state)
{
	struct log_queue queue;
	int ends[2];

	(void)state;
	assert_int_equal(pipe(ends), 0);
	close(ends[0]);
	assert_int_equal(log_queue_start(&queue, ends[1], write_gap), 0);
	push_lines(&queue, 0, 10, LINE_BYTES);
	assert_int_equal(log_queue_stop(&queue, PATIENCE_S), 0);
	close(ends[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stop_loses_nothing),
		cmocka_unit_test(a_line_that_a_full_file_cuts_is_finished_later),
		cmocka_unit_test(a_reader_that_is_gone_holds_up_no_stop),
	};

	alarm(2 * PATIENCE_S); /* what is wrong here shows as a hang */
	return RUN_TABLE(stalls, check_stall) + cmocka_run_group_tests(tests, NULL, NULL);
}
