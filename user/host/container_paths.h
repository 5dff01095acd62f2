/* What a pod's containers call the host's directories. No I/O. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

/* A container's layer, or one of its mounts: a VOLUME, an emptyDir, a hostPath, a subPath. */
struct container_path {
	const char *host_path;
	const char *container; /* its name; NULL if the host does not show one */
	const char *path;      /* in the container: "/" for its layer */
	uint64_t cgroup_id;    /* of the container; 0 if it is not known */
	bool writable;
};

/* Those of one pod, oldest first. Start from { 0 }. */
struct container_paths {
	struct arena arena;
	struct container_path *items;
	size_t count;
};

/* Copies the strings. */
void container_paths_add(struct container_paths *paths, const struct container_path *path);

/*
 * Adds all of `newer`. They replace what `paths` had of the same cgroups. Of a container that is
 * restarted, only the last run but one is kept as well, as the kubelet keeps no more.
 */
void container_paths_merge(struct container_paths *paths, const struct container_paths *newer);

void container_paths_free(struct container_paths *paths);

/*
 * The mount through which a container sees `host_path`, or NULL. It prefers the container in the
 * cgroup `writer_id` (or 0), then the nearest mount, a writable one, and the latest.
 */
const struct container_path *container_paths_find(const struct container_paths *paths,
						  const char *host_path, uint64_t writer_id);

/* `host_path`, which is in `mount`, as the container sees it. The caller frees it. */
char *container_path_inside(const struct container_path *mount, const char *host_path);
