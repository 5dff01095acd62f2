/*
 * The few kernel structs that the programs read. Offsets come from the running kernel's BTF, so
 * the build needs neither kernel headers nor vmlinux.h.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/magic.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))

/* Only the kernel's private headers have these. */
#define CSS_ONLINE	 0x2
#define LOOKUP_DIRECTORY 0x2

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct file_system_type {
	const char *name;
};

typedef struct {
	__u8 b[16];
} uuid_t;

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
	struct file_system_type *s_type;
	struct dentry *s_root;
	uuid_t s_uuid;
};

struct inode {
	unsigned short i_mode;
	unsigned int i_nlink;
	unsigned long i_ino;
	struct super_block *i_sb;
};

struct dentry {
	struct dentry *d_parent;
	struct inode *d_inode;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
};

struct fdtable {
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct nameidata {
	struct inode *inode;
	unsigned int flags;
};

struct ovl_inode {
	struct inode vfs_inode;
	struct dentry *__upperdentry;
};

struct xfs_inode {
	__u64 i_ino; /* absent in newer kernels; in older ones the VFS number is set too late */
	struct inode i_vnode;
};

struct xfs_da_args {
	const __u8 *name;
	int namelen;
	__u64 inumber;
	struct xfs_inode *dp;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
	unsigned int flags;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct task_struct {
	int pid;
	struct sched_entity se;
	struct css_set *cgroups;
	struct files_struct *files;
	struct nameidata *nameidata;
};

#pragma clang attribute pop

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

/* The dentry in the writable layer behind an overlay inode. NULL for any other inode. */
static __always_inline struct dentry *overlay_upper(struct inode *inode)
{
	struct ovl_inode *overlay;

	if (!bpf_core_type_exists(struct ovl_inode) ||
	    BPF_CORE_READ(inode, i_sb, s_magic) != OVERLAYFS_SUPER_MAGIC)
		return NULL;
	overlay = (void *)((char *)inode -
			   __builtin_preserve_field_info(((struct ovl_inode *)0)->vfs_inode,
							 BPF_FIELD_BYTE_OFFSET));
	return BPF_CORE_READ(overlay, __upperdentry);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
