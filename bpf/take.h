/* Takes in a file that exists already, by a descriptor, which keeps it from being freed meanwhile.
 */
#pragma once

#include "size_entries.h"
#include "volume_slots.h"

#define ANCESTOR_LIMIT 32

/* How often a size is read again, to see that it was still right once it had been stored. */
#define SIZE_READINGS 3

/* How one type of filesystem is read. Every use is inlined, so no call goes through a pointer. */
struct fs_type {
	unsigned long magic;
	__u64 (*size)(struct inode *inode);
	bool (*may_be_cloned)(struct inode *inode);
	__s64 (*born_s)(struct inode *inode); /* 0 if it keeps no birth times */
};

/* Whether it was made since `time_s`, and while bytes were counted. */
static __always_inline bool is_born_since(const struct fs_type *type, struct inode *inode,
					  __s64 time_s)
{
	struct nt_size_control *control = size_control_get();
	__s64 born_s = type->born_s(inode);

	return control && (!born_s || (born_s >= control->since_s && born_s >= time_s));
}

/* If another thread makes the table grow, this one stays valid until the program ends. */
static __always_inline struct file **fd_table(void)
{
	struct task_struct *task = current_task();

	return BPF_CORE_READ(task, files, fdt, fd);
}

static __always_inline struct file *file_at(struct file **entry)
{
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), entry);
	return file;
}

static __always_inline struct dentry *fd_dentry(__u64 fd)
{
	struct file *file = file_at(fd_table() + fd);

	return BPF_CORE_READ(file, f_path.dentry);
}

static __always_inline struct inode *inode_at(struct file **entry)
{
	struct file *file = file_at(entry);

	return BPF_CORE_READ(file, f_inode);
}

static __always_inline int fs_of_inode(struct inode *inode, const struct fs_type *type)
{
	struct super_block *sb = BPF_CORE_READ(inode, i_sb);

	if (type && BPF_CORE_READ(sb, s_magic) != type->magic)
		return NT_NOT_COUNTED;
	return fs_of(BPF_CORE_READ(sb, s_dev));
}

/* The slot that gets what `had` owns, when it is taken for `taker`. */
__noinline int slot_for(__u32 taker, __u32 had)
{
	return (int)(volume_of(taker) == taker ? slot_in_volume(taker, had) : taker);
}

/* The same for a file's bytes, which may be another's than its inode. */
__noinline int size_slot_for(__u32 taker, __u32 fs, __u64 ino)
{
	__u64 entry;

	if (volume_of(taker) != taker)
		return (int)taker;
	entry = entry_edit(entry_id(fs, ino, false), ANY_OWNER, SAME_OWNER, SAME_SIZE, 0);
	return slot_for(taker,
			entry && entry != ENTRY_FAILED ? entry_owner(entry) : inode_owner(fs, ino));
}

static __always_inline bool is_makers_slot(__u32 slot)
{
	return slot && volume_of(slot) != slot;
}

/* A pod may claim it at any moment, and a volume must not take it back. */
__noinline int take_inode(__u32 taker, __u32 fs, __u64 ino, int is_recent)
{
	__u32 from = volume_of(taker) ? inode_owner(fs, ino) : ANY_OWNER;
	__u32 slot = from == ANY_OWNER ? taker : (__u32)slot_for(taker, from);
	int had = inode_give(fs, ino, from, slot, NULL);

	if (had == NT_NO_ROOM)
		overflow_note_unwalked(fs, slot);
	if (had >= 0 && slot_changes((__u32)had, from, slot) &&
	    !(is_recent && is_makers_slot((__u32)had)))
		owner_note_move(fs, ino, (__u32)had, slot);
	return had;
}

/*
 * Unless `recent_s` is 0, the growth of an inode that has a maker goes with it. Its bytes are
 * growth only if it was also made since then: a new pod's volume may hold old files. The size comes
 * first, or an event could find the new owner without it, and take all of it for a gain.
 */
