/* The records of the ring buffer nt_tree_events. It is not pinned, so they have no version. */
#pragma once

#include <linux/types.h>

/* Some 600 containers' cgroups made, or 1,600 cgroups removed. */
#define NT_TREE_EVENTS_BYTES (64 << 10)

/* NAME_MAX and the NUL. */
#define NT_CGROUP_NAME_SIZE 256

/* A cgroup v2 was made or removed. The record ends with the NUL of `name`. */
struct nt_tree_event {
	__u64 epoch; /* tree_epoch with this event counted, so a gap is a loss */
	__u64 id, parent_id;
	__u8 is_removal;
	/* Empty for a removal, and if it does not fit: kernfs takes longer names than NAME_MAX. */
	char name[NT_CGROUP_NAME_SIZE + 1];
};
