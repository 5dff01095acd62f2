/*
 * The layout of the pinned maps that count bytes. They lie beside those of abi/maps.h, which do not
 * depend on them. A change to any struct here needs a new NT_SIZES_VERSION.
 */
#pragma once

#include "abi/maps.h"

#define NT_SIZES_VERSION 1

#define NT_SMALL_SIZES 32
#define NT_LARGE_SIZES 16

#define NT_KIB_BITS   34
#define NT_SPARE_BITS 14

/* In place of a small size: the file has reached this, and has a large one for life. */
#define NT_SIZE_IS_LARGE 0xffff

/*
 * nt_sizes: nt_size_key() to the sizes of consecutive inode numbers. Each is one word with the slot
 * that it counts for, so that a write cannot race with a change of owner. Most files are small, and
 * most empty ones have no entry. nt_size_parts holds more maps like it.
 */
union nt_size_chunk {
	struct nt_small_size {
		__u16 kib;
		__u16 owner;
	} small[NT_SMALL_SIZES];
	struct nt_large_size {
		__u64 kib : NT_KIB_BITS;
		__u64 spare_mib : NT_SPARE_BITS; /* of those: set aside by XFS past the end */
		__u64 owner : 16;
	} large[NT_LARGE_SIZES];
};

#define NT_KEY_LARGE 2

/* The first inode number of the chunk, plus the filesystem, plus NT_KEY_LARGE for large sizes. */
static inline __u64 nt_size_key(__u32 fs, __u64 ino, _Bool large)
{
	return large ? (ino & ~(__u64)(NT_LARGE_SIZES - 1)) | NT_KEY_LARGE | fs
		     : (ino & ~(__u64)(NT_SMALL_SIZES - 1)) | fs;
}

/* nt_bytes: slot to the sum of its entries in nt_sizes. */
struct nt_owner_bytes {
	__s64 kib[NT_FILESYSTEMS];
	__u32 kib_written[NT_FILESYSTEMS]; /* these two wrap, and leave out walks, moves and spare
					      blocks */
	__u32 kib_freed[NT_FILESYSTEMS];
	__s32 spare_mib[NT_FILESYSTEMS];
	__s32 entries[NT_FILESYSTEMS];
};

/* nt_size_control: one entry. */
struct nt_size_control {
	__u32 version; /* first in every version */
	__s64 since_s; /* by the wall clock: an older file's first size is no gain */
	__s64 chunks;
};

/* Chunks of both kinds are held, added and reaped by the same code. */
enum nt_family {
	NT_FAMILY_INODES,
	NT_FAMILY_SIZES,
	NT_FAMILIES,
};

_Static_assert(sizeof(union nt_size_chunk) == sizeof(struct nt_chunk), "chunks are of one size");
