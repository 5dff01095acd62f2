/*
 * The layout of the pinned maps that count volumes. They lie beside those of abi/maps.h, and are
 * made if the pins lack them. A change to any struct here needs maps of other names.
 *
 * A volume has a slot of its own, and one more, a share, for each cgroup that writes in it. A
 * share's `cgroup_id` in nt_owners is its writer's, so its inodes count for that cgroup too.
 */
#pragma once

#include "abi/maps.h"

#define NT_VOLUMES	  512
#define NT_SHARES	  16384
#define NT_VOLUME_WRITERS 4

/* In nt_owners: a volume's own slot, which has what no living cgroup is known to have written. */
#define NT_OWNER_VOLUME (~1ULL)

/* nt_within: one entry. For each slot, the own slot of the volume that it is a part of, or 0. */
struct nt_within {
	__u16 volume[NT_OWNERS];
};

/* nt_shares: this to the share's slot. */
struct nt_share_key {
	__u64 cgroup_id;
	__u64 volume; /* its own slot */
};

/* nt_volumes: a volume's own slot to the directory that it stands for. Only the agent uses it. */
struct nt_volume {
	__u64 root_ino; /* 0 once it has been given up, and a sweep is to empty its slot */
	__u32 fs;
	_Bool walked;
	char path[512];
	char claim[320];		      /* namespace/name, or empty */
	char writers[NT_VOLUME_WRITERS][160]; /* the last pods that wrote, newest first */
};
