#include "ledger/search_job.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "host/layer.h"
#include "host/paths.h"
#include "host/pod_dirs.h"
#include "ledger/volume_claims.h"

#define CONTAINER_PATHS	   64 /* a hostPath of / brings every mount of the host along */
#define TIMESTAMP_GRAIN_MS 25 /* a jiffy is 10 ms at most */

static bool is_counted(const struct search_job *search, dev_t dev)
{
	return claims_role_of(search->claims, dev) != FS_ROLES;
}

/* Where the pods' directories (0), their logs (1) or the layers (2) are. It may be empty. */
static const struct host_mount *folder_location(struct search_job *search, size_t which)
{
	const char *paths[] = { search->pods_folder.path, search->logs_folder.path,
				search->found_layers_dir ?: search->layers_dir };

	if (!search->folders[which].root && paths[which])
		mounts_locate(search->claims->host_fd, paths[which], &search->job.arena,
			      &search->folders[which]);
	return &search->folders[which];
}

/* A volume at, say, /var/lib holds other pods' directories, and must not be claimed. */
static bool holds_other_owners(struct search_job *search, const struct host_mount *volume)
{
	for (size_t i = 0; i < ARRAY_SIZE(search->folders); i++)
		if (host_mount_holds(volume, folder_location(search, i)))
			return true;
	return false;
}

/* Returns the id of its holder, or NULL if it is no volume. */
static char *claim_mount(struct search_job *search, const struct host_mount *source)
{
	struct arena *arena = &search->job.arena;
	char *path;

	for (size_t i = 0; i < ARRAY_SIZE(search->folders); i++)
		if (host_mount_holds(folder_location(search, i), source))
			return NULL;
	if (holds_other_owners(search, source))
		return NULL;
	path = mounts_host_path(search->claims->host_fd, source->dev, source->root, arena);
	path = path ? arena_take(arena, volume_claim(search->claims, path)) : NULL;
	return path ? arena_printf(arena, VOLUME_ID_PREFIX "%s", path) : NULL;
}

static void keep_writable(struct search_job *search, struct layer *layer,
			  struct sought_container *sought)
{
	struct arena *arena = &search->job.arena;

	for (size_t i = 0; i < layer->writable_count; i++)
		if (!is_counted(search, layer->writable[i].source.dev))
			layer->writable[i].source.root = NULL;
	mounts_drop_inherited(search->claims->host_fd, layer->writable, layer->writable_count);
	for (size_t i = 0; i < layer->writable_count; i++) {
		const struct host_mount *source = &layer->writable[i].source;

		if (source->root)
			*ARENA_APPEND(arena, sought->writable, sought->writable_count) =
				(struct writable_mount){
					{ source->dev, arena_strdup(arena, source->root) },
					arena_strdup(arena, layer->writable[i].point),
					claim_mount(search, source),
				};
	}
}

static const struct fs_mounts *fs_mounts_get(struct search_job *search, enum fs_role fs)
{
	uint32_t dev = search->claims->maps->control->fs[fs].dev;

	if (dev && !search->fs_mounts[fs].count)
		search->fs_mounts[fs] =
			fs_mounts_read(search->claims->host_fd, makedev(dev >> 20, dev & 0xfffff),
				       &search->job.arena);
	return &search->fs_mounts[fs];
}

/* NULL unless it is on a counted filesystem. */
static char *host_path_of(struct search_job *search, const struct host_mount *source)
{
	enum fs_role fs = claims_role_of(search->claims, source->dev);

	return fs == FS_ROLES ? NULL : fs_mounts_host_path(fs_mounts_get(search, fs), source->root);
}

/* A directory may be known by a `spelled` path too, which leads through a symlink or a bind. */
static void keep_path(struct search_job *search, struct sought_pod *pod, struct container_path path,
		      const struct host_mount *source, const char *spelled)
{
	AUTO(free_memory) char *host_path = host_path_of(search, source);

	if (!host_path)
		return;
	path.host_path = host_path;
	container_paths_add(&pod->paths, &path);
	path.host_path = spelled;
	if (spelled && !streq(spelled, host_path))
		container_paths_add(&pod->paths, &path);
}

static void keep_paths(struct search_job *search, struct sought_pod *pod, struct layer *layer,
		       const char *cgroup)
{
	struct container_path path = { .container = layer->name, .path = "/", .writable = true };
	size_t most = pod->paths.count + CONTAINER_PATHS;
	struct host_mount upper;
	struct stat st;

	if (!layer->upper || fstatat(search->cgroups_fd, cgroup + 1, &st, 0) < 0)
		return;
	path.cgroup_id = st.st_ino;
	if (mounts_locate(search->claims->host_fd, layer->upper, &layer->arena, &upper))
		keep_path(search, pod, path, &upper, layer->upper);
	for (size_t i = 0; i < layer->mount_count && pod->paths.count < most; i++) {
		const struct seen_mount *mount = &layer->mounts[i];
		const char *own = strstr(mount->source.root, pod->uid);
		AUTO(free_memory)
		char *spelled = own && strstr(own, "/" EMPTY_DIRS_NAME "/")
					? path_on_host(search->pods_folder.path, own)
					: NULL;

		path.path = mount->point;
		path.writable = mount->writable;
		keep_path(search, pod, path, &mount->source, spelled);
	}
}

static int find_layer(struct search_job *search, struct sought_pod *pod,
		      struct sought_container *sought)
{
	const struct container container = { search->cgroups_fd, sought->cgroup, pod->uid };
	struct layer layer = {};
	int r = layer_find(search->claims->host_fd, &container, search->layers_dir, &layer);

