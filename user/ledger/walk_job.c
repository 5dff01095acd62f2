/*
 * A directory gets its owner before it is read, so whatever is made in it from then on is counted
 * by the events, and whatever was there before is in the listing. Only a rename can hide an inode,
 * by moving it from where the walk has yet to go to where it has been. That leaves a new ctime on
 * a directory which the walk has yet to finish. So if it sees one, the walk is repeated until it
 * finds nothing new; repeats open only directories.
 */
#include "ledger/walk_job.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/paths.h"
#include "host/pod_dirs.h"
#include "host/tree_walk.h"
#include "ledger/take_batch.h"

/* Under constant renames one pass misses about 1 in 100 of the inodes that have no owner yet. */
#define CLEAN_PASSES_IF_BUSY 3
#define PASS_LIMIT	     16
#define CHASES_PER_PASS	     64
#define ENTRIES_PER_CLOCK    64

struct walk_job {
	struct worker_job job;
	const struct maps *maps;
	int host_fd;
	uint32_t slot;
	struct nt_dir dir;
	bool recent;

	size_t *batched_bytes;
	struct tree_walk tree;
	struct take_batch files;
	time_t started;	     /* this pass, by the wall clock */
	uint64_t started_ms; /* and by the one that never jumps */
	unsigned passes;
	unsigned clean_passes; /* in a row that found nothing */
	unsigned sure_passes;  /* those of them that missed no directory */
	bool found;	       /* this pass gave an inode to the slot */
	bool unsure;	       /* it missed a directory, which may only have been deleted */
	unsigned chases;
	unsigned path_match; /* how many levels of the current path lead to the emptyDirs */
};

/* Whether the current directory is the one that holds the emptyDirs, each its own owner. */
static bool among_empty_dirs(const struct walk_job *walk)
{
	return walk->dir.location == LOCATION_OTHER && walk->tree.depth == 3 &&
	       walk->path_match == 2;
}

static void descend(struct walk_job *walk, int fd, const char *name)
{
	static const char *const steps[] = { EMPTY_DIRS_PARENT, EMPTY_DIRS_NAME };
	size_t level = walk->tree.depth - 1;

	if (level < ARRAY_SIZE(steps) && walk->path_match >= level)
		walk->path_match = (unsigned)level + streq(name, steps[level]);
	tree_walk_enter(&walk->tree, fd);
}

static int open_to_read(int dir_fd, const char *name)
{
	return path_open_here(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOATIME);
}

/* A directory that has lost its name may have been renamed, so it is sought by its number. */
static int chase_directory(struct walk_job *walk, int dir_fd, ino_t ino)
{
	bool listed = true;

	while (listed && walk->chases++ < CHASES_PER_PASS) {
		int list_fd = open_to_read(dir_fd, ".");
		AUTO(close_dir) DIR *dir = list_fd < 0 ? NULL : fdopendir(list_fd);
		const struct dirent *entry = NULL;
		int fd;

		while (dir && (entry = readdir(dir)) && entry->d_ino != ino)
			continue;
		listed = entry && entry->d_type == DT_DIR;
		fd = listed ? open_to_read(dir_fd, entry->d_name) : -ENOENT;
		if (fd >= 0)
			return fd;
		/* If it is renamed every time and has no owner yet, another pass is needed. */
		walk->found |= listed && walk->chases == CHASES_PER_PASS &&
			       call_owner_of(walk->maps, walk->dir.fs, ino) != walk->slot;
	}
	walk->unsure = true;
	return -ENOENT;
}

/* These two return 0 or -errno. */
static int take_directory(struct walk_job *walk, int dir_fd, const struct dirent *entry)
{
	AUTO(close_fd) int fd = -1;
	int had;

	take_batch_flush(&walk->files); /* which leaves descriptors for the way down */
	fd = open_to_read(dir_fd, entry->d_name);
	if (fd == -ENOENT && entry->d_type == DT_DIR)
		fd = chase_directory(walk, dir_fd, entry->d_ino);
	if (fd < 0 || among_empty_dirs(walk))
		return MIN(fd, 0);
	had = call_take(walk->maps, fd, walk->slot, walk->recent);
	walk->found |= had >= 0 && (uint32_t)had != walk->slot;
	descend(walk, TAKE_FD(fd), entry->d_name);
	return 0;
}

static int take_other(struct walk_job *walk, int dir_fd, const struct dirent *entry)
{
	if (walk->passes && call_owner_of(walk->maps, walk->dir.fs, entry->d_ino) == walk->slot)
		return 0;
	return take_batch_add(&walk->files, dir_fd, entry->d_name);
}

