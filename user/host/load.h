/*
 * How busy the host is, from /proc and /sys below `root`. That is "" except in tests, since a
 * container sees the host's figures there. A missing figure is an error, never a zero.
 */
#pragma once

#include "base/error.h"

int load_online_cpus(const char *root, unsigned *count, struct error *error);

/* The share of the last ten seconds in which some task waited for a CPU. */
int load_cpu_pressure(const char *root, double *percent, struct error *error);

/* The share of memory that is not available, even by dropping caches. */
int load_memory_usage(const char *root, double *percent, struct error *error);
