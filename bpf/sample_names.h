/*
 * Reads the names above a sampled file from the kernel's cache, when the agent asks. So a file that
 * was made in one directory and renamed into another is found where it lies, and no event builds a
 * path. The addresses may be stale: reading them cannot fault, and each is checked.
 */
#pragma once

#include "owners.h"
#include "sampling.h"

#define NAMES_AT_ONCE 32

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct nt_names);
} nt_names SEC(".maps");

static __always_inline struct nt_names *names_get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&nt_names, &zero);
}

/* Adds one name. Returns whether there are more, and there is room for them. */
__noinline int names_step(void)
{
	struct nt_names *names = names_get();
	struct dentry *dentry, *parent;
	__u64 used;
	long size;

	if (!names)
		return false;
	dentry = (struct dentry *)names->next;
	parent = BPF_CORE_READ(dentry, d_parent);
	used = names->used;
	if (!parent || parent == dentry) {
		names->complete = parent && BPF_CORE_READ(dentry, d_inode, i_sb, s_root) == dentry;
		names->next = 0;
		return false;
	}
	if (used > sizeof(names->text) - NT_NAME_SIZE)
		return false;
	size = bpf_probe_read_kernel_str(names->text + used, NT_NAME_SIZE,
					 BPF_CORE_READ(dentry, d_name.name));
	names->used += size > 0 ? (__u32)size : 0;
	names->next = size > 0 ? (__u64)parent : 0;
	return true;
}

/* With an `address` of 0 it goes on from where it stopped. Returns whether it found the inode. */
static __always_inline int names_read(__u32 fs, __u64 address, __u64 ino)
{
	struct inode *inode = (struct inode *)address;
	struct nt_names *names = names_get();

	if (!names)
		return false;
	if (address) {
		struct dentry *dentry = alias_dentry(BPF_CORE_READ(inode, i_dentry.first));

		if (BPF_CORE_READ(inode, i_ino) != ino || BPF_CORE_READ(dentry, d_inode) != inode ||
		    fs_of(BPF_CORE_READ(inode, i_sb, s_dev)) != (int)fs)
			return false;
		names->next = (__u64)dentry;
		names->dir_ino = BPF_CORE_READ(dentry, d_parent, d_inode, i_ino);
	}
	names->used = 0;
	names->complete = false;
	for (int i = 0; i < NAMES_AT_ONCE && names_step(); i++)
		;
	return true;
}
