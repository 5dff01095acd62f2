#include "host/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/cgroups.h"
#include "host/layer_paths.h"
#include "host/mountinfo.h"
#include "host/paths.h"

#define PROCESSES_TRIED 4
#define CHROOT_LEVELS	16

struct layer_search {
	int host_fd;
	const struct container *container;
	const char *layers_dir;
	unsigned tried;
	struct layer found;
};

/* A process's root directory, and what the mounts that are seen from there say. */
struct process_view {
	struct arena arena;
	int proc_fd, root_fd, mountinfo_fd;
	dev_t dev;	    /* of the root */
	char *upper, *work; /* of the overlay on that device */
	bool of_this_pod, of_another_pod;
	bool names_container;
	struct host_mount *volumes;
	size_t volume_count;
	unsigned long root_id;
	struct container_mount *writable;
	size_t writable_count;
	char *name;
	struct seen_mount *mounts;
	size_t mount_count;
};

/* Runs on a thread of its own, because it changes the root of its thread for good. */
static void *open_namespace_root(void *context)
{
	struct process_view *view = context;
	AUTO(close_fd) int namespace_fd = openat(view->proc_fd, "ns/mnt", O_RDONLY | O_CLOEXEC);

	if (namespace_fd >= 0 && unshare(CLONE_FS) == 0 && setns(namespace_fd, CLONE_NEWNS) == 0) {
		view->root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
		view->mountinfo_fd =
			openat(view->proc_fd, "../thread-self/mountinfo", O_RDONLY | O_CLOEXEC);
	}
	return NULL;
}

