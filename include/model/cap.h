/* What the kernel is to refuse one holder. The policy writes these, and the ledger installs them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/snapshot.h"

/*
 * It binds only the holder's own tasks: a pod's containers, or those right in a cgroup. They get
 * EDQUOT for a new inode that would exceed it, and what is deleted makes room again.
 */
struct cap {
	uint64_t holder; /* its `key`. If there is none now, it binds the next that has this key */

	/* On a pod's reclaimable inodes, on all filesystems together. 0: none. */
	uint64_t limit;
	uint64_t doubt; /* so much of its count may be wrong, and is allowed on top */

	/* How much one part may gain from the snapshot on. Below zero, it must first free some. */
	bool bound[FS_ROLES][PARTS];
	int64_t room[FS_ROLES][PARTS];
};
