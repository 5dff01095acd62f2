#include "ledger/search_job.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/layer.h"
#include "host/paths.h"
#include "host/pod_dirs.h"

#define TIMESTAMP_GRAIN_MS 25 /* a jiffy is 10 ms at most */

static void keep_writable(const struct search_job *search, struct layer *layer,
			  struct sought_container *sought)
{
	enum fs_role role;

	for (size_t i = 0; i < layer->writable_count; i++)
		if (!claims_role_of(search->claims, layer->writable[i].source.dev, &role))
			host_mount_release(&layer->writable[i].source);
	mounts_drop_inherited(search->claims->host_fd, layer->writable, layer->writable_count);
	for (size_t i = 0; i < layer->writable_count; i++) {
		struct host_mount *source = &layer->writable[i].source;

		if (source->root)
			*APPEND(sought->writable, sought->writable_count) =
				(struct host_mount){ source->dev, TAKE(source->root) };
	}
}

static int find_layer(struct search_job *search, const struct sought_pod *pod,
		      struct sought_container *sought)
{
	const struct container container = { search->cgroups_fd, sought->cgroup, pod->uid };
	AUTO(layer_release) struct layer layer = {};
	int r = layer_find(search->claims->host_fd, &container, search->layers_dir, &layer);
	enum fs_role role;

	for (size_t i = 0; i < layer.path_count; i++)
		claims_make_by_path(search->claims,
				    &(struct claim){ pod->uid, LOCATION_LAYER, layer.paths[i],
						     .recent = pod->starting,
						     .certain = layer.certain });
	keep_writable(search, &layer, sought);
	if (layer.layers_dir &&
	    (!search->found_layers_dir || !claims_role_of(search->claims, layer.dev, &role))) {
		free(search->found_layers_dir);
		search->found_layers_dir = TAKE(layer.layers_dir);
	}
	return r;
}

/* A volume at, say, /var/lib holds other pods' directories, and must not be claimed. */
static bool holds_other_owners(struct search_job *search, const struct host_mount *volume)
{
	const char *folders[] = { search->pods_folder, search->logs_folder, search->layers_dir };

	for (size_t i = 0; i < ARRAY_SIZE(folders) && folders[i]; i++) {
		if (!search->folders[i].root)
			mounts_locate(search->claims->host_fd, folders[i], &search->folders[i]);
		if (host_mount_holds(volume, &search->folders[i]))
			return true;
	}
	return false;
}

/* The mount table comes first: a volume may be on a server that does not answer. */
static void find_volume(struct search_job *search, const struct sought_pod *pod,
			struct sought_volume *volume)
{
	int host_fd = search->claims->host_fd;
	AUTO(free_memory) char *ending = xasprintf("/pods/%s/%s", pod->uid, volume->place);
	AUTO(host_mount_release) struct host_mount mount = {};
	bool is_path = *volume->place == '/';
	enum fs_role role;

	if (!(is_path ? mounts_find_holding(host_fd, volume->place, &mount)
		      : mounts_find_ending(host_fd, ending, &mount)) ||
	    !claims_role_of(search->claims, mount.dev, &role))
		return;
	volume->path =
		is_path ? xstrdup(volume->place) : mounts_host_path(host_fd, mount.dev, mount.root);
	if (!volume->path || !mounts_locate(host_fd, volume->path, &volume->location))
		return;
	if (holds_other_owners(search, &volume->location))
		host_mount_release(&volume->location);
	else if (volume->is_own)
		claims_make_by_path(search->claims,
				    &(struct claim){ pod->uid, LOCATION_EMPTYDIR, volume->path,
						     .recent = pod->starting });
}

static bool claim_sought(const char *uid, enum location location, const char *path, int fd,
			 void *context)
{
	struct search_job *search = context;
	bool starting = search->sought[search->searched].starting;

	claims_make(search->claims, &(struct claim){ uid, location, path, .recent = starting }, fd);
	return true;
}

