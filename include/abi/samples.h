/*
 * The layout of the pinned maps that tell where a holder is growing. No count depends on them. A
 * change to any struct here needs a new NT_SAMPLES_VERSION: entries of another one are dropped.
 */
#pragma once

#include "abi/maps.h"

#define NT_SAMPLES_VERSION 1

#define NT_SAMPLES	8192
#define NT_SAMPLED	32768
#define NT_KEPT_SAMPLES 16384

#define NT_COMMAND_SIZE 16

/*
 * nt_samples: a source, a filesystem, a resource and a cell, to one of the files that were made or
 * grew there since the agent last emptied the map. Each had a chance in proportion to its gain.
 */
struct nt_sample {
	__u16 version;
	__u8 fs;
	_Bool of_bytes;
	__u32 slot;	/* bytes: that they count for */
	__u64 weight;	/* the inodes or KiB of all those files */
	__u64 first_ns; /* when the first of them came */
	__u64 ino;
	__u64 stamp; /* of its entry in nt_sampled; 0 if there was no room */
	__u64 inode; /* kernel addresses, which nt_locate checks before it trusts them */
	__u64 dir;
	__u64 dir_ino;
	__u64 cgroup_id;
	char command[NT_COMMAND_SIZE]; /* empty for a kernel thread */
};

/*
 * nt_sampled: this key to a stamp, the time when the file was first sampled. Freeing the inode
 * deletes the entry, so the stamp tells the file from a later one with its number.
 */
static inline __u64 nt_sampled_key(__u32 fs, __u64 ino)
{
	return ino * NT_FILESYSTEMS + fs;
}

/* nt_kept_samples: a serial number to a sample that the agent keeps. Only the agent uses it. */
struct nt_kept_sample {
	__u16 version;
	__u16 slot;
	__u8 gauge;
	_Bool mixed, inherited;
	__u64 ino, dir_ino, stamp, cgroup_id;
	__u64 weight, from_ms, to_ms;
	__u32 level;
	char command[NT_COMMAND_SIZE];
	char path[364]; /* from the root of its filesystem */
};
