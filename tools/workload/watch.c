#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <time.h>

#include "workload.h"

void watch_free(const struct job *job)
{
	const long period_ns = 1000000000 / (job->rate ? (long)job->rate : 1000);
	const struct timespec period = { period_ns / 1000000000, period_ns % 1000000000 };
	uint64_t lowest = UINT64_MAX, zero_us = 0, samples = 0, last_us = now_us();
	uint64_t lowest_blocks = UINT64_MAX, full_us = 0;
	struct statfs fs;
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigaddset(&stop, SIGINT);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	do {
		uint64_t time_us = now_us();

		if (statfs(job->path, &fs) < 0)
			err(1, "%s", job->path);
		if (fs.f_ffree < lowest)
			lowest = fs.f_ffree;
		if (fs.f_ffree == 0)
			zero_us += time_us - last_us;
		if (fs.f_bavail < lowest_blocks)
			lowest_blocks = fs.f_bavail;
		if (fs.f_bavail == 0)
			full_us += time_us - last_us;
		last_us = time_us;
		samples++;
	} while (sigtimedwait(&stop, NULL, &period) < 0);

	printf("{\"inodes\": %" PRIu64 ", \"lowest_free\": %" PRIu64
	       ", \"lowest_percent\": %.3f, \"seconds_at_zero\": %.3f, \"samples\": %" PRIu64
	       ", \"bytes\": {\"lowest_free\": %" PRIu64
	       ", \"lowest_percent\": %.3f, \"seconds_at_zero\": %.3f}}\n",
	       (uint64_t)fs.f_files, lowest, 100.0 * (double)lowest / (double)fs.f_files,
	       (double)zero_us / 1e6, samples, lowest_blocks * (uint64_t)fs.f_frsize,
	       100.0 * (double)lowest_blocks / (double)fs.f_blocks, (double)full_us / 1e6);
}
