/* Finds out whether listed cgroups are vital, from what runs in them. All of this may block. */
#pragma once

#include "model/snapshot.h"
#include "policy/cgroup_list.h"

/* It borrows the first three, and the rest starts zeroed. */
struct cgroup_checker {
	int cgroups_fd;
	const char *host_root;
	const char *kubelet_dir;

	pid_t kubelet;
	uint64_t kubelet_stamp;
};

struct cgroup_check {
	char *path;
	enum standing standing; /* STANDING_UNCHECKED if it could not be read */
	const char *vital_as;
};

struct cgroup_checks {
	struct cgroup_check *items;
	size_t count;
};

/* Fills in each one, by its `path`. */
void cgroup_checks_run(struct cgroup_checker *checker, struct cgroup_checks *checks);

/* Checks every cgroup outside pods that `list` covers now. */
struct cgroup_checks cgroup_checks_of_list(struct cgroup_checker *checker,
					   const struct cgroup_list *list);

void cgroup_checks_free(struct cgroup_checks *checks);

/* Why an entry of the list can have no effect now, with the remedy; or NULL. The caller frees it.
 */
char *cgroup_pattern_problem(const struct cgroup_pattern *pattern,
			     const struct cgroup_checks *checks);
