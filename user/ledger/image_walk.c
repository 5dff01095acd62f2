#include "ledger/image_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/paths.h"

#define READ_FLAGS	  (O_RDONLY | O_DIRECTORY | O_NOATIME)
#define ENTRIES_PER_CLOCK 64

/* A pod may have taken it over. That pod's walk is on this thread, so it comes after this turn. */
static bool is_still_ours(const struct image_walk *walk, const struct walked_layer *layer)
{
	uint32_t slot;

	return claims_root_owner(walk->claims, layer->fs, layer->root_ino, &slot) ==
		       ROOT_OF_IMAGES &&
	       slot == layer->slot;
}

static bool layer_begin(struct image_walk *walk, const struct walked_layer *layer)
{
	AUTO(close_fd) int fd = path_open_on_host(walk->claims->host_fd, layer->path, READ_FLAGS);
	struct stat st;
	int had;

	if (fd < 0 || fstat(fd, &st) < 0 || st.st_ino != layer->root_ino ||
	    !is_still_ours(walk, layer))
		return false;
	/* For its size, which is missing if bytes start anew. A pod may just have claimed it. */
	had = call_take(walk->claims->maps, fd, layer->slot, walk->recent);
	if (had > 0 && (uint32_t)had != layer->slot) {
		call_take(walk->claims->maps, fd, (uint32_t)had, walk->recent);
		return false;
	}
	walk->tree.batched_bytes = walk->batched_bytes;
	tree_walk_enter(&walk->tree, TAKE_FD(fd));
	return true;
}

static void layer_end(struct image_walk *walk, bool was_read)
{
	struct walked_layer *layer = &walk->layers[walk->ended];

	if (walk->tree.error)
		log_debug("the walk of %s is incomplete: %s", layer->path,
			  strerror(-walk->tree.error));
	layer->is_whole = was_read && !walk->tree.error && !walk->tree.astray;
	tree_walk_end(&walk->tree);
	__atomic_store_n(&walk->ended, walk->ended + 1, __ATOMIC_RELEASE);
}

static void take_entry(struct image_walk *walk, int dir_fd, const struct dirent *entry)
{
	bool is_dir = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
	AUTO(close_fd)
	int fd = is_dir ? path_open_here(dir_fd, entry->d_name, READ_FLAGS) : -ENOTDIR;

	if (fd == -ENOTDIR || fd == -ELOOP) {
		is_dir = false;
		fd = path_open_here(dir_fd, entry->d_name, O_PATH);
	}
	if (fd == -ENOENT || fd == -EXDEV || job_is_dropped(&walk->job))
		return;
	if (fd < 0)
		walk->tree.error = fd;
	else if (call_take(walk->claims->maps, fd, walk->layers[walk->ended].slot, walk->recent) <
		 NT_NOT_COUNTED)
		walk->tree.error = -ENOSPC;
	else if (is_dir)
		tree_walk_enter(&walk->tree, TAKE_FD(fd));
}

static bool turn_is_over(const struct image_walk *walk, uint64_t deadline_ms)
{
	return clock_now_ms() >= deadline_ms || (!walk->recent && job_holds_up_others(&walk->job));
}

static bool image_walk_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct image_walk *walk = (struct image_walk *)job;

	if (walk->tree.depth && !is_still_ours(walk, &walk->layers[walk->ended]))
		layer_end(walk, false);
	for (unsigned entries = 0; walk->ended < walk->layer_count; entries++) {
		const struct dirent *entry;
		int dir_fd;

		if (entries % ENTRIES_PER_CLOCK == 0 && turn_is_over(walk, deadline_ms)) {
			tree_walk_park(&walk->tree);
			return false;
		}
		if (!image_room_is_left(walk->claims->maps, walk->room))
			break;
		if (!walk->tree.depth && !layer_begin(walk, &walk->layers[walk->ended]))
			layer_end(walk, false);
		else if ((entry = tree_walk_next(&walk->tree, &dir_fd)))
			take_entry(walk, dir_fd, entry);
		else
			layer_end(walk, true);
	}
	tree_walk_end(&walk->tree);
	return true;
}

static void image_walk_release(struct worker_job *job)
{
	tree_walk_end(&((struct image_walk *)job)->tree);
}

struct image_walk *image_walk_new(void)
{
	struct image_walk *walk = xcalloc(1, sizeof(*walk));

	walk->job = (struct worker_job){ .step = image_walk_step, .release = image_walk_release };
	return walk;
}

size_t image_walk_progress(const struct image_walk *walk)
{
	return __atomic_load_n(&walk->ended, __ATOMIC_ACQUIRE);
}
