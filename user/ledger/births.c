#include "ledger/births.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "growth/series.h"
#include "host/paths.h"
#include "host/tree_walk.h"

/*
 * Of a larger directory only every nth inode is asked, and the file of every nth byte, so that it
 * costs little more than a list.
 */
#define SAMPLES		  16384
#define ENTRIES_PER_CLOCK 64

struct births_root {
	char *path;
	uint32_t slot;
	enum fs_role fs;
	uint64_t inode_bytes;
	uint64_t stride[FS_RESOURCES]; /* 0: it has none */
	uint64_t passed[FS_RESOURCES];
};

struct births_job {
	struct worker_job job;
	const struct maps *maps;
	int host_fd;
	int64_t boot_ms; /* by the wall clock */

	struct births_root *roots;
	struct births *births; /* for each root, one for each resource */
	size_t count, begun;
	struct tree_walk tree;
};

/* How much a file that has `amount` stands for; 0 if it is not in the sample. */
static int64_t sample_weight(struct births_root *root, enum fs_resource resource, uint64_t amount)
{
	uint64_t before = root->passed[resource], stride = root->stride[resource];

	root->passed[resource] += amount;
	return stride ? (int64_t)((root->passed[resource] / stride - before / stride) * stride) : 0;
}

static int64_t since_boot_ms(const struct births_job *dating, struct statx_timestamp time)
{
	return time.tv_sec * 1000 + time.tv_nsec / 1000000 - dating->boot_ms;
}

/* A file's bytes are taken to have come evenly from its birth until its last write, as a log's do.
 */
static void file_date(struct births_job *dating, int fd, int64_t inodes, int64_t bytes)
{
	const struct births_root *root = &dating->roots[dating->begun - 1];
	struct births *births = &dating->births[(dating->begun - 1) * FS_RESOURCES];
	int64_t born_ms, written_ms;
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME | STATX_CTIME, &st) < 0 ||
	    !(st.stx_mask & STATX_BTIME))
		return;
	born_ms = since_boot_ms(dating, st.stx_btime);
	/* A program can set mtime to anything. */
	written_ms = MIN(since_boot_ms(dating, st.stx_mtime), since_boot_ms(dating, st.stx_ctime));
	if (inodes)
		series_backdate(&births[FS_INODES].series, inodes, born_ms, born_ms);
	if (inodes && root->inode_bytes)
		series_backdate(&births[FS_BYTES].series, inodes * (int64_t)root->inode_bytes,
				born_ms, born_ms);
	if (bytes)
		series_backdate(&births[FS_BYTES].series, bytes, born_ms, MAX(written_ms, born_ms));
}

static bool root_owns(const struct maps *maps, const struct births_root *root, uint64_t ino)
{
	uint32_t slot = call_owner_of(maps, root->fs, ino);

	return slot == root->slot || maps->within->volume[slot] == root->slot;
}

static void entry_date(struct births_job *dating, int dir_fd, const struct dirent *entry)
{
	struct births_root *root = &dating->roots[dating->begun - 1];
	uint64_t size = root->stride[FS_BYTES]
				? call_size_of(dating->maps, root->fs, entry->d_ino, root->slot)
				: 0;
	int64_t inodes = sample_weight(root, FS_INODES, 1),
		bytes = sample_weight(root, FS_BYTES, size);
	bool is_dir = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
	AUTO(close_fd) int fd = -1;

	/* An emptyDir lies inside its pod's directory, and is an owner of its own. */
	if ((!inodes && !bytes && !is_dir) || !root_owns(dating->maps, root, entry->d_ino))
		return;
	/* By descriptor: what is mounted there is never touched. */
	fd = inodes || bytes ? path_open_here(dir_fd, entry->d_name, O_PATH) : -1;
	if (fd >= 0)
		file_date(dating, fd, inodes, bytes);
	if (is_dir)
		tree_walk_enter(&dating->tree, path_open_here(dir_fd, entry->d_name,
							      O_RDONLY | O_DIRECTORY | O_NOATIME));
}

static bool births_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct births_job *dating = (struct births_job *)job;

	for (unsigned entries = 1; entries % ENTRIES_PER_CLOCK || clock_now_ms() < deadline_ms;
	     entries++) {
		int dir_fd;
		const struct dirent *entry = tree_walk_next(&dating->tree, &dir_fd);

		if (entry) {
			entry_date(dating, dir_fd, entry);
			continue;
		}
		tree_walk_end(&dating->tree);
		if (dating->begun == dating->count)
			return true;
		tree_walk_enter(&dating->tree,
				path_open_on_host(dating->host_fd,
						  dating->roots[dating->begun++].path,
						  O_RDONLY | O_DIRECTORY | O_NOATIME));
	}
	tree_walk_park(&dating->tree);
	return false;
}

