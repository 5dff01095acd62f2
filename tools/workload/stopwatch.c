/* The times are in a mapped file, since a process that is frozen and killed reports nothing. */
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <time.h>
#include <unistd.h>

#include "workload.h"

/* Microseconds by the wall clock, to be compared with the times in other programs' logs. */
struct stopwatch {
	uint64_t above_us; /* when the line was last seen not to be crossed */
	uint64_t last_us;
	uint64_t crossed;
};

struct stopwatch *stopwatch_open(const char *path)
{
	int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
	void *memory = MAP_FAILED;

	if (fd >= 0 && ftruncate(fd, sizeof(struct stopwatch)) == 0)
		memory = mmap(NULL, sizeof(struct stopwatch), PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	return memory;
}

void stopwatch_note(const struct job *job, int fd, bool of_bytes)
{
	volatile struct stopwatch *watch = job->stopwatch;
	struct timespec now;
	struct statfs fs;

	if (!watch)
		return;
	clock_gettime(CLOCK_REALTIME, &now);
	watch->last_us = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
	if (watch->crossed)
		return;
	if (fstatfs(fd, &fs) < 0)
		err(1, "%s", job->path);
	if ((of_bytes ? fs.f_bavail * (uint64_t)fs.f_frsize : fs.f_ffree) < job->line)
		watch->crossed = 1;
	else
		watch->above_us = watch->last_us;
}
