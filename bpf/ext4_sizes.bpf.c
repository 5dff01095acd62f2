/*
 * Sizes on ext4. A buffered write only reserves blocks, and marks the inode dirty once a jiffy at
 * most. So without the exact hook a file's last writes are seen when they are written back.
 */
#include "size_events.h"

static __always_inline struct ext4_inode_info *ext4_info(struct inode *inode)
{
	return CONTAINER_OF(inode, struct ext4_inode_info, vfs_inode);
}

static __always_inline __u64 reserved_kib(struct inode *inode)
{
	struct ext4_inode_info *info = ext4_info(inode);
	__u64 clusters = BPF_CORE_READ(info, i_reserved_data_blocks);
	struct ext4_sb_info *sb;

	if (!clusters)
		return 0;
	sb = BPF_CORE_READ(inode, i_sb, s_fs_info);
	return clusters << (BPF_CORE_READ(inode, i_blkbits) + BPF_CORE_READ(sb, s_cluster_bits) -
			    10);
}

static __always_inline __u64 probed_size(struct inode *inode)
{
	return size_of(reserved_kib(inode) + BPF_CORE_READ(inode, i_blocks) / 2, 0);
}

/* Blocks are reserved only for cached pages, and reading how many takes a helper call. */
static __always_inline __u64 event_size(void *subject)
{
	struct inode *inode = subject;
	__u64 reserved = READ_ONCE(inode->i_data.nrpages) ? reserved_kib(inode) : 0;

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

SEC("tp_btf/ext4_mark_inode_dirty")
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
int nt_size_exact(__u64 *args)
{
	return observe((void *)args[0]);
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