/* With `of_namespace` the root is that of the mount namespace, which no chroot changes. */
static bool view_open(struct process_view *view, pid_t pid, bool of_namespace)
{
	AUTO(free_memory) char *path = xasprintf("/proc/%d", pid);
	pthread_t thread;

	view->proc_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (!of_namespace) {
		view->root_fd = openat(view->proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
		view->mountinfo_fd = openat(view->proc_fd, "mountinfo", O_RDONLY | O_CLOEXEC);
	} else if (pthread_create(&thread, NULL, open_namespace_root, view) == 0) {
		pthread_join(thread, NULL);
	}
	return view->root_fd >= 0 && view->mountinfo_fd >= 0 &&
	       path_device(view->root_fd, &view->dev);
}

static void view_close(struct process_view *view)
{
	close_fd(&view->proc_fd);
	close_fd(&view->root_fd);
	close_fd(&view->mountinfo_fd);
	arena_free(&view->arena);
}

static char *option_path(struct arena *arena, const char *options, const char *name,
			 const char *layers_dir)
{
	char *path = arena_take(arena, mountinfo_overlay_option(options, name));

	if (!path || *path == '/')
		return path;
	return layers_dir ? arena_printf(arena, "%s/%s", layers_dir, path) : NULL;
}

static void view_note_overlay(struct process_view *view, const struct mount_entry *mount,
			      const char *layers_dir)
{
	if (!view->upper && mount->dev == view->dev && streq(mount->type, "overlay")) {
		view->upper = option_path(&view->arena, mount->options, "upperdir", layers_dir);
		view->work = option_path(&view->arena, mount->options, "workdir", layers_dir);
	}
}

static void view_note_mount(struct process_view *view, const struct mount_entry *mount,
			    const char *pod_uid)
{
	struct arena *arena = &view->arena;

	if (!view->name)
		view->name = arena_take(arena, layer_paths_container_name(mount->root, pod_uid));
	if (!streq(mount->point, "/"))
		*ARENA_APPEND(arena, view->mounts, view->mount_count) = (struct seen_mount){
			{ mount->dev, arena_strdup(arena, mount->root) },
			arena_strdup(arena, mount->point),
			mount->writable,
		};
}

static void view_read(struct process_view *view, const struct layer_search *search)
{
	AUTO(mount_table_close)
	struct mount_table table = { .file = fdopen(view->mountinfo_fd, "r") };
	const char *id = cgroup_container_id(search->container->cgroup);
	const char *pod_uid = search->container->pod_uid;
	struct arena *arena = &view->arena;
	char uid[POD_UID_SIZE];

	if (table.file)
		view->mountinfo_fd = -1;
	for (const struct mount_entry *mount; (mount = mount_table_next(&table));) {
		const char *root = mount->root;

		view_note_overlay(view, mount, search->layers_dir);
		view_note_mount(view, mount, pod_uid);
		/* The kubelet gives a container files of its pod; a sandbox has the runtime's. */
		if (strstr(root, pod_uid) ||
		    (id && memmem(root, strlen(root), id, CONTAINER_ID_LENGTH)))
			view->names_container = true;
		if (layer_paths_pod_of(root, uid)) {
			view->of_this_pod |= streq(uid, pod_uid);
			view->of_another_pod |= !streq(uid, pod_uid);
		}
		if (layer_paths_is_volume(root, id))
			*ARENA_APPEND(arena, view->volumes, view->volume_count) =
				(struct host_mount){ mount->dev, arena_strdup(arena, root) };
		if (streq(mount->point, "/"))
			view->root_id = mount->id;
		else if (mount->writable && !strstr(root, pod_uid))
			*ARENA_APPEND(arena, view->writable, view->writable_count) =
				(struct container_mount){
					{ mount->dev, arena_strdup(arena, root) },
					arena_strdup(arena, mount->point),
					.parent_id = mount->parent_id,
				};
	}
}

/*
 * Whether the view's root, or a directory above it, is the overlay whose upper directory the host
 * has at `view->upper`. That path is only what the mounter typed, in whatever namespace it was in.
 * An overlay's root shows the mode and birth time of its upper directory, so those are compared.
 */
static bool view_is_in_overlay(const struct process_view *view, int host_fd)
{
	const unsigned mask = STATX_BTIME | STATX_MODE;
	AUTO(close_fd) int upper_fd = path_open_dir(host_fd, view->upper);
	AUTO(close_fd) int fd = dup(view->root_fd);
	struct statx upper, st;

	if (upper_fd < 0 || statx(upper_fd, "", AT_EMPTY_PATH, mask, &upper) < 0)
		return false;
	for (int level = 0; fd >= 0 && level < CHROOT_LEVELS; level++) {
		AUTO(close_fd) int below = TAKE_FD(fd);
		bool same_birth;

		if (statx(below, "", AT_EMPTY_PATH, mask, &st) < 0)
			return false;
		same_birth = upper.stx_mask & STATX_BTIME
				     ? st.stx_btime.tv_sec == upper.stx_btime.tv_sec &&
					       st.stx_btime.tv_nsec == upper.stx_btime.tv_nsec
				     : !(st.stx_mask & STATX_BTIME);
		if (same_birth && st.stx_mode == upper.stx_mode)
			return true;
		fd = path_open_here(below, "..", O_PATH | O_DIRECTORY);
	}
	return false;
}

/* Moves what the view has found into `search->found`. */
static void layer_describe(struct layer_search *search, struct process_view *view)
{
	const char *id = cgroup_container_id(search->container->cgroup);
	struct layer *layer = &search->found;
	struct arena *arena = &layer->arena;
	AUTO(free_memory) char *parent = path_parent(view->upper);
	AUTO(free_memory) char *layers_dir = path_parent(parent);
	char *folder = arena_take(&view->arena, layer_paths_folder(view->upper, view->work));
	dev_t dev;

	arena_free(arena);
	*layer = (struct layer){ view->arena,
				 .writable = view->writable,
				 .writable_count = view->writable_count,
				 .upper = view->upper,
				 .name = view->name,
				 .mounts = view->mounts,
				 .mount_count = view->mount_count };
	view->arena = (struct arena){};
	/* With the erofs snapshotter a layer can have a filesystem of its own, not imagefs. */
	if (path_device_on_host(search->host_fd, view->upper, &layer->dev) &&
	    path_device_on_host(search->host_fd, layers_dir, &dev) && dev == layer->dev)
		layer->layers_dir = arena_strdup(arena, layers_dir);

	*ARENA_APPEND(arena, layer->paths, layer->path_count) = folder ?: view->upper;
	if (!folder)
		*ARENA_APPEND(arena, layer->paths, layer->path_count) = view->work;
	for (size_t i = 0; i < view->volume_count; i++) {
		const struct host_mount *volume = &view->volumes[i];
		char *path = mounts_host_path(search->host_fd, volume->dev, volume->root, arena);

		if (path && id && layer_paths_is_own_volume(path, id, layer->layers_dir))
			*ARENA_APPEND(arena, layer->paths, layer->path_count) = path;
	}
	for (size_t i = 0; i < layer->writable_count; i++)
		layer->writable[i].nested = layer->writable[i].parent_id != view->root_id;
}

/* Returns false if the process has entered another container, as by nsenter. */
static bool try_view(struct layer_search *search, pid_t pid, bool of_namespace)
{
	AUTO(view_close) struct process_view view = { .root_fd = -1, .mountinfo_fd = -1 };
	dev_t host_dev;

	/* Until the runtime pivots, the process has the host's root, which may be an overlay. */
	if (!view_open(&view, pid, of_namespace) || !path_device(search->host_fd, &host_dev) ||
	    view.dev == host_dev)
		return true;
	view_read(&view, search);
	if (view.of_another_pod && !view.of_this_pod)
		return false;

	/* After chroot a process does not list its overlay, but we or the host's init do. */
	for (pid_t viewer = 0; viewer <= 1 && !of_namespace && !view.upper; viewer++) {
		AUTO(mount_table_close) struct mount_table table = mount_table_open(viewer);
		const struct mount_entry *mount;

		while (!view.upper && (mount = mount_table_next(&table)))
			view_note_overlay(&view, mount, search->layers_dir);
	}

	if (view.upper && view.work && view_is_in_overlay(&view, search->host_fd)) {
		if (of_namespace && !view.names_container)
			return false;
		layer_describe(search, &view);
		search->found.certain = of_namespace;
	}
	return true;
}

/*
 * The runtime makes a layer the root of its container's mount namespace. A process can chroot
 * anywhere, so its own root is tried only if the namespace's is no layer.
 */
static bool try_process(pid_t pid, void *context)
{
	struct layer_search *search = context;

	if (pid && try_view(search, pid, true) && !search->found.path_count)
		try_view(search, pid, false);
	return ++search->tried < PROCESSES_TRIED && !search->found.certain;
}

int layer_find(int host_fd, const struct container *container, const char *layers_dir,
	       struct layer *out)
{
	struct layer_search search = { host_fd, container, layers_dir, .tried = 0 };

	cgroups_each_process(container->cgroups_fd, container->cgroup, try_process, &search);
	if (!search.found.path_count)
		return search.tried ? -ENOENT : -ESRCH;
	*out = search.found;
	return 0;
}
