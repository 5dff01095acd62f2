/* The memory limit that the agent runs under, and the kernel's caches that count against it. */
#pragma once

#include <stdint.h>

struct memory_cgroup {
	int fd; /* -1 where there is no limit */
	int version;
	uint64_t limit;
	uint64_t cache_allowance; /* how far usage may rise before caches are given back */
	uint64_t trimmed_usage, checked_ms;
};

void memory_cgroup_open(struct memory_cgroup *cgroup);
void memory_cgroup_close(struct memory_cgroup *cgroup);

/*
 * A walk leaves 1 KiB of cache for each file, which the kernel takes back only when an allocation
 * can wait. A BPF program's cannot, so at the limit nt_inodes would find no memory. This gives the
 * caches back before then, if only nodetally runs in the cgroup. It may wait for a disk.
 */
void memory_cgroup_trim(struct memory_cgroup *cgroup);