static __always_inline int take(__u32 fs, struct inode *inode, __u32 taker, __s64 recent_s,
				const struct fs_type *type)
{
	__u64 ino = BPF_CORE_READ(inode, i_ino), id = entry_id(fs, ino, false);
	__u64 size = type ? type->size(inode) : 0;
	__u32 writer = type ? (__u32)size_slot_for(taker, fs, ino) : 0;
	bool is_growth = type && recent_s && is_makers_slot(inode_owner(fs, ino)) &&
			 is_born_since(type, inode, recent_s);
	__u32 flags = (is_growth ? 0 : SIZE_MOVES) |
		      (type && type->may_be_cloned(inode) ? SIZE_CLONED : 0);
	int had;

	if (size)
		size_place(id, ANY_OWNER, writer, size, flags | (is_growth ? 0 : SIZE_FOUND));
	had = take_inode(taker, fs, ino, recent_s != 0);

	if (type && !size && entry_edit(id, ANY_OWNER, SAME_OWNER, SAME_SIZE, 0))
		size_place(id, ANY_OWNER, writer, 0, flags);
	for (int reading = 1; type && reading < SIZE_READINGS; reading++) {
		__u64 stored = size;

		size = type->size(inode);
		if (size == stored)
			break;
		size_place(id, ANY_OWNER, writer, size, flags);
	}
	return had;
}

/* Each object that takes files in defines this as take() for its type, which is so verified once.
 */
int take_file(__u32 fs, __u64 inode, __u32 taker, __s64 recent_s);

/* The arguments are those of call_take_range(). Without a `type`, no size is read. */
static __always_inline int take_by_descriptors(__u64 *args, const struct fs_type *type)
{
	struct file **first = fd_table() + args[0];
	int fs = fs_of_inode(inode_at(first), type), result = (int)args[1];

	if (fs < 0)
		return fs;
	for (__u64 i = 0; i < NT_TAKE_FILES && i < args[3]; i++) {
		int had = take_file((__u32)fs, (__u64)inode_at(first + i), (__u32)args[1],
				    (__s64)args[2]);

		if (had != (int)args[1] && result >= 0)
			result = had;
	}
	return result;
}

/* An unlinked file keeps its parent dentry, though that may be unlinked too. */
__noinline int ancestor_owner(__u32 fs, __u64 address)
{
	struct dentry *dentry = (void *)address;

	for (int level = 0; level < ANCESTOR_LIMIT; level++) {
		struct inode *dir;

		dentry = BPF_CORE_READ(dentry, d_parent);
		dir = BPF_CORE_READ(dentry, d_inode);
		if (BPF_CORE_READ(dir, i_nlink))
			return (int)inode_directory_owner(fs, BPF_CORE_READ(dir, i_ino));
	}
	return 0;
}

/* The same as fd_dentry(), but through an overlay to its writable layer. */
static __always_inline struct dentry *fd_real_dentry(__u64 fd)
{
	struct dentry *dentry = fd_dentry(fd);

	return overlay_upper(BPF_CORE_READ(dentry, d_inode)) ?: dentry;
}

static __always_inline bool is_kept(__u32 fs, struct inode *inode)
{
	struct nt_owner *owner = owner_get(inode_owner(fs, BPF_CORE_READ(inode, i_ino)));

	return owner && owner->cgroup_id == NT_OWNER_KEPT;
}

/* The arguments are those of call_adopt(), and then the slot of call_keep() or 0. */
static __always_inline int adopt_by_descriptor(__u64 *args, const struct fs_type *type)
{
	struct dentry *dentry = fd_real_dentry(args[0]);
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	int fs = fs_of_inode(inode, type);
	__u32 slot = (__u32)args[2];

	if (fs < 0 || BPF_CORE_READ(inode, i_nlink))
		return NT_NOT_COUNTED;
	if (!slot && !is_kept((__u32)fs, inode))
		slot = (__u32)ancestor_owner((__u32)fs, (__u64)dentry);
	return slot ? take_file((__u32)fs, (__u64)inode, slot, (__s64)args[1]) : NT_NOT_COUNTED;
}
