/* The directories that the kubelet keeps for pods. */
#pragma once

#include <stdbool.h>

#include "model/snapshot.h"

/* Below a pod's kubelet directory. */
#define EMPTY_DIRS_PARENT "volumes"
#define EMPTY_DIRS_NAME	  "kubernetes.io~empty-dir"

/*
 * `fd` is an O_PATH descriptor of the directory at the host path `path`, valid during the call.
 * Returns whether to go on to the directories inside it.
 */
typedef bool pod_dir_visit(const char *uid, enum location location, const char *path, int fd,
			   void *context);

/* `<kubelet dir>/pods`, whose entries are LOCATION_OTHER, or the log directory. */
struct pods_folder {
	int host_fd;
	const char *path;
	enum location location;
};

/* Visits a pod's entry, and then a kubelet directory's emptyDirs that are not mounts. */
void pod_dirs_visit(const struct pods_folder *folder, const char *uid, const char *name,
		    pod_dir_visit *visit, void *context);

/* The same for the entry with this name, if it is a pod's; and for every such entry. */
void pod_dirs_visit_entry(const struct pods_folder *folder, const char *name, pod_dir_visit *visit,
			  void *context);
void pod_dirs_visit_all(const struct pods_folder *folder, pod_dir_visit *visit, void *context);
