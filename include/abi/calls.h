/* What the agent passes to the programs that it loads and calls. Nothing here is pinned. */
#pragma once

#include <linux/types.h>

/* Which of the attached copies of a filesystem's programs this is: see bpf/backup.h. */
struct nt_copy {
	__u32 index;
	__u32 count;
};

enum probe_user {
	PROBE_LOOP,
	PROBE_WORKER,
	PROBE_USERS,
};

/* What nt_identify found out about a descriptor, and about its caller. */
struct nt_probe {
	__u64 identity;
	__u64 caller_cgroup_id;
	__u32 dev;
	_Bool lazytime;
	char type[19];
};

/* What nt_inspect found out about an unlinked file. The owners are slots, or 0. */
struct nt_unlinked {
	__u64 ino;
	__u64 kib; /* that count for `size_owner`, without spare ones */
	__u32 fs;
	__u32 inode_owner, size_owner;
	__u32 directory_owner; /* of the directory that it was in */
};

#define NT_NAME_SIZE 256

/* The folder that nt_lower_of has found. */
struct nt_folder {
	char name[NT_NAME_SIZE];
};

/* What nt_locate has read of a path. */
struct nt_names {
	__u64 next;    /* the dentry to go on from, or 0 */
	__u64 dir_ino; /* of the directory that the file is in */
	__u32 used;
	_Bool complete;		     /* it has reached the root of the filesystem */
	char text[2 * NT_NAME_SIZE]; /* from the file upwards, each with its NUL */
};

/* The most files that one call of nt_take takes in. It cannot be preempted meanwhile. */
#define NT_TAKE_FILES 32

/* Results of the calls that give an inode an owner, beside the previous owner's slot. */
#define NT_NOT_COUNTED (-1) /* another filesystem, or nothing to do */
#define NT_LOST	       (-2) /* counted in nt_control.lost */
#define NT_NO_ROOM     (-3) /* likewise, as inodes_full */
