/* Reads what runs in a cgroup. Its time grows with the processes, so it is not for the loop. */
#pragma once

#include "model/residents.h"

/* A cgroup that does not exist has none. Returns 0 or -errno. Free `out` whatever the result. */
int residents_read(int cgroups_fd, const char *path, struct residents *out);
void residents_free(struct residents *residents);
