/* What the runtime deletes with a container: its writable layer, and the VOLUMEs of its image. */
#pragma once

#include "host/mounts.h"

struct container {
	int cgroups_fd;
	const char *cgroup;
	const char *pod_uid;
};

/* What a container has at `point`. */
struct seen_mount {
	struct host_mount source;
	char *point;
	bool writable;
};

struct layer {
	struct arena arena; /* holds all of it, for the caller to free */

	/* On the host: the runtime's folder, or the upper and work directories; then VOLUMEs. */
	char **paths;
	size_t path_count;
	bool certain; /* false if found through a chroot, which may be into another's layer */
	dev_t dev;
	char *layers_dir; /* where other layers are; NULL if this one has a filesystem to itself */

	/* The container's other writable mounts, without those of its pod's own directory. */
	struct container_mount *writable;
	size_t writable_count;

	char *upper; /* the host path of the container's "/", as the runtime spelled it */
	char *name;  /* of the container, or NULL */
	struct seen_mount *mounts; /* all the others */
	size_t mount_count;
};

/*
 * `layers_dir` (or NULL) is where other layers are: Docker gives the kernel paths relative to it
 * when an image has many layers. Returns -ENOENT if no process in the cgroup has an overlay of its
 * own for a root. That is routine while the runtime is still setting the container up.
 * Returns -ESRCH if the cgroup has no process at all.
 */
int layer_find(int host_fd, const struct container *container, const char *layers_dir,
	       struct layer *out);
