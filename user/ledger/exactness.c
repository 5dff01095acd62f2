#include "ledger/exactness.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "ledger/capacity.h"
#include "ledger/fs_job.h"

/* Attaching costs a writeback, so the hook stays for a while. */
#define HOLD_MS 60000

/* An eighth of the climb that a cause needs. A large delete shows as a drift too, but briefly. */
#define DRIFT_PARTS 400
#define DRIFT_MS    1000

struct change_job {
	struct worker_job job;
	struct size_hooks *hooks;
	unsigned kinds, attached;
};

static bool change_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct change_job *change = (struct change_job *)job;

	(void)deadline_ms;
	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++) {
		unsigned bit = change->kinds & 1U << kind;
		int r = size_hooks_set_exact(change->hooks, kind, bit);

		if (r < 0)
			log_warn("cannot attach the exact hooks of %s, so byte counts may lag: %s",
				 object_name(kind), strerror(-r));
		else
			change->attached |= bit;
	}
	return true;
}

/* syncfs also reports old errors of any file's writeback, which say nothing of the sizes. */
static int write_back(int fd)
{
	syncfs(fd);
	return 0;
}

void exactness_close(struct exactness *exactness)
{
	job_free(&exactness->change);
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		job_free(&exactness->fs[role].writeback);
}

void exactness_begin(struct exactness *exactness, enum fs_role role, uint64_t now_ms)
{
	const struct watched_fs *fs = &exactness->filesystems->fs[role];
	struct fs_exactness *own = &exactness->fs[role];

	job_free(&own->writeback);
	*own = (struct fs_exactness){ .unknown =
					      fs->counted[FS_BYTES] && !fs->counts_anew[FS_BYTES] };
	if (own->unknown)
		exactness_want(exactness, role, now_ms);
}

bool exactness_want(struct exactness *exactness, enum fs_role role, uint64_t now_ms)
{
	bool is_news = now_ms >= exactness->fs[role].until_ms;

	exactness->fs[role].until_ms = now_ms + HOLD_MS;
	return is_news;
}

/* Under lazytime a write to ext4 does not mark its inode dirty, so the cheap hooks see none. */
static bool is_wanted(const struct exactness *exactness, enum fs_role role, uint64_t now_ms)
{
	const struct watched_fs *fs = &exactness->filesystems->fs[role];

	return fs->counted[FS_BYTES] && (now_ms < exactness->fs[role].until_ms ||
					 (fs->kind == OBJECT_EXT4 && fs->reading.probe.lazytime));
}

static bool is_exact(const struct exactness *exactness, enum fs_role role)
{
	const struct watched_fs *fs = &exactness->filesystems->fs[role];

	return fs->counted[FS_BYTES] && exactness->asked & exactness->attached & 1U << fs->kind;
}

static void hooks_change(struct exactness *exactness, unsigned kinds)
{
	struct change_job *change = (struct change_job *)exactness->change;

	if (job_done(exactness->change)) {
		exactness->attached = change->attached;
		job_free(&exactness->change);
	}
	if (exactness->change || kinds == exactness->asked)
		return;
	change = xcalloc(1, sizeof(*change));
	*change = (struct change_job){ { .step = change_step }, exactness->hooks, .kinds = kinds };
	exactness->asked = kinds;
	exactness->change = &change->job;
	worker_submit(exactness->finder, exactness->change);
}

static void catch_up(struct exactness *exactness, enum fs_role role, bool wanted)
{
	struct fs_exactness *own = &exactness->fs[role];

	if (!is_exact(exactness, role)) {
		own->caught_up = false;
		job_free(&own->writeback);
	} else if (job_done(own->writeback)) {
		own->caught_up = fs_job_result(own->writeback) == 0;
		job_free(&own->writeback);
	} else if (wanted && !own->writeback && !own->caught_up) {
		own->writeback =
			fs_job_start(exactness->syncer, exactness->filesystems, role, write_back);
	}
}

bool exactness_tick(struct exactness *exactness, uint64_t now_ms)
{
	unsigned kinds = 0;
	bool busy = false;

	for (enum fs_role role = 0; role < FS_ROLES; role++)
		if (is_wanted(exactness, role, now_ms))
			kinds |= 1U << exactness->filesystems->fs[role].kind;
	hooks_change(exactness, kinds);
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		catch_up(exactness, role, is_wanted(exactness, role, now_ms));
		busy |= exactness->fs[role].writeback != NULL;
	}
	return busy || exactness->change;
}

void exactness_report(struct exactness *exactness, struct snapshot *snapshot)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		struct gauge *gauge = &snapshot->gauges[gauge_of(FS_BYTES, role)];
		struct fs_exactness *own = &exactness->fs[role];

		if (!gauge->counted)
			continue;
		own->drift = own->caught_up ? 0 : own->drift + gauge->unattributed_growth.gained;
		own->unknown &= !own->caught_up;
		gauge->exact = is_exact(exactness, role);
		gauge->lag = (uint64_t)llabs(own->drift);

		own->drifted_ms = gauge->lag > gauge->total / DRIFT_PARTS
					  ? own->drifted_ms ?: snapshot->now_ms
					  : 0;
		if (own->unknown ||
		    (own->drifted_ms && snapshot->now_ms >= own->drifted_ms + DRIFT_MS))
			exactness_want(exactness, role, snapshot->now_ms);
		/* Whatever a count lacks is unattributed, as are files for which there was no room.
		 */
		if (own->unknown || capacity_is_exceeded(exactness->hooks->maps))
			gauge->lag = MAX(gauge->lag, gauge->unattributed);
	}
}
