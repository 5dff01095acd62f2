/* The layout of the maps for the time that tasks are runnable and do not run. */
#pragma once

#include <linux/types.h>

#define NT_WAITS 32768

/* nt_threads has room for this many for each CPU, which is twice the kernel's default pid_max. */
#define NT_THREADS_PER_CPU 2048
#define NT_THREADS_LEAST   32768

/* Summed over tasks. The two make up the kernel's run_delay. */
struct nt_delay {
	__u64 wait_ns;	    /* for a CPU */
	__u64 throttled_ns; /* for the next period of a CPU limit */
};

/* nt_waits: cgroup id to the delays of its tasks. Each has an entry in nt_cgroups too. */
struct nt_wait {
	struct nt_delay own;
	struct nt_delay ended; /* of removed descendants */

	/* What its limits have throttled on all CPUs, and since when, by the scheduler's clock. */
	__u64 limits_ns;
	__u64 limits_seen_ns;
};

/* nt_threads: the address of a task to the kernel's figures when its delay was last counted. */
struct nt_thread {
	__u64 run_delay_ns;
	__u64 limits_ns;
	__u64 queue;	/* the address of its group's run queue on that CPU */
	__u64 queue_ns; /* how long that queue had been throttled */
	__u32 migrations;
	__u32 sleeps;
};
