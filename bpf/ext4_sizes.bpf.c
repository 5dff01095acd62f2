/*
 * Sizes on ext4. It takes and frees blocks through the quota code, which marks the inode dirty in
 * the VFS even with quotas off. A buffered write only reserves blocks, and marks the inode once a
 * jiffy at most. So without the exact hooks the last change to a file's reserved blocks is seen
 * when the file is written back.
 */
#include "size_events.h"

static __always_inline struct ext4_inode_info *ext4_info(struct inode *inode)
{
	return CONTAINER_OF(inode, struct ext4_inode_info, vfs_inode);
}

static __always_inline __u64 reserved_clusters(struct inode *inode)
{
	struct ext4_inode_info *info = ext4_info(inode);

	return BPF_CORE_READ(info, i_reserved_data_blocks);
}

static __always_inline __u64 clusters_kib(__u64 clusters, struct ext4_sb_info *sb, __u8 block_bits)
{
	return clusters << (block_bits + BPF_CORE_READ(sb, s_cluster_bits) - 10);
}

static __always_inline __u64 probed_size(struct inode *inode)
{
	__u64 reserved = reserved_clusters(inode);

	if (reserved)
		reserved = clusters_kib(reserved, BPF_CORE_READ(inode, i_sb, s_fs_info),
					BPF_CORE_READ(inode, i_blkbits));
	return size_of(reserved + BPF_CORE_READ(inode, i_blocks) / 2, 0);
}

/* Blocks are reserved only for cached pages, and reading how many takes a helper call. */
static __always_inline __u64 event_size(void *subject)
{
	struct inode *inode = subject;
	__u64 reserved = READ_ONCE(inode->i_data.nrpages) ? reserved_clusters(inode) : 0;

	if (reserved)
		reserved = clusters_kib(reserved, inode->i_sb->s_fs_info, inode->i_blkbits);
	return size_of(reserved + READ_ONCE(inode->i_blocks) / 2, 0);
}

static __always_inline bool may_be_cloned(struct inode *inode)
{
	(void)inode;
	return false;
}

static __always_inline __s64 born_s(struct inode *inode)
{
	struct ext4_inode_info *info = ext4_info(inode);

	return BPF_CORE_READ(info, i_crtime.tv_sec);
}

#define EXT4 (&(struct fs_type){ EXT4_SUPER_MAGIC, probed_size, may_be_cloned, born_s })

static __always_inline int observe(struct inode *inode)
{
	return inode ? size_observe(EXT4, inode, inode->i_ino, event_size, inode, false) : 0;
}

SEC("tp_btf/writeback_dirty_inode")
int nt_size_dirty(__u64 *args)
{
	return observe((void *)args[0]);
}

SEC("tp_btf/writeback_single_inode")
int nt_size_written(__u64 *args)
{
	return observe((void *)args[0]);
}

SEC("tp_btf/ext4_da_reserve_space")
int nt_exact_write(__u64 *args)
{
	return observe((void *)args[0]);
}

/*
 * Sees reserved blocks given back, as by punching a hole. It is no cheap hook, since it also runs
 * eight times for a file that is made and deleted.
 */
SEC("tp_btf/ext4_mark_inode_dirty")
int nt_exact_dirty(__u64 *args)
{
	struct inode *inode = (void *)args[0];

	return inode && !size_is_known(inode, inode->i_ino, event_size, inode) ? observe(inode) : 0;
}

__noinline int take_file(__u32 fs, __u64 inode, __u32 taker, __s64 recent_s)
{
	return take(fs, (void *)inode, taker, recent_s, EXT4);
}

SEC("raw_tp")
int nt_take(__u64 *args)
{
	return take_by_descriptors(args, EXT4);
}

SEC("raw_tp")
int nt_adopt(__u64 *args)
{
	return adopt_by_descriptor(args, EXT4);
}
