#include "host/layer_paths.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/paths.h"

/* containerd has snapshots/N/{fs,work}; CRI-O and Docker have overlay/ID/{diff,work,...}. */
char *layer_paths_folder(const char *upper, const char *work)
{
	AUTO(free_memory) char *folder = path_parent(upper);
	const char *upper_name = skip_prefix(upper, folder), *work_name = skip_prefix(work, folder);

	if (upper_name && work_name && streq(work_name, "/work") &&
	    (streq(upper_name, "/fs") || streq(upper_name, "/diff")))
		return TAKE(folder);
	return NULL;
}

/* Whether the last parts of `path` match, where * stands for one part. */
static bool ends_like(const char *path, const char *pattern)
{
	for (const char *at = strchr(path, '/'); at; at = strchr(at + 1, '/'))
		if (fnmatch(pattern, at, FNM_PATHNAME) == 0)
			return true;
	return false;
}

bool layer_paths_is_volume(const char *path, const char *id)
{
	char any[CONTAINER_ID_LENGTH + 1] = "";
	AUTO(free_memory) char *containerd = NULL;
	AUTO(free_memory) char *cri_o = NULL;
	AUTO(free_memory) char *docker = NULL;

	memset(any, '?', CONTAINER_ID_LENGTH);
	containerd = xasprintf("/%.*s/volumes/*", CONTAINER_ID_LENGTH, id ?: any);
	cri_o = xasprintf("/%.*s/userdata/mounts/*", CONTAINER_ID_LENGTH, id ?: any);
	docker = xasprintf("/volumes/%s/_data", any);
	return ends_like(path, containerd) || ends_like(path, cri_o) || ends_like(path, docker);
}

bool layer_paths_is_own_volume(const char *host_path, const char *id, const char *layers_dir)
{
	AUTO(free_memory) char *runtime_dir = layers_dir ? path_parent(layers_dir) : NULL;
	const char *rest = runtime_dir ? path_below(runtime_dir, host_path) : NULL;

	return layer_paths_is_volume(host_path, id) &&
	       (memmem(host_path, strlen(host_path), id, CONTAINER_ID_LENGTH) ||
		(rest && fnmatch("/volumes/*/_data", rest, FNM_PATHNAME) == 0));
}

bool layer_paths_pod_of(const char *root, char uid[POD_UID_SIZE])
{
	/* The second is the termination log. */
	if (!ends_like(root, "/pods/*/etc-hosts") && !ends_like(root, "/pods/*/containers/*/*"))
		return false;
	for (const char *at = root; (at = strstr(at, "/pods/")); at++) {
		const char *name = at + strlen("/pods/");

		if (pod_uid_parse(name, strcspn(name, "/"), uid))
			return true;
	}
	return false;
}

char *layer_paths_upper(const char *folder)
{
	if (ends_like(folder, "/snapshots/*"))
		return xasprintf("%s/fs", folder);
	return ends_like(folder, "/overlay/*") || ends_like(folder, "/overlay2/*")
		       ? xasprintf("%s/diff", folder)
		       : NULL;
}

/* The kubelet mounts one into every container, from <uid>/containers/<name>/<random>. */
char *layer_paths_container_name(const char *root, const char *pod_uid)
{
	const char *at = strstr(root, pod_uid);
	const char *name = at ? skip_prefix(at + strlen(pod_uid), "/containers/") : NULL;

	return name && fnmatch("?*/?*", name, FNM_PATHNAME) == 0
		       ? xstrndup(name, strcspn(name, "/"))
		       : NULL;
}
