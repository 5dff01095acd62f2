/*
 * The layout of the pinned maps, shared by the BPF programs and the agent. A change to any struct
 * here needs a new NT_ABI_VERSION: see "Upgrades" in docs/maps.md.
 */
#pragma once

#include <linux/types.h>

#define NT_ABI_VERSION 1
/* The same layout with nt_extensions in use: a release that cannot read it must start anew. */
#define NT_ABI_EXTENDED 2

#define NT_FILESYSTEMS	2 /* 0 is nodefs, 1 is imagefs */
#define NT_CHUNK_INODES 64
#define NT_OWNERS	65536 /* slot 0 means "no owner" */
#define NT_CGROUPS	65536
#define NT_CPU_LANES	64
#define NT_SWEEP_GATES	1024
#define NT_EXTENSIONS	12
#define NT_OVERFLOWS	2048
#define NT_UNPLACED	4096
#define NT_LOANS	2048

/*
 * nt_inodes: nt_chunk_key() to the owner slots of 64 consecutive inode numbers. nt_extensions holds
 * more maps like it, which the agent adds in order as they fill. A key may be in several, but an
 * inode has its owner in one.
 */
struct nt_chunk {
	__u16 owner[NT_CHUNK_INODES];
} __attribute__((aligned(8)));

/* The first inode number of the chunk, plus the filesystem. */
static inline __u64 nt_chunk_key(__u32 fs, __u64 ino)
{
	return (ino & ~(__u64)(NT_CHUNK_INODES - 1)) | fs;
}

/* Also for a key of nt_sizes. */
static inline __u32 nt_chunk_fs(__u64 key)
{
	return (__u32)(key % NT_FILESYSTEMS);
}

/*
 * nt_overflow: nt_overflow_key() to what an owner made while there was no room for a chunk. It
 * still has `mark` less the `mark` of slot 0 at least, and `made` at most. See bpf/overflow.h.
 */
struct nt_overflow {
	__u64 made;
	__u64 mark;	/* of slot 0: inodes without an owner that were freed or taken in */
	__u64 taken;	/* of slot 0: those that were taken in */
	__u64 unwalked; /* older inodes that a walk could not take in */
};

static inline __u32 nt_overflow_key(__u32 fs, __u32 slot)
{
	return slot * NT_FILESYSTEMS + fs;
}

/* nt_unplaced: the latest inodes that nt_overflow counts, by a hash of this. The low 16 bits of an
 * entry are the slot. */
static inline __u64 nt_unplaced_tag(__u32 fs, __u64 ino)
{
	return (ino * NT_FILESYSTEMS + fs) << 16;
}

#define NT_OWNER_FREE	   0ULL
#define NT_OWNER_DIRECTORY (~0ULL)

/* nt_owners: slot to a cgroup or a pod directory that holds inodes. */
struct nt_owner {
	__u64 cgroup_id; /* or NT_OWNER_FREE, or NT_OWNER_DIRECTORY */
	__s32 inodes_live[NT_FILESYSTEMS];
	__s32 inodes_moved[NT_FILESYSTEMS]; /* net arrivals by walk or fold, which are not growth */
};

enum nt_dir_state {
	NT_DIR_UNWALKED,
	NT_DIR_WALKED,
	NT_DIR_SUPERSEDED, /* a repair is moving what really exists to another slot */
};

/* nt_dirs: slot to the pod directory that it stands for. Only the agent uses it. */
struct nt_dir {
	char pod_uid[40];
	__u64 root_ino;
	__u32 fs;
	__u32 location; /* 0 layer, 1 emptydir, 2 logs, 3 other */
	enum nt_dir_state state;
	char path[388];
};

/* nt_loans: a hash of a pod and one of its volumes, which another pod could write to. */
struct nt_loan {
	char pod_uid[40];
};

/* nt_cgroups: cgroup id to what its own tasks did. */
struct nt_cgroup {
	__u64 cpu_ns; /* less what waits in nt_cpus */
	__u64 inodes_created[NT_FILESYSTEMS];
	__s64 inodes_live[NT_FILESYSTEMS]; /* outside pod directories */
	__u64 ended_cpu_ns;		   /* of removed descendants */
	__u64 ended_inodes_created[NT_FILESYSTEMS];
	__u64 parent_id;
	__u32 owner; /* its slot, once it has needed one */
	__u32 removed;
};

struct nt_cpu_lane {
	__u64 cgroup_id;
	__u64 pending_ns;
};

/* nt_cpus: one per CPU, so that a context switch writes nothing that another CPU writes. */
struct nt_cpu {
	__u64 total_ns;	 /* only 0.1.0 counts it */
	__u64 last_task; /* with last_runtime_ns, tells an event that was already counted */
	__u64 last_runtime_ns;
	struct nt_cpu_lane lanes[NT_CPU_LANES];
};

struct nt_filesystem {
	__u64 identity; /* of the mount that the counts belong to; 0 if there are no counts */
	__u32 dev;	/* the kernel's major << 20 | minor; 0 stops counting */
	__u32 magic;
};

struct nt_losses {
	__u64 recursion;
	__u64 inodes_full;
	__u64 owners_full;
	__u64 cgroups_full;
	__u64 contention;
	__u64 walk;
};

/* nt_control: one entry. What every event reads has a cache line to itself. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
struct nt_control {
	__u32 abi_version; /* first in every version */
	__u32 sweeping;
	struct nt_filesystem fs[NT_FILESYSTEMS];
	__u32 backups_needed; /* after losses: 1 for three copies of a program, 2 for eight */

	__u64 tree_epoch __attribute__((aligned(64))); /* cgroups made or removed */
	__u64 owner_epoch;			       /* slots that cgroups took */
	__s64 chunks;
	__u64 rescued;	    /* events that a backup handled */
	__s64 miss_balance; /* recursion misses less `rescued`, when last settled */
	struct nt_losses lost;
	struct nt_losses repaired; /* `lost` at the start of the last repair that ended */

	__u64 closing; /* 1 + the key of the chunk that is being deleted, or 0 */
	__u32 touched[NT_SWEEP_GATES];
};