	for (size_t i = 0; i < layer.path_count; i++)
		claims_make_by_path(search->claims,
				    &(struct claim){ pod->uid, LOCATION_LAYER, layer.paths[i],
						     .recent = pod->starting,
						     .certain = layer.certain });
	keep_paths(search, pod, &layer, sought->cgroup);
	if (layer.layers_dir && (!search->found_layers_dir || !is_counted(search, layer.dev)))
		search->found_layers_dir = arena_strdup(&search->job.arena, layer.layers_dir);
	keep_writable(search, &layer, sought);
	arena_free(&layer.arena);
	return r;
}

/* The mount table comes first: a volume may be on a server that does not answer. */
static void find_volume(struct search_job *search, const struct sought_pod *pod,
			struct sought_volume *volume)
{
	int host_fd = search->claims->host_fd;
	AUTO(free_memory) char *ending = xasprintf("/pods/%s/%s", pod->uid, volume->place);
	struct arena *arena = &search->job.arena;
	struct host_mount mount;
	bool is_path = *volume->place == '/';

	if (!(is_path ? mounts_find_holding(host_fd, volume->place, arena, &mount)
		      : mounts_find_ending(host_fd, ending, arena, &mount)) ||
	    !is_counted(search, mount.dev))
		return;
	volume->path =
		is_path ? volume->place : mounts_host_path(host_fd, mount.dev, mount.root, arena);
	if (!volume->path || !mounts_locate(host_fd, volume->path, arena, &volume->location))
		return;
	if (holds_other_owners(search, &volume->location))
		volume->location.root = NULL;
	else if (volume->is_own)
		claims_make_by_path(search->claims,
				    &(struct claim){ pod->uid, LOCATION_EMPTYDIR, volume->path,
						     .recent = pod->starting });
}

/* Returns whether it has become an owner. */
static bool claim_dir(struct search_job *search, const struct claim *claim, int fd)
{
	int r = claims_make(search->claims, claim, fd);

	search->lacked_room |= r == -ENOSPC;
	return r > 0;
}

static bool claim_sought(const char *uid, enum location location, const char *path, int fd,
			 void *context)
{
	struct search_job *search = context;
	bool recent = search->sought[search->searched].starting && !search->moved;

	claim_dir(search, &(struct claim){ uid, location, path, .recent = recent }, fd);
	return true;
}

static void search_pod(struct search_job *search, struct sought_pod *pod)
{
	bool has_started = false;

	for (size_t i = 0; i < pod->container_count; i++) {
		pod->containers[i].result = find_layer(search, pod, &pod->containers[i]);
		has_started |= pod->containers[i].result == 0;
	}
	/* The kubelet makes a pod's volumes before it starts any of its containers. */
	if (has_started || !pod->only_layers)
		pod_dirs_visit(&search->pods_folder, pod->uid, pod->uid, claim_sought, search);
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
			       .recent = !search->moved &&
					 (!search->all || is_starting(search, uid)) };

	return claim_dir(search, &claim, fd) || search->all;
}

/* Timestamps are coarse, so a folder is read until a further change would be sure to show. */
static bool may_have_changed(struct listed_folder *last, const struct stat *st, uint64_t now_ms)
{
	if (st->st_ctim.tv_sec != last->ctime.tv_sec || st->st_ctim.tv_nsec != last->ctime.tv_nsec)
		*last = (struct listed_folder){ true, st->st_ctim, clock_now_ms() };
	else if (!last->changed_ms)
		return false;
	else if (now_ms >= last->changed_ms + TIMESTAMP_GRAIN_MS)
		last->changed_ms = 0;
	return true;
}

struct folder_search {
	struct search_job *search;
	const struct pods_folder *folder;
};

static void search_entry(const char *name, void *context)
{
	const struct folder_search *in = context;

	pod_dirs_visit_entry(in->folder, name, claim_listed, in->search);
}

/* A listing costs some system calls for every pod, so it is for when the watch cannot tell. */
static void search_folder(struct search_job *search, const struct pods_folder *folder,
			  struct listed_folder *last, struct folder_watch *watch)
{
	AUTO(close_fd) int fd = path_open_dir(folder->host_fd, folder->path);
	uint64_t now_ms = clock_now_ms();
	bool was_watched = watch->is_open, changed, is_whole;
	struct stat st;

	last->exists = fd >= 0 && fstat(fd, &st) == 0;
	if (!last->exists)
		return;
	changed = may_have_changed(last, &st, now_ms);
	is_whole = folder_watch_read(watch, fd, &st, search_entry,
				     &(struct folder_search){ search, folder });
	/* Timestamps decide only while no watch is to be had. */
	if (search->all || (!is_whole && (changed || was_watched || watch->is_open)))
		pod_dirs_visit_all(folder, claim_listed, search);
}

static bool search_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct search_job *search = (struct search_job *)job;

	for (; search->searched < search->sought_count; search->searched++) {
		if (clock_now_ms() >= deadline_ms)
			return false;
		search_pod(search, &search->sought[search->searched]);
	}
	for (enum fs_role fs = 0; fs < FS_ROLES && search->all; fs++)
		fs_mounts_get(search, fs);
	search_folder(search, &search->pods_folder, &search->pods, search->pods_watch);
	/* Also for known pods: no new cgroup tells us when a log directory is made anew. */
	search_folder(search, &search->logs_folder, &search->logs, search->logs_watch);
	return true;
}

static void search_release(struct worker_job *job)
{
	struct search_job *search = (struct search_job *)job;

	for (size_t i = 0; i < search->sought_count; i++)
		container_paths_free(&search->sought[i].paths);
}

struct search_job *search_job_new(void)
{
	struct search_job *search = xcalloc(1, sizeof(*search));

	search->job.step = search_step;
	search->job.release = search_release;
	return search;
}
