/* What the paths of a container's mounts say, under containerd, CRI-O and Docker. No I/O. */
#pragma once

#include "host/cgroup_path.h"

/* The runtime's folder around an overlay's two directories, or NULL. The caller frees it. */
char *layer_paths_folder(const char *upper, const char *work);

/* Whether `path` looks like a VOLUME of the container `id`, or for NULL of any container. */
bool layer_paths_is_volume(const char *path, const char *id);

/*
 * Whether it really is one. Docker's do not carry the id, so they must lie beside its layers: a
 * node that is itself a container may have all of /var in such a volume.
 */
bool layer_paths_is_own_volume(const char *host_path, const char *id, const char *layers_dir);

/* Whether it is a file that the kubelet mounts into each container of a pod, and of which pod. */
bool layer_paths_pod_of(const char *root, char uid[POD_UID_SIZE]);

/* The upper directory in such a folder, by the runtime's habit; or NULL. The caller frees it. */
char *layer_paths_upper(const char *folder);

/* The container's name, if `root` is its termination log; or NULL. The caller frees it. */
char *layer_paths_container_name(const char *root, const char *pod_uid);
