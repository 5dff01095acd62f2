#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "workload.h"

int open_dir(const char *path)
{
	int fd;

	while (mkdir(path, 0755) < 0 && errno == ENOSPC)
		usleep(RETRY_US);
	fd = open(path, O_RDONLY | O_DIRECTORY);
	if (fd < 0)
		err(1, "%s", path);
	return fd;
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Out of descriptors: a child keeps these files open for as long as we live, and we start anew. */
static void hand_over_descriptors(int first)
{
	if (fork_tied() == 0) {
		for (;;)
			pause();
	}
	closefrom(first);
}

static void leak_one(const struct job *job, int dir, const char *name)
{
	int fd;

	while ((fd = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0644)) < 0) {
		if (errno == EMFILE)
			hand_over_descriptors(dir + 1);
		else if (errno == ENOSPC)
			usleep(RETRY_US);
		else if (errno == EDQUOT && job->retry)
			usleep(job->rate ? (useconds_t)(1000000 / job->rate) : RETRY_US);
		else
			err(1, "%s/%s", job->path, name);
	}
	if (job->unlinked ? unlinkat(dir, name, 0) : close(fd))
		err(1, "%s/%s", job->path, name);
}

void leak_files(const struct job *job)
{
	/* In the names, so that a restarted container adds to the files of the last one. */
	uint64_t started_us = now_us();
	uint64_t due_ns = started_us * 1000;
	int dir = open_dir(job->path);

	raise_descriptor_limit();
	for (uint64_t made = 0; !job->count || made < job->count; made++) {
		char name[48];

		snprintf(name, sizeof(name), "%" PRIx64 "-%" PRIu64, started_us, made);
		stopwatch_note(job, dir, false);
		leak_one(job, dir, name);
		stopwatch_note(job, dir, false);
		pace(job, 1, &due_ns);
	}
}

static void keep_one(const struct job *job, int dir, const char *name)
{
	while (openat(dir, name, O_RDONLY) < 0) {
		if (errno != EMFILE)
			err(1, "%s/%s", job->path, name);
		hand_over_descriptors(dir + 1);
	}
	if (unlinkat(dir, name, 0) < 0)
		err(1, "%s/%s", job->path, name);
}

void keep_files(const struct job *job)
{
	DIR *dir = fdopendir(open_dir(job->path));

	if (!dir)
		err(1, "%s", job->path);
	raise_descriptor_limit();
	for (;; usleep(20000)) {
		rewinddir(dir);
		for (const struct dirent *entry; (entry = readdir(dir));)
			if (entry->d_type == DT_REG)
				keep_one(job, dirfd(dir), entry->d_name);
	}
}
