/* One look for pods' directories. It claims what it finds. */
#pragma once

#include <time.h>

#include "host/cgroup_path.h"
#include "host/container_paths.h"
#include "host/folder_watch.h"
#include "host/mounts.h"
#include "host/pod_dirs.h"
#include "ledger/claims.h"

struct listed_folder {
	bool exists;
	struct timespec ctime;
	uint64_t changed_ms; /* when we first saw that; 0 once it is known to be read whole */
};

/* One of a container's mounts that is on a counted filesystem, and is not its pod's own. */
struct writable_mount {
	struct host_mount source;
	char *point;
	char *volume_id; /* of the holder that it is, or NULL */
};

struct sought_container {
	char *cgroup;
	int result; /* of layer_find() */
	struct writable_mount *writable;
	size_t writable_count;
};

struct sought_volume {
	char *place;		    /* as for ledger_add_volume() */
	bool is_own;		    /* else it is only located, not claimed */
	char *path;		    /* where it was found on a counted filesystem, or NULL */
	struct host_mount location; /* of that path, if it exists and can be a pod's */
};

struct sought_pod {
	char uid[POD_UID_SIZE];
	bool starting;	  /* what it has is its recent growth */
	bool only_layers; /* its kubelet directory has been searched since it had a container */
	struct sought_container *containers;
	size_t container_count;
	struct sought_volume *volumes;
	size_t volume_count;
	struct container_paths paths; /* of the containers that were found */
};

/* The submitter fills it in, and reads it again once it is done. Its arena holds the rest. */
struct search_job {
	struct worker_job job;
	struct claims *claims;
	int cgroups_fd;
	struct pods_folder pods_folder, logs_folder;
	char *layers_dir; /* where layers are known to be, or NULL */
	bool all;	  /* list the folders even if they have not changed */
	bool moved;	  /* they are others than before, so nothing in them is known to be new */
	struct listed_folder pods, logs;
	struct folder_watch *pods_watch, *logs_watch; /* they last, and only searches use them */
	struct sought_pod *sought;
	size_t sought_count, searched;
	struct host_mount folders[3];	      /* where those three are, once a volume has asked */
	struct fs_mounts fs_mounts[FS_ROLES]; /* read for a container, or for `all` */

	char *found_layers_dir; /* or NULL. One that is not counted yet is preferred */
	bool lacked_room;	/* in the maps, for a directory in the two folders */
};

struct search_job *search_job_new(void);
