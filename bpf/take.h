/* Takes in a file that exists already, by a descriptor, which keeps it from being freed meanwhile.
 */
#pragma once

#include "shares.h"
#include "size_entries.h"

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

static __always_inline struct dentry *fd_dentry(__u64 fd)
{
	struct task_struct *task = current_task();
	struct file **files = BPF_CORE_READ(task, files, fdt, fd);
	struct file *file = NULL;

	bpf_probe_read_kernel(&file, sizeof(file), files + fd);
	return BPF_CORE_READ(file, f_path.dentry);
}

static __always_inline int fs_of_inode(struct inode *inode, const struct fs_type *type)
{
	struct super_block *sb = BPF_CORE_READ(inode, i_sb);

	if (type && BPF_CORE_READ(sb, s_magic) != type->magic)
		return NT_NOT_COUNTED;
	return fs_of(BPF_CORE_READ(sb, s_dev));
}

/* The slot that gets an inode, or its bytes, when they are taken for `slot`. */
__noinline int slot_for(__u32 slot, __u32 had)
{
	return (int)(volume_of(slot) == slot ? slot_in_volume(slot, had) : slot);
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
	__u32 owner = inode_owner(fs, ino), slot = (__u32)slot_for(taker, owner), writer = slot;
	bool has_maker = owner && volume_of(owner) != owner, for_volume = volume_of(taker);
	bool is_growth = type && recent_s && has_maker && is_born_since(type, inode, recent_s);
	__u32 flags = (is_growth ? 0 : SIZE_MOVES) |
		      (type && type->may_be_cloned(inode) ? SIZE_CLONED : 0);
	int had;

	if (for_volume) {
		__u64 entry = entry_edit(id, ANY_OWNER, SAME_OWNER, SAME_SIZE, 0);

		if (is_directory_slot(owner))
			return (int)owner;
		if (entry && entry != ENTRY_FAILED)
			writer = (__u32)slot_for(taker, entry_owner(entry));
	}
	if (size)
		size_place(id, ANY_OWNER, writer, size, flags | (is_growth ? 0 : SIZE_FOUND));
	had = inode_give(fs, ino, for_volume ? owner : ANY_OWNER, slot, NULL);
	/* A pod has claimed it meanwhile, and its walk will take the size too. */
	if (for_volume && had >= 0 && (__u32)had != owner)
		return had;
	if (had >= 0 && (__u32)had != slot &&
	    !(had && recent_s && volume_of((__u32)had) != (__u32)had))
		owner_note_move(fs, ino, (__u32)had, slot);
	if (had == NT_NO_ROOM)
		overflow_note_unwalked(fs, slot);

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

/* The arguments are those of call_take(). Without a `type`, no size is read. */
static __always_inline int take_by_descriptor(__u64 *args, const struct fs_type *type)
{
	struct dentry *dentry = fd_dentry(args[0]);
	struct inode *inode = BPF_CORE_READ(dentry, d_inode);
	int fs = fs_of_inode(inode, type);

	return fs < 0 ? fs : take((__u32)fs, inode, (__u32)args[1], (__s64)args[2], type);
}

/* An unlinked file keeps its parent dentry, though that may be unlinked too. */
static __always_inline __u32 ancestor_owner(__u32 fs, struct dentry *dentry)
{
	for (int level = 0; level < ANCESTOR_LIMIT; level++) {
		struct inode *dir;

		dentry = BPF_CORE_READ(dentry, d_parent);
		dir = BPF_CORE_READ(dentry, d_inode);
		if (BPF_CORE_READ(dir, i_nlink))
			return inode_directory_owner(fs, BPF_CORE_READ(dir, i_ino));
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
		slot = ancestor_owner((__u32)fs, dentry);
	return slot ? take((__u32)fs, inode, slot, (__s64)args[1], type) : NT_NOT_COUNTED;
}
