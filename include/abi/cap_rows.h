/*
 * The layout of the pinned maps that refuse new inodes. They exist only with --enforce=contain. A
 * change to any struct here needs a new NT_CAPS_VERSION: see "Upgrades" in docs/maps.md.
 */
#pragma once

#include "abi/maps.h"

#define NT_CAPS_VERSION 1

#define NT_CAPS	     4096
#define NT_CAP_SLOTS 128

/* How long the caps last unless an agent renews them. */
#define NT_CAP_LEASE_MS 55000

/* What a runtime may make to start a container, whatever the pod's cap: its mount points. */
#define NT_START_RESERVE 512

/* The bits are numbered as the parts of a holding. */
enum nt_cap_parts {
	NT_CAP_OWN = 1,
	NT_CAP_ELSEWHERE = 2,
	NT_CAP_EITHER = 3, /* a new container's slot, which has its layer until that is found */
};

struct nt_cap_slot {
	__u16 slot;
	__u16 parts; /* enum nt_cap_parts */
};

/* nt_caps: the id of a pod's cgroup, or of a cgroup outside pods, to what its tasks may have. */
struct nt_cap {
	__u64 serial; /* no two entries ever have the same */
	__u64 holder; /* its key in nt_refusals */
	__u64 limit;  /* on the live inodes of its own slots, on both filesystems; 0 for none */
	__s64 doubt;  /* allowed on top of that; below zero for inodes that the slots lack */

	/* The most that the slots of one part may add up to in live less moved inodes. It wraps. */
	__u32 most_net[NT_FILESYSTEMS][2];
	__u8 bound[NT_FILESYSTEMS]; /* enum nt_cap_parts: for which parts that holds */

	__u16 slot_count; /* that the agent listed; the program adds new containers' after them */
	char pod_uid[40] __attribute__((aligned(8))); /* empty outside pods */
	struct nt_cap_slot slots[NT_CAP_SLOTS];
};

/* nt_refusals: a hash of a pod's UID or a cgroup's path, to the creates that it was refused. */
struct nt_refusals {
	__u64 for_limit;
	__u64 for_pressure[NT_FILESYSTEMS];
	__u64 last_ns;
};

/* nt_cap_control: one entry. Times are on the monotonic clock. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
struct nt_cap_control {
	__u32 version; /* first in every version */
	__u32 count;   /* of the entries in nt_caps */
	__u64 serial;  /* of the newest; it rises after that is in place */
	__u64 deadline_ns;
	__u32 is_kept; /* by an agent that had no verdict yet, and none has had one since */

	__u64 refusals __attribute__((aligned(64))); /* of all holders */
};