static void births_release(struct worker_job *job)
{
	tree_walk_end(&((struct births_job *)job)->tree);
}

static bool wants_births(const struct holder *holder, enum fs_role fs)
{
	return holder && (holder->holdings[gauge_of(FS_INODES, fs)].undated_ms ||
			  holder->holdings[gauge_of(FS_BYTES, fs)].undated_ms);
}

/* The record ignores those of a resource that it has. */
static void root_add(struct births_job *dating, const struct owner_slot *slot, const char *path,
		     enum fs_role fs, const struct snapshot *snapshot)
{
	const struct holder *holder = slot->account->holder;
	struct births_root root = { .slot = slot->index,
				    .fs = fs,
				    .inode_bytes =
					    snapshot->gauges[gauge_of(FS_BYTES, fs)].inode_bytes };
	struct arena *arena = &dating->job.arena;
	size_t count = dating->count * FS_RESOURCES;

	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		enum gauge_id id = gauge_of(resource, fs);
		uint64_t amount = holder->volume ? holder->holdings[id].amount[LOCATION_ELSEWHERE]
						 : slot_amount(slot, id);

		root.stride[resource] = amount ? amount / SAMPLES + 1 : 0;
		root.passed[resource] = root.stride[resource] / 2;
		*ARENA_APPEND(arena, dating->births, count) =
			(struct births){ holder->key, id,
					 .series.at_ms = holder->holdings[id].undated_ms };
	}
	root.path = arena_strdup(arena, path);
	*ARENA_APPEND(arena, dating->roots, dating->count) = root;
}

static struct births_job *births_job_new(const struct birth_times *times)
{
	struct births_job *dating = xcalloc(1, sizeof(*dating));
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	*dating = (struct births_job){
		.job = { .step = births_step, .release = births_release },
		.maps = times->maps,
		.host_fd = times->host_fd,
		.boot_ms = wall.tv_sec * 1000 + wall.tv_nsec / 1000000 - (int64_t)clock_now_ms(),
	};
	return dating;
}

static void request_for_pods(struct birth_times *times, const struct snapshot *snapshot)
{
	const struct owned_dir *dir;
	struct births_job *dating;

	for (dir = times->dirs->table; dir; dir = dir->hh.next)
		if (!dir->recent && dir_is_walking(dir))
			return;
	dating = births_job_new(times);
	for (dir = times->dirs->table; dir; dir = dir->hh.next)
		if (wants_births(dir->slot.account->holder, dir->fs))
			root_add(dating, &dir->slot, dir->path, dir->fs, snapshot);
	times->of_pods = &dating->job;
	worker_submit(times->walker, times->of_pods);
}

static void request_for_volume(struct birth_times *times, const struct snapshot *snapshot)
{
	for (const struct host_volume *volume = times->volumes->table; volume;
	     volume = volume->hh.next) {
		const struct holder *holder = volume->slot.account->holder;
		struct births_job *dating;

		if (!wants_births(holder, volume->entry.fs) || holder->walking)
			continue;
		dating = births_job_new(times);
		root_add(dating, &volume->slot, volume->entry.path, volume->entry.fs, snapshot);
		times->of_volume = &dating->job;
		worker_submit(times->walker, times->of_volume);
		return;
	}
}

void birth_times_request(struct birth_times *times, const struct snapshot *snapshot)
{
	if (!times->dirs->seeded || times->of_pods)
		return;
	if (snapshot_is_undated(snapshot))
		request_for_pods(times, snapshot);
	else if (!times->of_volume)
		request_for_volume(times, snapshot);
}

void birth_times_cancel(struct birth_times *times)
{
	job_free(&times->of_pods);
	job_free(&times->of_volume);
	job_free(&times->reported);
}

void birth_times_report(struct birth_times *times, struct snapshot *snapshot)
{
	const struct births_job *dating;

	job_free(&times->reported);
	snapshot->dated = job_done(times->of_pods);
	if (!snapshot->dated && !job_done(times->of_volume))
		return;
	times->reported = snapshot->dated ? TAKE(times->of_pods) : TAKE(times->of_volume);
	dating = (const struct births_job *)times->reported;
	snapshot->births = dating->births;
	snapshot->births_count = dating->count * FS_RESOURCES;
}
