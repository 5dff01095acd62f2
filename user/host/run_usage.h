/* The room in the host's /run. The runtime keeps its state there, so no pod starts once it is full.
 */
#pragma once

#include "model/room.h"
#include "model/snapshot.h"

/* Never waits for a disk. Returns 0 or -errno: -ENODEV if nothing is mounted on /run. */
int run_usage_read(const char *host_root, struct room out[FS_RESOURCES]);
