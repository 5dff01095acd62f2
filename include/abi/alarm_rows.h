/*
 * The maps through which the programs wake the agent. Each agent makes its own and pins none, so
 * they have no version, and an earlier agent's programs cannot add to them.
 */
#pragma once

#include "abi/maps.h"

/* The inodes of each filesystem, and then the KiB of each. */
#define NT_ALARMS (2 * NT_FILESYSTEMS)

/* nt_alarms: one entry. What every event reads has a cache line to itself. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
struct nt_alarms {
	__s64 batch[NT_ALARMS]; /* that a CPU gathers, either way, before it adds to `gained` */

	__s64 gained[NT_ALARMS] __attribute__((aligned(64)));
	__s64 ring_at[NT_ALARMS];
	__u64 armed; /* the first to ring clears this, and every `batch` */
};

/* nt_alarm_cpus: one per CPU. */
struct nt_alarm_cpu {
	__s64 pending[NT_ALARMS];
};
