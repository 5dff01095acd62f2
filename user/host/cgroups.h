/* The cgroup v2 tree. Paths are below the mount, and start with a slash. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Returns a descriptor of the mount, or -errno. `given` is --cgroup-root, or NULL to search. */
int cgroups_open(const char *host_root, const char *given, struct error *error);

struct cgroup_node {
	uint64_t id;
	uint64_t parent_id; /* 0 where the scan starts */
	const char *path;
	bool delegated; /* its owner is not that of `top`, and may have chosen any name */
};

/* Visits `top` and all below it, parents first, until `visit` returns false. */
int cgroups_scan(int root_fd, const char *top,
		 bool (*visit)(const struct cgroup_node *node, void *context), void *context);

/*
 * Visits the child of `parent` with this name as a scan from "/" would, if it has this id. Else it
 * returns -ENOENT, or -ENAMETOOLONG where no scan reaches. A mkdir that is under way holds the
 * parent's lock, so both wait for a cgroup that the tracepoint has told of but is not yet visible.
 */
int cgroup_visit_child(int root_fd, const struct cgroup_node *parent, const char *name, uint64_t id,
		       bool (*visit)(const struct cgroup_node *node, void *context), void *context);

/* Like cgroups_scan(), for the processes in those cgroups. One outside this PID namespace is 0. */
int cgroups_each_process(int root_fd, const char *top, bool (*visit)(pid_t pid, void *context),
			 void *context);

/* Those of one cgroup alone. Returns false if `visit` did. */
bool cgroup_own_processes(int root_fd, const struct cgroup_node *node,
			  bool (*visit)(pid_t pid, void *context), void *context);
