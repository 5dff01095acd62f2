#include "policy/cgroup_list.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"

#define SEPARATORS ", \t\r\n"
#define MOUNT	   "/sys/fs/cgroup"

/* A backslash is no escape: systemd writes a dash in a unit's name as \x2d. */
#define MATCH_FLAGS (FNM_PATHNAME | FNM_LEADING_DIR | FNM_NOESCAPE)

bool cgroup_glob_covers(const char *glob, const char *path)
{
	if (*glob == '/')
		return !glob[1] || fnmatch(glob, path, MATCH_FLAGS) == 0;
	for (const char *slash = path; slash; slash = strchr(slash + 1, '/'))
		if (fnmatch(glob, slash + 1, MATCH_FLAGS) == 0)
			return true;
	return false;
}

bool cgroup_pattern_covers(const struct cgroup_pattern *pattern, const char *path)
{
	return cgroup_glob_covers(pattern->glob, path) ||
	       (pattern->unit && cgroup_glob_covers(pattern->unit, path));
}

bool cgroup_list_covers(const struct cgroup_list *list, const char *path)
{
	for (size_t i = 0; i < list->count; i++)
		if (cgroup_pattern_covers(&list->patterns[i], path))
			return true;
	return false;
}

/* Each of these would match nothing, and nobody would notice until the node was full. */
static const char *fault_of(const char *typed)
{
	static const struct {
		const char *glob, *fault;
	} faults[] = {
		{ "*[{}]*", "has braces, which are not expanded; list each cgroup" },
		{ "*[\"';]*", "has a quote or a semicolon; divide the list with commas alone" },
		{ "*[*][*]/?*", "has **; write a name with no slash to match it at any depth" },
		{ "[1-9]*:*:/*", "is of cgroup v1; take the line of /proc/PID/cgroup with 0::" },
		{ "*" MOUNT "/@(systemd|memory|cpu|pids|blkio|freezer|devices)?(/*)",
		  "is in a cgroup v1 tree; give the path in the v2 tree" },
		{ "?(*/).?(.)?(/*)", "has . or .. in it; give the path from the root cgroup" },
		{ "/@(etc|run|lib|usr/lib|usr/local/lib)/systemd/*",
		  "is a unit file; give the unit's name alone" },
		{ "[[]*.*]", "is in brackets; only a config file takes a list that way" },
		{ "*.@(timer|target|path)",
		  "is a kind of unit that has no cgroup; name the service that it starts" },
	};
	const char *bracket = strrchr(typed, '[');

	if (strlen(typed) >= PATH_MAX)
		return "is longer than any path; shorten it";
	if (strchr("!^", *typed))
		return "is an exclusion, and there are none; list the cgroups to contain";
	if (bracket && !strchr(bracket, ']'))
		return "has a [ that is not closed; close it, or write ? in its place";
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		if (fnmatch(faults[i].glob, typed, FNM_EXTMATCH) == 0)
			return faults[i].fault;
	return NULL;
}

/* People paste a cgroup from its mount, from /proc/PID/cgroup or from systemctl. */
static const char *without_prefix(const char *typed)
{
	static const char *const prefixes[] = { (MOUNT "/unified"), MOUNT,
						("/host" MOUNT "/unified"), ("/host" MOUNT),
						"0::" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		const char *rest = skip_prefix(typed, prefixes[i]);

		if (rest && (!*rest || *rest == '/'))
			return *rest ? rest : "/";
	}
	return typed;
}

static struct cgroup_pattern pattern_of(const char *typed)
{
	AUTO(free_memory) char *copy = xstrdup(without_prefix(typed));
	struct buffer path = { 0 };
	bool is_path = *copy == '/';
	char *glob;

	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		is_path |= path.length > 0;
		buffer_printf(&path, "/%s", name);
	}
	glob = xstrdup(path.length ? path.data + !is_path : "/");
	buffer_free(&path);
	return (struct cgroup_pattern){ xstrdup(typed), glob,
					is_path ? NULL : xasprintf("%s.service", glob) };
}

int cgroup_list_parse(const char *text, struct cgroup_list *out, struct error *error)
{
	AUTO(free_memory) char *copy = xstrdup(text ?: "");

	*out = (struct cgroup_list){ 0 };
	for (char *rest = copy, *typed; (typed = strsep(&rest, SEPARATORS));) {
		const char *fault = *typed ? fault_of(typed) : NULL;

		if (!*typed)
			continue;
		if (fault)
			return error_set(error, -EINVAL, "'%.100s' %s", typed, fault);
		if (out->count == CGROUP_LIST_MAX)
			return error_set(
				error, -E2BIG,
				"the list has more than %d entries; use a pattern or a slice",
				CGROUP_LIST_MAX);
		*APPEND(out->patterns, out->count) = pattern_of(typed);
	}
	return 0;
}

void cgroup_list_free(struct cgroup_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->patterns[i].typed);
		free(list->patterns[i].glob);
		free(list->patterns[i].unit);
	}
	free(list->patterns);
	*list = (struct cgroup_list){ 0 };
}

bool cgroup_is_slice(const char *path)
{
	return streq(strrchr(path, '.') ?: "", ".slice");
}
