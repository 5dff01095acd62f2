#include "host/fs_inodes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <xfs/xfs.h>

#include "base/cleanup.h"
#include "base/util.h"

/* Both stay 0 if XFS does not say. The limit is what it would report if blocks were plentiful. */
static void xfs_geometry_read(int dir_fd, struct fs_usage *usage)
{
	AUTO(close_fd) int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct xfs_fsop_geom_v1 geometry = {};

	if (fd < 0 || ioctl(fd, XFS_IOC_FSGEOMETRY_V1, &geometry) < 0 || !geometry.inodesize)
		return;
	usage->inode_bytes = geometry.inodesize;
	usage->xfs_inode_limit = geometry.datablocks * (geometry.imaxpct ?: 100) / 100 *
				 (geometry.blocksize / geometry.inodesize);
}

int fs_usage_read(int fd, struct fs_usage *usage)
{
	uint64_t block, unused;
	struct statfs fs;

	if (fstatfs(fd, &fs) < 0)
		return -errno;
	block = (uint64_t)fs.f_bsize;
	unused = MIN(fs.f_bfree, fs.f_blocks);
	usage->magic = (uint32_t)fs.f_type;
	usage->of[FS_INODES] = (struct fs_room){ fs.f_files, .free = MIN(fs.f_ffree, fs.f_files) };
	usage->of[FS_BYTES] =
		(struct fs_room){ fs.f_blocks * block, MIN(fs.f_bavail, unused) * block,
				  excess(unused, fs.f_bavail) * block };
	if (usage->magic != XFS_SUPER_MAGIC)
		return 0;

	if (usage->xfs_blocks != fs.f_blocks || !usage->xfs_inode_limit) {
		usage->xfs_blocks = fs.f_blocks;
		xfs_geometry_read(fd, usage);
	}
	/* The margin is for the log and for reserved blocks, which the limit does not leave out. */
	usage->blocks_full = fs.f_files < usage->xfs_inode_limit / 100 * 90;
	return 0;
}

/* Without the first flag, files that have data to write back are passed over. */
int fs_free_spare_blocks(int fd, uint64_t least_file_bytes)
{
	struct xfs_fs_eofblocks request = { .eof_version = XFS_EOFBLOCKS_VERSION,
					    .eof_flags =
						    XFS_EOF_FLAGS_SYNC | XFS_EOF_FLAGS_MINFILESIZE,
					    .eof_min_file_size = least_file_bytes };

	return ioctl(fd, XFS_IOC_FREE_EOFBLOCKS, &request) < 0 ? -errno : 0;
}

static int xfs_inode_exists(int fd, uint64_t ino)
{
	__u64 last = ino - 1, bit;
	struct xfs_inogrp group = {};
	__s32 count = 0;
	struct xfs_fsop_bulkreq request = {
		.lastip = &last, .icount = 1, .ubuffer = &group, .ocount = &count
	};

	/* Gives the group that holds the inode, or else the next one. */
	if (ioctl(fd, XFS_IOC_FSINUMBERS, &request) < 0)
		return -errno;
	bit = ino - group.xi_startino;
	return count == 1 && ino >= group.xi_startino && bit < NBBY * sizeof(group.xi_allocmask) &&
	       (group.xi_allocmask >> bit & 1);
}

/* An ext4 file handle is the inode number and a generation, where 0 matches any. */
static int ext4_inode_exists(int mount_fd, uint64_t ino)
{
	union {
		struct file_handle handle;
		char space[sizeof(struct file_handle) + 2 * sizeof(uint32_t)];
	} by_number = { .space = {} };
	const uint32_t fields[2] = { (uint32_t)ino, 0 };
	AUTO(close_fd) int fd = -1;

	by_number.handle.handle_bytes = sizeof(fields);
	by_number.handle.handle_type = 1; /* FILEID_INO32_GEN, which no user header has */
	memcpy(by_number.space + sizeof(struct file_handle), fields, sizeof(fields));
	fd = open_by_handle_at(mount_fd, &by_number.handle, O_PATH | O_CLOEXEC);
	if (fd >= 0)
		return 1;
	return errno == ESTALE ? 0 : -errno;
}

int fs_inode_exists(int fd, uint32_t magic, uint64_t ino)
{
	return magic == XFS_SUPER_MAGIC ? xfs_inode_exists(fd, ino) : ext4_inode_exists(fd, ino);
}
