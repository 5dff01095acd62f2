#include "ledger/plain_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/paths.h"
#include "ledger/volume_claims.h"

#define READ_FLAGS	  (O_RDONLY | O_DIRECTORY | O_NOATIME)
#define ENTRIES_PER_CLOCK 64

static bool is_volume(const struct plain_walk *walk, const struct walked_root *root)
{
	return walk->claims->maps->owners[root->slot].cgroup_id == NT_OWNER_VOLUME;
}

/* A pod may have taken it over. That pod's walk is on this thread, so it comes after this turn. */
static bool is_still_ours(const struct plain_walk *walk, const struct walked_root *root)
{
	uint32_t slot;

	if (is_volume(walk, root))
		return volume_rooted_at(walk->claims->maps, root->fs, root->root_ino, NULL) ==
		       root->slot;
	return claims_root_owner(walk->claims, root->fs, root->root_ino, &slot) == ROOT_OF_IMAGES &&
	       slot == root->slot;
}

static bool root_begin(struct plain_walk *walk, const struct walked_root *root)
{
	AUTO(close_fd) int fd = path_open_on_host(walk->claims->host_fd, root->path, READ_FLAGS);
	struct stat st;
	int had;

	if (fd < 0 || fstat(fd, &st) < 0 || st.st_ino != root->root_ino ||
	    !is_still_ours(walk, root))
		return false;
	/* For its size, which is missing if bytes start anew. A pod may just have claimed it. */
	had = call_take(walk->claims->maps, fd, root->slot, walk->recent);
	if (had > 0 && (uint32_t)had != root->slot && !is_volume(walk, root)) {
		call_take(walk->claims->maps, fd, (uint32_t)had, walk->recent);
		return false;
	}
	walk->files = (struct take_batch){ .maps = walk->claims->maps,
					   .job = &walk->job,
					   .slot = root->slot,
					   .recent = walk->recent };
	walk->tree.batched_bytes = walk->batched_bytes;
	tree_walk_enter(&walk->tree, TAKE_FD(fd));
	return true;
}

static void root_end(struct plain_walk *walk, bool was_read)
{
	struct walked_root *root = &walk->roots[walk->ended];

	take_batch_flush(&walk->files);
	if (walk->files.lost)
		walk->tree.error = -ENOSPC;
	walk->files.lost = false;
	if (walk->tree.error)
		log_debug("the walk of %s is incomplete: %s", root->path,
			  strerror(-walk->tree.error));
	root->is_whole = was_read && !walk->tree.error && !walk->tree.astray;
	tree_walk_end(&walk->tree);
	__atomic_store_n(&walk->ended, walk->ended + 1, __ATOMIC_RELEASE);
}

/* A volume may have another volume in it, or a pod's ephemeral one. */
static bool is_anothers_root(const struct plain_walk *walk, uint64_t ino)
{
	const struct walked_root *root = &walk->roots[walk->ended];
	const struct maps *maps = walk->claims->maps;

	return is_volume(walk, root) &&
	       (volume_rooted_at(maps, root->fs, ino, NULL) ||
		maps->owners[call_owner_of(maps, root->fs, ino)].cgroup_id == NT_OWNER_DIRECTORY);
}

/* Returns 0 or -errno. */
static int take_directory(struct plain_walk *walk, int dir_fd, const struct dirent *entry)
{
	AUTO(close_fd) int fd = -1;

	take_batch_flush(&walk->files); /* which leaves descriptors for the way down */
	fd = path_open_here(dir_fd, entry->d_name, READ_FLAGS);
	if (fd < 0 || job_is_dropped(&walk->job) || is_anothers_root(walk, entry->d_ino))
		return MIN(fd, 0);
	if (call_take(walk->claims->maps, fd, walk->roots[walk->ended].slot, walk->recent) <
	    NT_NOT_COUNTED)
		return -ENOSPC;
	tree_walk_enter(&walk->tree, TAKE_FD(fd));
	return 0;
}

static void take_entry(struct plain_walk *walk, int dir_fd, const struct dirent *entry)
{
	bool may_be_dir = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
	int r = may_be_dir ? take_directory(walk, dir_fd, entry) : -ENOTDIR;

	if (r == -ENOTDIR || r == -ELOOP)
		r = take_batch_add(&walk->files, dir_fd, entry->d_name);
	if (r < 0 && r != -ENOENT && r != -EXDEV)
		walk->tree.error = r;
}

static bool turn_is_over(const struct plain_walk *walk, uint64_t deadline_ms)
{
	return clock_now_ms() >= deadline_ms ||
	       (walk->job.gives_way && job_holds_up_others(&walk->job));
}

static bool plain_walk_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct plain_walk *walk = (struct plain_walk *)job;

	if (walk->tree.depth && !is_still_ours(walk, &walk->roots[walk->ended]))
		root_end(walk, false);
	for (unsigned entries = 0; walk->ended < walk->root_count; entries++) {
		const struct dirent *entry;
		int dir_fd;

		if (entries % ENTRIES_PER_CLOCK == 0 && turn_is_over(walk, deadline_ms)) {
			take_batch_flush(&walk->files);
			tree_walk_park(&walk->tree);
			return false;
		}
		if (!map_room_is_left(walk->claims->maps, walk->room))
			break;
		if (!walk->tree.depth && !root_begin(walk, &walk->roots[walk->ended]))
			root_end(walk, false);
		else if ((entry = tree_walk_next(&walk->tree, &dir_fd)))
			take_entry(walk, dir_fd, entry);
		else
			root_end(walk, true);
	}
	take_batch_flush(&walk->files);
	tree_walk_end(&walk->tree);
	return true;
}

static void plain_walk_release(struct worker_job *job)
{
	tree_walk_end(&((struct plain_walk *)job)->tree);
}

struct plain_walk *plain_walk_new(bool recent)
{
	struct plain_walk *walk = xcalloc(1, sizeof(*walk));

	walk->job = (struct worker_job){ .step = plain_walk_step,
					 .release = plain_walk_release,
					 .gives_way = !recent };
	walk->recent = recent;
	return walk;
}

size_t plain_walk_progress(const struct plain_walk *walk)
{
	return __atomic_load_n(&walk->ended, __ATOMIC_ACQUIRE);
}
