/*
 * How busy the host is, from /proc and /sys below `root`. That is "" except in tests, since a
 * container sees the host's figures there. A missing figure is an error, never a zero.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* What the online CPUs have spent with nothing to run, whether or not a task waited for I/O. */
struct idle_time {
	uint64_t read_ms;
	uint64_t ticks;
	uint64_t cpu_set; /* a hash of their numbers */
	unsigned cpus;
};

int load_idle_time(const char *root, uint64_t now_ms, struct idle_time *out, struct error *error);

/*
 * The share of the time between two readings that was not idle. The tasks' own time would leave
 * out interrupts and steal, and the busy columns of /proc/stat are only sampled at ticks.
 * False if `before` is zeroed, or if a CPU has come or gone.
 */
bool load_cpu_usage(const struct idle_time *before, const struct idle_time *after, double *percent);

/* The share of the last ten seconds in which some task waited for a CPU. */
int load_cpu_pressure(const char *root, double *percent, struct error *error);

/* The share of memory that is not available, even by dropping caches. */
int load_memory_usage(const char *root, double *percent, struct error *error);
