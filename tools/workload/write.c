#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/util.h"
#include "workload.h"

#define CHUNK_BYTES (256 * 1024UL)
#define LINE_BYTES  4096

struct writer {
	const struct job *job;
	char text[CHUNK_BYTES];
	uint64_t due_ns;
};

/* Lines of random digits: the kubelet gzips rotated logs, and zeros would shrink to nothing. */
static void fill_text(char *text)
{
	for (size_t i = 0; i < CHUNK_BYTES; i++)
		text[i] = "0123456789abcdef"[random() % 16];
	for (size_t i = LINE_BYTES - 1; i < CHUNK_BYTES; i += LINE_BYTES)
		text[i] = '\n';
}

/* Returns how much it added, or -1. */
static ssize_t extend(struct writer *writer, int fd, uint64_t bytes)
{
	const struct job *job = writer->job;

	if (bytes > CHUNK_BYTES && (job->rate || !job->fallocate))
		bytes = CHUNK_BYTES;
	if (!job->fallocate)
		return write(fd, writer->text, bytes);
	return fallocate(fd, 0, lseek(fd, 0, SEEK_END), (off_t)bytes) < 0 ? -1 : (ssize_t)bytes;
}

static void append(struct writer *writer, int fd, uint64_t bytes)
{
	const struct job *job = writer->job;

	while (bytes) {
		ssize_t added;

		stopwatch_note(job, fd, true);
		added = extend(writer, fd, bytes);
		if (added >= 0) {
			stopwatch_note(job, fd, true);
			bytes -= (uint64_t)added;
			pace(job, (uint64_t)added, &writer->due_ns);
		} else if (errno == ENOSPC && !job->fallocate) {
			usleep(RETRY_US);
		} else {
			err(1, "%s", job->path);
		}
	}
}

static void append_to_file(struct writer *writer, int dir, const char *name, uint64_t bytes)
{
	int fd;

	while ((fd = openat(dir, name, O_WRONLY | O_CREAT | O_APPEND, 0644)) < 0) {
		if (errno != ENOSPC)
			err(1, "%s", name);
		usleep(RETRY_US);
	}
	if (writer->job->unlinked && unlinkat(dir, name, 0) < 0)
		err(1, "%s", name);
	append(writer, fd, bytes);
	if (!writer->job->unlinked)
		close(fd);
}

static void write_files(struct writer *writer, uint64_t left)
{
	const struct job *job = writer->job;
	uint64_t started_us = now_us();
	int dir = open_dir(job->path);

	for (uint64_t made = 0; left; made++) {
		uint64_t bytes = left < job->file_size ? left : job->file_size;
		char name[48];

		snprintf(name, sizeof(name), "%" PRIx64 "-%" PRIu64, started_us, made);
		append_to_file(writer, dir, name, bytes);
		left -= bytes;
	}
}

void write_bytes(const struct job *job)
{
	struct writer writer = { .job = job, .due_ns = now_us() * 1000 };
	uint64_t total = job->count ? job->count : INT64_MAX;

	fill_text(writer.text);
	if (streq(job->path, "-"))
		append(&writer, STDOUT_FILENO, total);
	else if (job->file_size)
		write_files(&writer, total);
	else
		append_to_file(&writer, AT_FDCWD, job->path, total);
}
