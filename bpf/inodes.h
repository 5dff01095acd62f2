/* What the creation and the freeing of an inode mean, on any filesystem. */
#pragma once

#include "alarm.h"
#include "sampling.h"
#include "size_entries.h"
#include "task_cgroup.h"
#include "volume_slots.h"

/* `parent_ino` is 0 if the directory is not known. `cgroup` is the creator's. */
static __always_inline void inode_created(__u32 fs, __u64 ino, __u64 parent_ino,
					  struct cgroup *cgroup)
{
	__u32 parent = parent_ino ? inode_owner(fs, parent_ino) : 0;
	__u32 slot = is_directory_slot(parent) ? parent : 0;
	__u64 id = cgroup->kn->id;
	struct nt_cgroup *creator = cgroup_get_or_add(id, cgroup);
	int had;

	alarm_add_inodes(fs, 1);
	if (!slot && creator)
		slot = writer_slot(creator, id, parent);
	if (!slot)
		return;
	had = inode_give(fs, ino, ANY_OWNER, slot, creator);
	/* The last file with this number was freed unseen. */
	if (had > 0 && (__u32)had != slot)
		size_give(fs, ino, ANY_OWNER, 0, SIZE_MOVES);
	if ((had == 0 || (had == NT_NO_ROOM && overflow_add(fs, ino, slot))) && creator)
		__sync_fetch_and_add(&creator->inodes_created[fs % NT_FILESYSTEMS], 1);
}

/* Also right for an inode that nobody owns: one from before counting began, or a failed create. */
static __always_inline void inode_freed(__u32 fs, __u64 ino)
{
	alarm_add_inodes(fs, -1);
	if (inode_give(fs, ino, ANY_OWNER, 0, NULL) == 0)
		overflow_note_gone(fs, ino, false);
	if (entry_peek(fs, ino))
		size_give(fs, ino, ANY_OWNER, 0, 0);
	sample_freed(fs, ino);
}
