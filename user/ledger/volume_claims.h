/* Makes a host directory a volume. Like a claim for a pod, that is done on the finder. */
#pragma once

#include "ledger/claims.h"

/*
 * Returns the path by which the volume at `path` is known, which is another if it was found through
 * a bind first. NULL if that is no directory on a counted filesystem, is a pod's or an image's, or
 * there is no room. The caller frees it.
 */
char *volume_claim(struct claims *claims, const char *path);

/* The own slot of the volume that has this inode for its root, or 0. `entry` may be NULL. */
uint32_t volume_rooted_at(const struct maps *maps, enum fs_role fs, uint64_t ino,
			  struct nt_volume *entry);
