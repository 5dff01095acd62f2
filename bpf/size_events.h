/*
 * What it means that a file may have changed size, on any filesystem. An event stores the present
 * size, not a difference. So hooks may overlap, come and go, and the next event heals a missed one.
 */
#pragma once

#include "sampling.h"
#include "take.h"
#include "task_cgroup.h"

/* A write holds the inode's lock alone. Writeback does not hold it, and a read at most shares it.
 */
static __always_inline bool is_being_written(struct inode *inode)
{
	return inode->i_writecount.counter > 0 && bpf_core_field_exists(inode->i_rwsem.owner) &&
	       ((__u64)inode->i_rwsem.owner.counter & ~(__u64)RWSEM_OWNER_FLAGS) ==
		       bpf_get_current_task();
}

static __always_inline __u32 current_slot(__u32 neighbor)
{
	__u64 id;
	struct nt_cgroup *cgroup = current_cgroup(&id);

	return cgroup ? writer_slot(cgroup, id, neighbor) : 0;
}

/*
 * Finds the owner of a file that has had no bytes so far, and returns it. That is its directory's
 * pod, else its writer, else its maker: a log may be older than we are, or made by logrotate.
 */
__noinline int size_begin(__u64 id, __u32 had, __u64 size, int written, __u32 flags)
{
	__u32 fs = id % NT_FILESYSTEMS, maker = inode_owner(fs, id >> 2), slot = had ? had : maker;
	bool in_directory = is_directory_slot(slot);
	__u32 now;

	if (written && !in_directory)
		slot = current_slot(slot) ?: slot;
	if (!slot || (in_directory && !size))
		return 0;
	size_place(id, had, slot, size, maker ? flags : SIZE_FOUND);

	/* Whoever has freed or taken the inode meanwhile may have found no entry to go with it. */
	now = inode_owner(fs, id >> 2);
	if (now != maker)
		size_give(fs, id >> 2, slot, now, 0);
	return (int)slot;
}

/* A volume's file that no living writer has counts for the next that makes it longer. */
__noinline int size_take_over(__u32 fs, __u64 ino, __u32 volume)
{
	__u32 slot = current_slot(volume);

	if (volume_of(slot) != volume)
		return (int)volume;
	size_give(fs, ino, volume, slot, SIZE_MOVES);
	return (int)slot;
}

/* Returns the entry that the file had, or now has if it had none. */
static __always_inline __u64 size_store(__u32 fs, __u64 ino, __u64 size, __u32 flags,
					struct inode *inode, const struct fs_type *type)
{
	__u64 id = entry_id(fs, ino, false),
	      old = entry_edit(id, ANY_OWNER, SAME_OWNER, size, flags);
	bool written;

	if (old == ENTRY_FAILED)
		return old;
	if (entry_has_large(old) || (entry_size(old) && size >= NT_SIZE_IS_LARGE))
		return large_follow(fs, ino, size, flags) ?: old;
	if (entry_size(old))
		return old;
	written = is_being_written(inode);
	if (!size && !written)
		return old;
	if (size && !is_born_since(type, inode, 0))
		flags |= SIZE_FOUND;
	return (__u64)size_begin(id, entry_owner(old), size, written, flags) << SIZE_BITS;
}

/* Whether size_observe() would do nothing. Hooks that mostly find no change ask this first. */
static __always_inline bool size_is_known(struct inode *inode, __u64 ino,
					  __u64 (*read_size)(void *subject), void *subject)
{
	int fs = fs_of(inode->i_sb->s_dev);
	__u64 size;

	if (fs < 0)
		return true;
	size = read_size(subject);
	return size < NT_SIZE_IS_LARGE && entry_size(entry_peek((__u32)fs, ino)) == size &&
	       (size || !is_being_written(inode));
}

/*
 * `read_size` gives the size of `subject`. It is read again after it has been stored, so that of
 * racing events the last to write has also checked last.
 */
static __always_inline int size_observe(const struct fs_type *type, struct inode *inode, __u64 ino,
					__u64 (*read_size)(void *subject), void *subject,
					bool may_be_cloned)
{
	int fs = fs_of(inode->i_sb->s_dev);
	__u64 size, stored, old = ENTRY_FAILED;
	__u32 slot;

	if (fs < 0 || inode->i_sb->s_magic != type->magic)
		return 0;
	size = read_size(subject);
	for (int reading = 0; reading < SIZE_READINGS; reading++) {
		old = size_store((__u32)fs, ino, size, may_be_cloned ? SIZE_CLONED : 0, inode,
				 type);
		stored = size;
		if (entry_size(old) == size)
			return 0;
		size = read_size(subject);
		if (size == stored)
			break;
	}
	slot = entry_owner(old);
	if (!slot || allocated_kib(stored) <= allocated_kib(old) || old == ENTRY_FAILED)
		return 0;
	if (volume_of(slot) == slot && is_being_written(inode))
		slot = (__u32)size_take_over((__u32)fs, ino, slot);
	if (used_kib(stored) > used_kib(old))
		sample_gain((__u32)fs, inode, ino, slot, used_kib(stored) - used_kib(old));
	return 0;
}