static void search_pod(struct search_job *search, struct sought_pod *pod)
{
	for (size_t i = 0; i < pod->container_count; i++)
		pod->containers[i].result = find_layer(search, pod, &pod->containers[i]);
	/* The kubelet makes a pod's volumes before it starts any of its containers. */
	pod_dirs_visit_kubelet(search->claims->host_fd, search->pods_folder, pod->uid, claim_sought,
			       search);
	for (size_t i = 0; i < pod->volume_count; i++)
		find_volume(search, pod, &pod->volumes[i]);
}

static bool is_starting(const struct search_job *search, const char *uid)
{
	for (size_t i = 0; i < search->sought_count; i++)
		if (search->sought[i].starting && streq(search->sought[i].uid, uid))
			return true;
	return false;
}

static bool claim_listed(const char *uid, enum location location, const char *path, int fd,
			 void *context)
{
	struct search_job *search = context;
	struct claim claim = { uid, location, path,
			       .recent = !search->all || is_starting(search, uid) };

	return claims_make(search->claims, &claim, fd) || search->all;
}

static void note_pod_dir(const char *uid, const char *name, void *context)
{
	struct search_job *search = context;

	(void)name;
	pod_dirs_visit_kubelet(search->claims->host_fd, search->pods_folder, uid, claim_listed,
			       search);
}

/* Also for a pod that has one: no new cgroup tells us when a log directory is made anew. */
static void note_log_dir(const char *uid, const char *name, void *context)
{
	struct search_job *search = context;

	pod_dirs_visit_logs(search->claims->host_fd, search->logs_folder, uid, name, claim_listed,
			    search);
}

/* Timestamps are coarse, so a folder is read until a further change would be sure to show. */
static bool needs_listing(const struct search_job *search, const char *folder,
			  struct listed_folder *last)
{
	AUTO(close_fd)
	int fd = path_open_on_host(search->claims->host_fd, folder, O_PATH | O_DIRECTORY);
	uint64_t now_ms = clock_now_ms();
	struct stat st;

	last->exists = fd >= 0 && fstat(fd, &st) == 0;
	if (!last->exists)
		return false;
	if (st.st_ctim.tv_sec != last->ctime.tv_sec || st.st_ctim.tv_nsec != last->ctime.tv_nsec)
		*last = (struct listed_folder){ true, st.st_ctim, clock_now_ms() };
	else if (!last->changed_ms)
		return search->all;
	else if (now_ms >= last->changed_ms + TIMESTAMP_GRAIN_MS)
		last->changed_ms = 0;
	return true;
}

static bool search_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct search_job *search = (struct search_job *)job;
	int host_fd = search->claims->host_fd;

	for (; search->searched < search->sought_count; search->searched++) {
		if (clock_now_ms() >= deadline_ms)
			return false;
		search_pod(search, &search->sought[search->searched]);
	}
	if (needs_listing(search, search->pods_folder, &search->pods))
		pod_dirs_list(host_fd, search->pods_folder, note_pod_dir, search);
	if (needs_listing(search, search->logs_folder, &search->logs))
		pod_dirs_list(host_fd, search->logs_folder, note_log_dir, search);
	return true;
}

static void search_free(struct worker_job *job)
{
	struct search_job *search = (struct search_job *)job;

	for (size_t i = 0; i < search->sought_count; i++) {
		struct sought_pod *pod = &search->sought[i];

		for (size_t j = 0; j < pod->container_count; j++) {
			free(pod->containers[j].cgroup);
			host_mounts_free(pod->containers[j].writable,
					 pod->containers[j].writable_count);
		}
		free(pod->containers);
		for (size_t j = 0; j < pod->volume_count; j++) {
			free(pod->volumes[j].place);
			free(pod->volumes[j].path);
			host_mount_release(&pod->volumes[j].location);
		}
		free(pod->volumes);
	}
	free(search->sought);
	for (size_t i = 0; i < ARRAY_SIZE(search->folders); i++)
		host_mount_release(&search->folders[i]);
	free(search->pods_folder);
	free(search->logs_folder);
	free(search->layers_dir);
	free(search->found_layers_dir);
	free(search);
}

struct search_job *search_job_new(void)
{
	struct search_job *search = xcalloc(1, sizeof(*search));

	search->job = (struct worker_job){ .step = search_step, .free = search_free };
	return search;
}
