#include "host/pod_dirs.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/cgroup_path.h"
#include "host/paths.h"

static void visit_empty_dirs(int pod_fd, const char *pod_path, const char *uid,
			     pod_dir_visit *visit, void *context)
{
	int list_fd = path_open_here(pod_fd, EMPTY_DIRS_PARENT "/" EMPTY_DIRS_NAME,
				     O_RDONLY | O_DIRECTORY);
	AUTO(close_dir) DIR *dir = list_fd < 0 ? NULL : fdopendir(list_fd);

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		AUTO(free_memory) char *path = NULL;
		AUTO(close_fd) int fd = -1;

		if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
			continue;
		fd = path_open_here(list_fd, entry->d_name, O_PATH | O_DIRECTORY);
		if (fd < 0)
			continue;
		path = xasprintf("%s/" EMPTY_DIRS_PARENT "/" EMPTY_DIRS_NAME "/%s", pod_path,
				 entry->d_name);
		visit(uid, LOCATION_EMPTYDIR, path, fd, context);
	}
}

void pod_dirs_visit(const struct pods_folder *folder, const char *uid, const char *name,
		    pod_dir_visit *visit, void *context)
{
	AUTO(free_memory) char *path = xasprintf("%s/%s", folder->path, name);
	AUTO(close_fd) int folder_fd = path_open_dir(folder->host_fd, folder->path);
	AUTO(close_fd)
	int fd = folder_fd < 0 ? -1 : path_open_here(folder_fd, name, O_PATH | O_DIRECTORY);

	if (fd >= 0 && visit(uid, folder->location, path, fd, context) &&
	    folder->location == LOCATION_OTHER)
		visit_empty_dirs(fd, path, uid, visit, context);
}

void pod_dirs_visit_entry(const struct pods_folder *folder, const char *name, pod_dir_visit *visit,
			  void *context)
{
	/* Log directories are <namespace>_<name>_<uid>. */
	const char *underscore = strrchr(name, '_'), *text = underscore ? underscore + 1 : name;
	char uid[POD_UID_SIZE];

	if (pod_uid_parse(text, strlen(text), uid))
		pod_dirs_visit(folder, uid, folder->location == LOCATION_LOGS ? name : uid, visit,
			       context);
}

void pod_dirs_visit_all(const struct pods_folder *folder, pod_dir_visit *visit, void *context)
{
	int fd = path_open_on_host(folder->host_fd, folder->path, O_RDONLY | O_DIRECTORY);
	AUTO(close_dir) DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	for (const struct dirent *entry; dir && (entry = readdir(dir));)
		pod_dirs_visit_entry(folder, entry->d_name, visit, context);
}
