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
#define CSS_ONLINE	    0x2
#define LOOKUP_DIRECTORY    0x2
#define PF_EXITING	    0x00000004
#define PF_KTHREAD	    0x00200000
#define SB_LAZYTIME	    (1 << 25)
#define RWSEM_OWNER_FLAGS   0x6 /* but for the one that marks a reader */
#define XFS_IEOFBLOCKS	    (1 << 9)
#define XFS_DIFLAG_PREALLOC 0x2
#define XFS_DIFLAG2_REFLINK 0x2
#define XFS_ILOCK_EXCL	    0x4

#define OFFSET_OF(type, field)                                                                     \
	__builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)
#define CONTAINER_OF(pointer, type, field) ((type *)((char *)(pointer)-OFFSET_OF(type, field)))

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
	unsigned long s_flags;
	void *s_fs_info;
};

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic64_t;

struct rw_semaphore {
	atomic64_t owner; /* absent under PREEMPT_RT */
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct timespec64 {
	__s64 tv_sec;
};

struct address_space {
	unsigned long nrpages;
};

struct inode {
	unsigned short i_mode;
	unsigned int i_nlink;
	unsigned long i_ino;
	__u32 i_generation;
	struct super_block *i_sb;
	__u8 i_blkbits;
	__u64 i_blocks;
	__s64 i_size;
	atomic_t i_writecount;
	struct rw_semaphore i_rwsem;
	struct hlist_head i_dentry;
	struct address_space i_data;
};

struct qstr {
	__u32 len;
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct inode *d_inode;
	struct qstr d_name;
	struct hlist_node d_alias;
};

struct dentry___with_d_u {
	union {
		struct hlist_node d_alias;
	} d_u;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct mm_struct {
	struct file *exe_file;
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

struct ovl_layer {
	struct vfsmount *mnt;
};

struct ovl_fs {
	unsigned int numlayer;
	struct ovl_layer *layers; /* the first is the upper one, even if there is none */
};

struct ext4_sb_info {
	unsigned int s_cluster_bits;
};

struct ext4_inode_info {
	struct inode vfs_inode;
	unsigned int i_reserved_data_blocks;
	struct timespec64 i_crtime;
};

struct xfs_inode {
	__u64 i_ino; /* absent in newer kernels; in older ones the VFS number is set too late */
	struct inode i_vnode;
	__u64 i_nblocks;
	__u64 i_delayed_blks;
	unsigned long i_flags;
	__u16 i_diflags;
	__u64 i_diflags2;
	struct timespec64 i_crtime;
};

struct xfs_da_args {
	const __u8 *name;
	int namelen;
	__u64 inumber;
	struct xfs_inode *dp;
};

struct kernfs_node {
	const char *name;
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

struct cfs_bandwidth {
	__u64 throttled_time;
};

struct task_group {
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct cfs_rq {
	__u64 throttled_clock_self_time;
};

struct sched_info {
	unsigned long pcount;
	unsigned long long run_delay;
	unsigned long long last_arrival;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	__u64 nr_migrations;
	struct cfs_rq *cfs_rq;
};

struct task_struct {
	int pid;
	unsigned int flags;
	char comm[16];
	struct task_struct *group_leader;
	struct sched_entity se;
	struct task_group *sched_task_group;
	struct sched_info sched_info;
	unsigned long nvcsw;
	struct css_set *cgroups;
	struct files_struct *files;
	struct nameidata *nameidata;
	struct mm_struct *mm;
	struct nsproxy *nsproxy;
	const struct cred *cred, *real_cred;
};

#pragma clang attribute pop

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline __u64 xfs_ino(struct xfs_inode *inode)
{
	return bpf_core_field_exists(inode->i_ino) ? inode->i_ino : inode->i_vnode.i_ino;
}

/*
 * The dentry in the writable layer behind an overlay inode. NULL for any other inode.
 *
 * The module may have no BTF, or be loaded after the programs. The pointer has come right after the
 * VFS inode since Linux 4.13.
 */
static __always_inline struct dentry *overlay_upper(struct inode *inode)
{
	long offset = bpf_core_type_size(struct inode);
	struct dentry *upper = NULL;

	if (BPF_CORE_READ(inode, i_sb, s_magic) != OVERLAYFS_SUPER_MAGIC)
		return NULL;
	if (bpf_core_type_exists(struct ovl_inode))
		offset = (long)OFFSET_OF(struct ovl_inode, __upperdentry) -
			 OFFSET_OF(struct ovl_inode, vfs_inode);
	bpf_probe_read_kernel(&upper, sizeof(void *), (char *)inode + offset);
	return upper;
}

/* The root of an overlay's lower layer, counted from the top. NULL if there is no such layer. */
static __always_inline struct dentry *overlay_lower(struct super_block *sb, __u32 index)
{
	struct ovl_layer *layer;
	struct ovl_fs *overlay;

	if (!bpf_core_type_exists(struct ovl_fs) ||
	    BPF_CORE_READ(sb, s_magic) != OVERLAYFS_SUPER_MAGIC)
		return NULL;
	overlay = BPF_CORE_READ(sb, s_fs_info);
	if (index + 1 >= BPF_CORE_READ(overlay, numlayer))
		return NULL;
	layer = (void *)((char *)BPF_CORE_READ(overlay, layers) +
			 (__u64)(index + 1) * bpf_core_type_size(struct ovl_layer));
	return BPF_CORE_READ(layer, mnt, mnt_root);
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
