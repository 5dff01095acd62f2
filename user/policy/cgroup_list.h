/* The value of --contain-cgroups: which cgroups outside pods it names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define CGROUP_LIST_MAX 256

struct cgroup_pattern {
	char *typed;
	char *glob; /* a path from the root, or with no slash a name at any depth */
	char *unit; /* the name with ".service", which systemctl also lets one leave out; or NULL */
};

struct cgroup_list {
	struct cgroup_pattern *patterns;
	size_t count;
};

/* Commas or white space divide `text`, which may be NULL. Free `out` whatever the result. */
int cgroup_list_parse(const char *text, struct cgroup_list *out, struct error *error);
void cgroup_list_free(struct cgroup_list *list);

/* A pattern covers the cgroups that it matches, and all below them. */
bool cgroup_glob_covers(const char *glob, const char *path);
bool cgroup_pattern_covers(const struct cgroup_pattern *pattern, const char *path);
bool cgroup_list_covers(const struct cgroup_list *list, const char *path);

bool cgroup_is_slice(const char *path);
