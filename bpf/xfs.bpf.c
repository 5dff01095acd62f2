/*
 * Inode events of XFS. No tracepoint has both a new inode and its directory, so an inode first
 * goes to its creator, and to a pod directory or a volume when it gets its name there.
 */
#include "backup.h"
#include "inodes.h"

#define LARGEST_BLOCK_KIB 64

enum {
	HOOK_MISS = 1,
	HOOK_RECYCLE,
	HOOK_FREE,
	HOOK_ENTRY
};

/*
 * An O_TMPFILE never gets a name. Its open is the only call that creates an inode while the task's
 * path look-up is at a directory that it asked for, so that directory is the parent.
 */
static __always_inline __u64 tmpfile_parent(struct nameidata *lookup, __u32 dev)
{
	struct dentry *upper;
	struct inode *dir;

	if (!lookup || !(lookup->flags & LOOKUP_DIRECTORY))
		return 0;
	dir = BPF_CORE_READ(lookup, inode);
	upper = overlay_upper(dir);
	if (upper)
		dir = BPF_CORE_READ(upper, d_inode);
	return BPF_CORE_READ(dir, i_sb, s_dev) == dev ? BPF_CORE_READ(dir, i_ino) : 0;
}

/*
 * Only open() tells the directory of a new inode. What mkdir() and the like make is sampled as it
 * gets its name instead. So is a link or a rename, but the agent finds that those gain nothing.
 */
static __always_inline struct nameidata *open_lookup(const struct task_struct *task)
{
	return task->nameidata;
}

/* An inode that enters the cache with no mode is one that has just been allocated. */
static __always_inline int cached(__u32 hook, struct xfs_inode *inode)
{
	struct task_struct *task;
	struct nameidata *lookup;
	struct cgroup *cgroup;
	__u32 dev;
	int fs;

	if (!inode || !event_take(hook, xfs_ino(inode)) || inode->i_vnode.i_mode)
		return 0;
	dev = inode->i_vnode.i_sb->s_dev;
	fs = fs_of(dev);
	if (fs < 0)
		return 0;
	task = bpf_get_current_task_btf();
	lookup = open_lookup(task);
	cgroup = task_cgroup(task);
	inode_created((__u32)fs, xfs_ino(inode), tmpfile_parent(lookup, dev), cgroup);
	if (lookup)
		sample_creation((__u32)fs, &inode->i_vnode, xfs_ino(inode), lookup->inode, cgroup);
	return 0;
}

SEC("tp_btf/xfs_iget_miss")
int nt_xfs_create(__u64 *args)
{
	return cached(HOOK_MISS, (void *)args[0]);
}

SEC("tp_btf/xfs_iget_recycle")
int nt_xfs_recycle(__u64 *args)
{
	return cached(HOOK_RECYCLE, (void *)args[0]);
}

SEC("tp_btf/xfs_inode_inactivating")
int nt_xfs_free(__u64 *args)
{
	struct xfs_inode *inode = (void *)args[0];
	int fs;

	if (!inode || !event_take_free(HOOK_FREE, xfs_ino(inode), &inode->i_vnode) ||
	    inode->i_vnode.i_nlink || !inode->i_vnode.i_mode)
		return 0;
	fs = fs_of(inode->i_vnode.i_sb->s_dev);
	if (fs >= 0)
		inode_freed((__u32)fs, xfs_ino(inode));
	return 0;
}

static __always_inline bool is_dot_dot(struct xfs_da_args *entry)
{
	char name[2] = {};

	/* The size of namelen differs between kernels. */
	if (BPF_CORE_READ_BITFIELD_PROBED(entry, namelen) != sizeof(name))
		return false;
	bpf_probe_read_kernel(name, sizeof(name), entry->name);
	return name[0] == '.' && name[1] == '.';
}

/* A new file has a block at most. A larger one is being renamed or linked, which is no gain. */
static __always_inline void size_follow_name(__u32 fs, __u64 ino, __u32 had, __u32 from, __u32 slot)
{
	__u64 entry = entry_peek(fs, ino);

	if (entry)
		size_give(fs, ino, from, slot,
			  had && entry_size(entry) <= LARGEST_BLOCK_KIB ? 0 : SIZE_MOVES);
}

/* The agent frees the shares of a removed cgroup, so nothing may be added to them here. */
__noinline int volume_name(__u32 fs, __u64 ino, __u32 volume)
{
	__u32 had = inode_owner(fs, ino), slot;
	struct nt_owner *owner = had ? owner_get(had) : NULL;
	struct nt_cgroup *maker = owner ? cgroup_get(owner->cgroup_id) : NULL;

	if (!maker || maker->removed)
		return 0;
	slot = slot_in_volume(volume, had);
	if (slot != had && inode_give(fs, ino, had, slot, NULL) == (int)had)
		size_follow_name(fs, ino, had, had, slot);
	return 0;
}

static __always_inline int named(__u32 hook, struct xfs_da_args *entry, bool replaces)
{
	struct task_struct *task;
	struct xfs_inode *dir;
	__u32 slot, volume;
	int fs, had;

	if (!entry || !event_take(hook, entry->inumber))
		return 0;
	dir = entry->dp;
	fs = dir ? fs_of(dir->i_vnode.i_sb->s_dev) : NT_NOT_COUNTED;
	if (fs < 0)
		return 0;
	task = bpf_get_current_task_btf();
	if (!replaces && !open_lookup(task))
		sample_creation((__u32)fs, NULL, entry->inumber, &dir->i_vnode, task_cgroup(task));
	slot = inode_owner((__u32)fs, xfs_ino(dir));
	volume = volume_of(slot);
	if ((!volume && !is_directory_slot(slot)) || (replaces && is_dot_dot(entry)))
		return 0;
	if (volume)
		return volume_name((__u32)fs, entry->inumber, volume);
	had = inode_give((__u32)fs, entry->inumber, ANY_OWNER, slot, NULL);
	if (had >= 0 && (__u32)had != slot)
		size_follow_name((__u32)fs, entry->inumber, (__u32)had, ANY_OWNER, slot);
	if (had != 0 && had != NT_NO_ROOM)
		return 0;
	/* Any other inode without an owner is an old one, renamed ahead of the first walk. */
	if (!overflow_move((__u32)fs, entry->inumber, had ? slot : 0) && !had)
		owner_note_move((__u32)fs, entry->inumber, 0, slot);
	return 0;
}

/* Each of the four directory formats has tracepoints of its own. */
#define FORMAT_HOOKS(format, number)                                                               \
	SEC("tp_btf/xfs_dir2_" #format "_addname")                                                 \
	int nt_##format##_add(__u64 *args)                                                         \
	{                                                                                          \
		return named(HOOK_ENTRY + 2 * (number), (void *)args[0], false);                   \
	}                                                                                          \
	SEC("tp_btf/xfs_dir2_" #format "_replace")                                                 \
	int nt_##format##_swap(__u64 *args)                                                        \
	{                                                                                          \
		return named(HOOK_ENTRY + 2 * (number) + 1, (void *)args[0], true);                \
	}

FORMAT_HOOKS(sf, 0)
FORMAT_HOOKS(block, 1)
FORMAT_HOOKS(leaf, 2)
FORMAT_HOOKS(node, 3)
