#include "host/container_paths.h"

#include "base/alloc.h"
#include "host/paths.h"

/* For each pod. Ephemeral containers have no limit, so the oldest have to go. */
#define MOST_PATHS 512
#define RUNS_KEPT  2

void container_paths_add(struct container_paths *paths, const struct container_path *path)
{
	struct arena *arena = &paths->arena;

	*ARENA_APPEND(arena, paths->items, paths->count) = (struct container_path){
		arena_strdup(arena, path->host_path), arena_strdup(arena, path->container),
		arena_strdup(arena, path->path), path->cgroup_id, path->writable
	};
}

static bool has_cgroup(const struct container_paths *paths, uint64_t cgroup_id)
{
	for (size_t i = 0; i < paths->count; i++)
		if (paths->items[i].cgroup_id == cgroup_id)
			return true;
	return false;
}

/* The paths of one run lie together. */
static unsigned later_runs(const struct container_paths *paths, size_t index)
{
	const struct container_path *run = &paths->items[index];
	unsigned runs = 0;

	for (const struct container_path *at = run + 1; at < paths->items + paths->count; at++) {
		if (at->cgroup_id != run->cgroup_id &&
		    streq(at->container ?: "", run->container ?: "")) {
			run = at;
			runs++;
		}
	}
	return runs;
}

void container_paths_merge(struct container_paths *paths, const struct container_paths *newer)
{
	struct container_paths all = {};

	for (size_t i = 0; i < paths->count; i++)
		if (!has_cgroup(newer, paths->items[i].cgroup_id))
			container_paths_add(&all, &paths->items[i]);
	for (size_t i = 0; i < newer->count; i++)
		container_paths_add(&all, &newer->items[i]);
	container_paths_free(paths);
	for (size_t i = excess(all.count, MOST_PATHS); i < all.count; i++)
		if (later_runs(&all, i) < RUNS_KEPT)
			container_paths_add(paths, &all.items[i]);
	container_paths_free(&all);
}

void container_paths_free(struct container_paths *paths)
{
	arena_free(&paths->arena);
	*paths = (struct container_paths){};
}

static int compare_fit(const struct container_path *a, const struct container_path *b,
		       uint64_t writer_id)
{
	bool a_writes = writer_id && a->cgroup_id == writer_id;
	bool b_writes = writer_id && b->cgroup_id == writer_id;

	return ORDER(a_writes, b_writes)
		       ?: ORDER(strlen(a->host_path), strlen(b->host_path))
		       ?: ORDER(a->writable, b->writable);
}

const struct container_path *container_paths_find(const struct container_paths *paths,
						  const char *host_path, uint64_t writer_id)
{
	const struct container_path *best = NULL;

	for (size_t i = 0; i < paths->count; i++) {
		const struct container_path *mount = &paths->items[i];

		if (path_below(mount->host_path, host_path) &&
		    (!best || compare_fit(mount, best, writer_id) >= 0))
			best = mount;
	}
	return best;
}

char *container_path_inside(const struct container_path *mount, const char *host_path)
{
	const char *rest = path_below(mount->host_path, host_path);

	if (!*rest)
		return xstrdup(mount->path);
	return xasprintf("%s%s", streq(mount->path, "/") ? "" : mount->path, rest);
}
