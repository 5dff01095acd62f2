/* Inode events of ext4. */
#include "backup.h"
#include "inodes.h"

enum {
	HOOK_ALLOCATE = 1,
	HOOK_FREE
};

SEC("tp_btf/ext4_allocate_inode")
int nt_ext4_create(__u64 *args)
{
	struct inode *inode = (void *)args[0], *dir = (void *)args[1];
	struct cgroup *cgroup;
	int fs;

	if (!inode || !dir || !event_take(HOOK_ALLOCATE, inode->i_ino))
		return 0;
	fs = fs_of(inode->i_sb->s_dev);
	if (fs < 0)
		return 0;
	cgroup = task_cgroup(bpf_get_current_task_btf());
	inode_created((__u32)fs, inode->i_ino, dir->i_ino, cgroup);
	sample_creation((__u32)fs, inode, inode->i_ino, dir, cgroup);
	return 0;
}

SEC("tp_btf/ext4_free_inode")
int nt_ext4_free(__u64 *args)
{
	struct inode *inode = (void *)args[0];
	int fs;

	if (!inode || !event_take_free(HOOK_FREE, inode->i_ino, inode))
		return 0;
	fs = fs_of(inode->i_sb->s_dev);
	if (fs >= 0)
		inode_freed((__u32)fs, inode->i_ino);
	return 0;
}
