/*
 * The cgroup v2 freezer. A freeze outlives its writer and has no deadline, so each cgroup is marked
 * first, with an extended attribute: a later agent then thaws only what an agent froze.
 */
#pragma once

#include "base/error.h"

/* Paths are as in host/cgroups.h. One that is frozen already, but not by us, is left alone. */
int cgroup_freeze(int root_fd, const char *path);

/* Returns 1 if we had frozen it, 0 if not or if it is gone, or -errno. */
int cgroup_thaw(int root_fd, const char *path);

/* Thaws all that any agent has frozen in the host's tree. Returns how many cgroups, or -errno. */
int cgroups_thaw_all(const char *host_root, const char *cgroup_root, struct error *error);
