#include "ledger/births_job.h"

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
	const struct calls *calls;
	int host_fd;
	int64_t boot_ms; /* by the wall clock */

	struct births_root *roots;
	struct births *births;
	size_t count, begun;
	struct tree_walk tree;
	uint64_t entries;
};

static void enter(struct births_job *dating, int fd)
{
	if (fd >= 0)
		tree_walk_enter(&dating->tree, fd);
}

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
	    call_owner_of(dating->calls, births->fs, entry->d_ino) != root->slot)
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
		enter(dating,
		      path_open_here(dir_fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_NOATIME));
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
		enter(dating,
		      path_open_on_host(dating->host_fd, dating->roots[dating->begun++].path,
					O_RDONLY | O_DIRECTORY | O_NOATIME));
	}
	tree_walk_park(&dating->tree);
	return false;
}

static void births_free(struct worker_job *job)
{
	struct births_job *dating = (struct births_job *)job;

	tree_walk_end(&dating->tree);
	while (dating->count)
		free(dating->roots[--dating->count].path);
	free(dating->roots);
	free(dating->births);
	free(dating);
}

struct worker_job *births_job_new(const struct calls *calls, int host_fd)
{
	static const struct worker_job_type type = { .step = births_step, .free = births_free };
	struct births_job *dating = xcalloc(1, sizeof(*dating));
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	*dating = (struct births_job){
		.job.type = &type,
		.calls = calls,
		.host_fd = host_fd,
		.boot_ms = wall.tv_sec * 1000 + wall.tv_nsec / 1000000 - (int64_t)clock_now_ms(),
	};
	return &dating->job;
}

void births_job_add(struct worker_job *job, uint64_t holder_key, uint32_t slot,
		    const struct nt_dir *dir, uint64_t inodes, uint64_t before_ms)
{
	struct births_job *dating = (struct births_job *)job;
	size_t count = dating->count;

	*APPEND(dating->births, count) =
		(struct births){ .holder = holder_key, .fs = dir->fs, .series.at_ms = before_ms };
	*APPEND(dating->roots, dating->count) =
		(struct births_root){ xstrdup(dir->path), slot, inodes / SAMPLES + 1 };
}

const struct births *births_job_result(const struct worker_job *job, size_t *count)
{
	const struct births_job *dating = (const struct births_job *)job;

	*count = dating->count;
	return dating->births;
}
