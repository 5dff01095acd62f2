/*
 * Sizes on XFS. The cheap hooks see every new extent. Without the exact one, some that are given
 * back, as by punching a hole, are seen only once that is in the log.
 */
#include "size_events.h"

static __always_inline struct xfs_inode *xfs_of(struct inode *inode)
{
	return CONTAINER_OF(inode, struct xfs_inode, i_vnode);
}

/*
 * XFS sets aside up to twice the size of a file that is appended to. The flag for that comes just
 * after the delayed blocks. What fallocate() puts past the end was asked for, and is not spare.
 */
static __always_inline __u64 xfs_size(struct xfs_inode *xfs, __u64 delayed_blocks, __u64 blocks,
				      __u8 block_bits)
{
	__u64 kib = (delayed_blocks + blocks) << block_bits >> 10, end_kib;

	if (kib < NT_SIZE_IS_LARGE)
		return kib;
	end_kib = (__u64)BPF_CORE_READ(xfs, i_vnode.i_size) >> 10;
	if (kib < end_kib || BPF_CORE_READ(xfs, i_diflags) & XFS_DIFLAG_PREALLOC ||
	    !(delayed_blocks || BPF_CORE_READ(xfs, i_flags) & XFS_IEOFBLOCKS))
		return size_of(kib, 0);
	return size_of(kib, kib - end_kib);
}

static __always_inline __u64 probed_size(struct inode *inode)
{
	struct xfs_inode *xfs = xfs_of(inode);

	return xfs_size(xfs, BPF_CORE_READ(xfs, i_delayed_blks), BPF_CORE_READ(xfs, i_nblocks),
			BPF_CORE_READ(inode, i_blkbits));
}

static __always_inline __u64 written_size(void *inode)
{
	return probed_size(inode);
}

static __always_inline __u64 event_size(void *subject)
{
	struct xfs_inode *xfs = subject;

	return xfs_size(xfs, READ_ONCE(xfs->i_delayed_blks), READ_ONCE(xfs->i_nblocks),
			xfs->i_vnode.i_blkbits);
}

/* A buffered write first shows as delayed blocks, and a reflink never does. */
static __always_inline bool is_cloning(__u64 flags, __u64 delayed_blocks)
{
	return flags & XFS_DIFLAG2_REFLINK && !delayed_blocks;
}

static __always_inline bool may_be_cloned(struct inode *inode)
{
	struct xfs_inode *xfs = xfs_of(inode);

	return is_cloning(BPF_CORE_READ(xfs, i_diflags2), BPF_CORE_READ(xfs, i_delayed_blks));
}

static __always_inline __s64 born_s(struct inode *inode)
{
	struct xfs_inode *xfs = xfs_of(inode);

	return BPF_CORE_READ(xfs, i_crtime.tv_sec);
}

#define XFS (&(struct fs_type){ XFS_SUPER_MAGIC, probed_size, may_be_cloned, born_s })

static __always_inline int observe(struct xfs_inode *xfs)
{
	return xfs ? size_observe(XFS, &xfs->i_vnode, xfs_ino(xfs), event_size, xfs,
				  is_cloning(xfs->i_diflags2, xfs->i_delayed_blks))
		   : 0;
}

static __always_inline int observe_if_changed(struct xfs_inode *xfs)
{
	return xfs && !size_is_known(&xfs->i_vnode, xfs_ino(xfs), event_size, xfs) ? observe(xfs)
										   : 0;
}

#define SIZE_HOOK(name, tracepoint)                                                                \
	SEC("tp_btf/" #tracepoint)                                                                 \
	int nt_size_##name(__u64 *args)                                                            \
	{                                                                                          \
		return observe((void *)args[0]);                                                   \
	}

SIZE_HOOK(insert, xfs_iext_insert)
SIZE_HOOK(update, xfs_bmap_post_update)
SIZE_HOOK(cut, xfs_itruncate_extents_end)
SIZE_HOOK(eof, xfs_inode_clear_eofblocks_tag)
SIZE_HOOK(cow, xfs_inode_clear_cowblocks_tag)

SEC("tp_btf/xfs_inode_unpin")
int nt_size_logged(__u64 *args)
{
	return observe_if_changed((void *)args[0]);
}

SEC("tp_btf/writeback_single_inode")
int nt_size_written(__u64 *args)
{
	struct inode *inode = (void *)args[0];

	return inode ? size_observe(XFS, inode, inode->i_ino, written_size, inode,
				    may_be_cloned(inode))
		     : 0;
}

SEC("tp_btf/xfs_iunlock")
int nt_exact_unlock(__u64 *args)
{
	return args[1] & XFS_ILOCK_EXCL ? observe_if_changed((void *)args[0]) : 0;
}

__noinline int take_file(__u32 fs, __u64 inode, __u32 taker, __s64 recent_s)
{
	return take(fs, (void *)inode, taker, recent_s, XFS);
}

SEC("raw_tp")
int nt_take(__u64 *args)
{
	return take_by_descriptors(args, XFS);
}

SEC("raw_tp")
int nt_adopt(__u64 *args)
{
	return adopt_by_descriptor(args, XFS);
}
