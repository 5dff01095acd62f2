#include "ledger/births.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "growth/series.h"
#include "host/paths.h"
#include "host/tree_walk.h"

/* Of a larger directory only every nth inode is asked, so that it costs little more than a list. */
#define SAMPLES		  16384
#define ENTRIES_PER_CLOCK 64

struct births_root {
	char *path;
	uint32_t slot;
	uint64_t stride;
};

struct births_job {
	struct worker_job job;
	const struct maps *maps;
	int host_fd;
	int64_t boot_ms; /* by the wall clock */

	struct births_root *roots;
	struct births *births;
	size_t count, begun;
	struct tree_walk tree;
	uint64_t entries;
};

static void entry_date(struct births_job *dating, int dir_fd, const struct dirent *entry)
{
	const struct births_root *root = &dating->roots[dating->begun - 1];
	struct births *births = &dating->births[dating->begun - 1];
	bool sampled = dating->entries++ % root->stride == 0;
	bool is_dir = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
	AUTO(close_fd) int fd = -1;
	struct statx st;

	/* An emptyDir lies inside its pod's directory, and is an owner of its own. */
	if ((!sampled && !is_dir) ||
	    call_owner_of(dating->maps, births->fs, entry->d_ino) != root->slot)
		return;
	/* By descriptor: what is mounted there is never touched. */
	fd = sampled ? path_open_here(dir_fd, entry->d_name, O_PATH) : -1;
	if (fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &st) == 0 &&
	    st.stx_mask & STATX_BTIME) {
		int64_t born_ms = st.stx_btime.tv_sec * 1000 + st.stx_btime.tv_nsec / 1000000 -
				  dating->boot_ms;

		if (born_ms < (int64_t)births->series.at_ms)
			series_backdate(&births->series, (int64_t)root->stride, born_ms);
	}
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

void birth_times_request(struct birth_times *times, const struct snapshot *snapshot)
{
	const struct dirs *dirs = times->dirs;
	const struct owned_dir *dir;
	struct births_job *dating;
	struct arena *arena;
	struct timespec wall;

	if (times->job || !dirs->seeded || !snapshot_is_undated(snapshot))
		return;
	for (dir = dirs->table; dir; dir = dir->hh.next)
		if (!dir->recent && dir_is_walking(dir))
			return;
	dating = xcalloc(1, sizeof(*dating));
	clock_gettime(CLOCK_REALTIME, &wall);
	*dating = (struct births_job){
		.job = { .step = births_step, .release = births_release },
		.maps = times->maps,
		.host_fd = times->host_fd,
		.boot_ms = wall.tv_sec * 1000 + wall.tv_nsec / 1000000 - (int64_t)clock_now_ms(),
	};
	arena = &dating->job.arena;
	for (dir = dirs->table; dir; dir = dir->hh.next) {
		const struct holder *holder = dir->slot.account->holder;
		uint64_t before_ms = holder ? holder->holdings[dir->fs].undated_ms : 0;
		size_t count = dating->count;

		if (!before_ms)
			continue;
		*ARENA_APPEND(arena, dating->births, count) = (struct births){
			.holder = holder->key, .fs = dir->fs, .series.at_ms = before_ms
		};
		*ARENA_APPEND(arena, dating->roots, dating->count) =
			(struct births_root){ arena_strdup(arena, dir->path), dir->slot.index,
					      slot_live(&dir->slot, dir->fs) / SAMPLES + 1 };
	}
	times->job = &dating->job;
	worker_submit(times->walker, times->job);
}

void birth_times_cancel(struct birth_times *times)
{
	job_free(&times->job);
}

void birth_times_report(struct birth_times *times, struct snapshot *snapshot)
{
	if (times->reported)
		job_free(&times->job);
	snapshot->dated = times->reported = job_done(times->job);
	if (snapshot->dated) {
		const struct births_job *dating = (const struct births_job *)times->job;

		snapshot->births = dating->births;
		snapshot->births_count = dating->count;
	}
}
