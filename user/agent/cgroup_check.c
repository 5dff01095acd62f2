#include "agent/cgroup_check.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/cgroup_path.h"
#include "host/cgroup_residents.h"
#include "host/cgroups.h"
#include "kubelet/process.h"
#include "policy/vital.h"

/* The kubelet is asked once for each of its starts. */
static void kubelet_find(struct cgroup_checker *checker)
{
	uint64_t stamp = kubelet_process_stamp(checker->host_root, checker->kubelet_dir);

	if (stamp && (stamp != checker->kubelet_stamp || !checker->kubelet))
		checker->kubelet = kubelet_process_id(checker->host_root, checker->kubelet_dir);
	checker->kubelet_stamp = stamp;
}

static void check_one(const struct cgroup_checker *checker, struct cgroup_check *check)
{
	AUTO(residents_free) struct residents residents = { 0 };
	int r = 0;

	check->vital_as = vital_by_path(check->path);
	if (!check->vital_as) {
		r = residents_read(checker->cgroups_fd, check->path, &residents);
		check->vital_as = vital_by_residents(&residents, checker->kubelet);
	}
	check->standing = check->vital_as ? STANDING_VITAL
			  : r < 0	  ? STANDING_UNCHECKED
					  : STANDING_LISTED;
}

void cgroup_checks_run(struct cgroup_checker *checker, struct cgroup_checks *checks)
{
	kubelet_find(checker);
	for (size_t i = 0; i < checks->count; i++)
		check_one(checker, &checks->items[i]);
}

struct listed_search {
	const struct cgroup_list *list;
	struct cgroup_checks found;
};

static bool add_if_listed(const struct cgroup_node *node, void *context)
{
	struct listed_search *search = context;
	struct cgroup_place place;

	if (cgroup_list_covers(search->list, node->path) && !cgroup_path_parse(node->path, &place))
		APPEND(search->found.items, search->found.count)->path = xstrdup(node->path);
	return true;
}

struct cgroup_checks cgroup_checks_of_list(struct cgroup_checker *checker,
					   const struct cgroup_list *list)
{
	struct listed_search search = { .list = list };

	cgroups_scan(checker->cgroups_fd, "/", add_if_listed, &search);
	cgroup_checks_run(checker, &search.found);
	return search.found;
}

void cgroup_checks_free(struct cgroup_checks *checks)
{
	for (size_t i = 0; i < checks->count; i++)
		free(checks->items[i].path);
	free(checks->items);
	*checks = (struct cgroup_checks){ 0 };
}

char *cgroup_pattern_problem(const struct cgroup_pattern *pattern,
			     const struct cgroup_checks *checks)
{
	const struct cgroup_check *vital = NULL;

	for (size_t i = 0; i < checks->count; i++) {
		const struct cgroup_check *check = &checks->items[i];

		if (!cgroup_pattern_covers(pattern, check->path))
			continue;
		if (check->standing != STANDING_VITAL)
			return NULL;
		vital = vital ?: check;
	}
	if (vital)
		return xasprintf(
			"'%s' in --contain-cgroups has no effect: %s is never contained, as it is %s; take it off the list",
			pattern->typed, vital->path, vital->vital_as);
	return xasprintf(
		"'%s' in --contain-cgroups matches no cgroup outside pods now; unless it starts later, compare it with systemd-cgls",
		pattern->typed);
}