static void take_entry(struct walk_job *walk, int dir_fd, const struct dirent *entry)
{
	bool may_be_dir = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
	int r = may_be_dir ? take_directory(walk, dir_fd, entry) : -ENOTDIR;

	if (r == -ENOTDIR || r == -ELOOP)
		r = take_other(walk, dir_fd, entry);
	if (r == -EXDEV) {
		/* What is mounted there is not the pod's, but the inode under it is, and stays. */
		uint32_t had = call_owner_of(walk->maps, walk->dir.fs, entry->d_ino);

		if (had != walk->slot && !job_is_dropped(&walk->job))
			call_move(walk->maps, walk->dir.fs, entry->d_ino, had, walk->slot);
	} else if (r != -ENOENT && !walk->tree.error) {
		walk->tree.error = r;
	}
}

static void give_up(const struct walk_job *walk, const char *why)
{
	log_debug("the walk of %s is incomplete: %s", walk->dir.path, why);
	__sync_fetch_and_add(&walk->maps->control->lost.walk, 1);
}

/* False if there is nothing to walk: the directory is gone, or the path leads to another now. */
static bool pass_begin(struct walk_job *walk)
{
	AUTO(close_fd)
	int fd = path_open_on_host(walk->host_fd, walk->dir.path,
				   O_RDONLY | O_DIRECTORY | O_NOATIME);
	struct stat st;

	if (fd < 0 && fd != -ENOENT && fd != -ENOTDIR)
		give_up(walk, strerror(-fd));
	if (fd < 0 || fstat(fd, &st) < 0 || st.st_ino != walk->dir.root_ino ||
	    call_owner_of(walk->maps, walk->dir.fs, st.st_ino) != walk->slot)
		return false;
	/* For its size, which is missing if bytes start anew or the map had no room. */
	if (!walk->passes)
		call_take(walk->maps, fd, walk->slot, walk->recent);
	walk->found = walk->files.found = walk->unsure = false;
	walk->chases = 0;
	walk->started = time(NULL);
	walk->started_ms = clock_now_ms();
	/* Later passes open little, and must be up to date. */
	walk->tree.batched_bytes = walk->passes ? NULL : walk->batched_bytes;
	tree_walk_enter(&walk->tree, TAKE_FD(fd));
	return true;
}

/* The margins are for coarse clocks. If the wall clock was set back, ctimes prove nothing. */
static bool tree_stood_still(const struct walk_job *walk)
{
	time_t elapsed = (time_t)((clock_now_ms() - walk->started_ms) / 1000);

	return !walk->tree.astray && walk->tree.last_change < walk->started - 3 &&
	       time(NULL) >= walk->started + elapsed - 1;
}

/* Returns whether the walk is over. */
static bool pass_end(struct walk_job *walk)
{
	bool still = tree_stood_still(walk);
	int error = walk->tree.error;

	take_batch_flush(&walk->files);
	if (walk->found || walk->files.found || walk->tree.astray || !walk->passes)
		walk->clean_passes = walk->sure_passes = 0;
	else
		walk->clean_passes++;
	if (walk->clean_passes && !walk->unsure && !walk->tree.miscounted)
		walk->sure_passes++;
	__atomic_add_fetch(&walk->passes, 1, __ATOMIC_RELAXED);
	tree_walk_end(&walk->tree);

	if (!error && (still || walk->sure_passes >= CLEAN_PASSES_IF_BUSY))
		return true;
	if (!error && walk->passes < PASS_LIMIT)
		return false;
	/* Where directories come and go all the time no pass is sure, but many found nothing. */
	if (!error && walk->clean_passes >= CLEAN_PASSES_IF_BUSY)
		return true;
	give_up(walk, error ? strerror(-error) : "its directories keep being moved");
	return true;
}

static bool walk_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct walk_job *walk = (struct walk_job *)job;

	for (unsigned entries = 1; entries % ENTRIES_PER_CLOCK || clock_now_ms() < deadline_ms;
	     entries++) {
		const struct dirent *entry;
		int dir_fd;

		if (!walk->tree.depth && !pass_begin(walk))
			return true;
		entry = tree_walk_next(&walk->tree, &dir_fd);
		if (entry)
			take_entry(walk, dir_fd, entry);
		else if (pass_end(walk))
			return true;
	}
	take_batch_flush(&walk->files);
	tree_walk_park(&walk->tree);
	return false;
}

static void walk_release(struct worker_job *job)
{
	tree_walk_end(&((struct walk_job *)job)->tree);
}

struct worker_job *walk_job_new(const struct maps *maps, int host_fd, uint32_t slot,
				const struct nt_dir *dir, bool recent, size_t *batched_bytes)
{
	struct walk_job *walk = xcalloc(1, sizeof(*walk));

	*walk = (struct walk_job){
		.job = { .step = walk_step, .release = walk_release },
		.maps = maps,
		.host_fd = host_fd,
		.slot = slot,
		.dir = *dir,
		.recent = recent,
		.batched_bytes = batched_bytes,
		.files = { .maps = maps, .job = &walk->job, .slot = slot, .recent = recent }
	};
	return &walk->job;
}

bool walk_job_has_passed(const struct worker_job *job)
{
	return __atomic_load_n(&((const struct walk_job *)job)->passes, __ATOMIC_RELAXED) > 0;
}
