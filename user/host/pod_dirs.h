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

/* Calls `visit` for each pod's entry in `<kubelet dir>/pods` or in the log directory. */
int pod_dirs_list(int host_fd, const char *folder,
		  void (*visit)(const char *uid, const char *name, void *context), void *context);

/* Visits a pod's kubelet directory, and then its emptyDirs that are not mounts of their own. */
void pod_dirs_visit_kubelet(int host_fd, const char *pods_folder, const char *uid,
			    pod_dir_visit *visit, void *context);

void pod_dirs_visit_logs(int host_fd, const char *log_folder, const char *uid, const char *name,
			 pod_dir_visit *visit, void *context);
