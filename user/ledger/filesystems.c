#include "ledger/filesystems.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/layer_paths.h"
#include "host/paths.h"
#include "ledger/accounts.h"
#include "ledger/dirs.h"
#include "ledger/discovery.h"
#include "ledger/stakes.h"
#include "ledger/upkeep.h"

/* Loading programs pauses the loop, so a failure that lasts is tried less and less often. */
#define FIRST_RETRY_MS 1000
#define LAST_RETRY_MS  30000

static int forget(struct ledger *ledger, enum fs_role role)
{
	int r;

	upkeep_drop_jobs(ledger);
	dirs_forget_filesystem(ledger, role);
	r = call_forget_filesystem(&ledger->calls, role);
	accounts_forget_filesystem(ledger, role);
	stakes_forget_filesystem(ledger, role);
	return r;
}

/* Whether the pinned counts are of this very mount, and no event of it has been missed. */
static bool counts_carry_over(const struct ledger *ledger, enum fs_role role, enum object_kind kind)
{
	const volatile struct nt_filesystem *pinned = &ledger->maps.control->fs[role];
	const struct nt_probe *probe = &ledger->fs[role].reading.probe;

	return pinned->identity == probe->identity && pinned->dev == probe->dev &&
	       (ledger->pinned_hooks & 1U << kind);
}

static int start_counting(struct ledger *ledger, enum fs_role role, struct error *error)
{
	volatile struct nt_filesystem *pinned = &ledger->maps.control->fs[role];
	struct watched_fs *fs = &ledger->fs[role];
	enum object_kind kind = OBJECT_EXT4;
	bool countable = fs->present && fs_reading_hooks(&fs->reading, &kind);
	int r = 0;

	fs->counted = false;
	fs->counts_anew = !(countable && ledger->opening && counts_carry_over(ledger, role, kind));
	if (pinned->identity && fs->counts_anew) {
		log_info(
			"%s is no longer the mount that was counted; its counts start from nothing",
			fs_role_name(role));
		r = forget(ledger, role);
	}
	if (r < 0)
		return error_set(error, r,
				 "cannot drop the old counts of %s: %s; run `nodetally cleanup`",
				 fs_role_name(role), strerror(-r));
	if (fs->present && !countable)
		log_warn(
			"%s (%s) is %s: its inodes are not counted, and no pod is evicted for them; only ext4 and XFS are",
			fs_role_name(role), fs->path, fs->reading.probe.type);
	if (!countable)
		return 0;

	r = hooks_attach(&ledger->hooks, kind, error);
	if (r < 0)
		return r;
	pinned->identity = fs->reading.probe.identity;
	pinned->magic = fs->reading.usage.magic;
	pinned->dev = fs->reading.probe.dev;
	fs->counted = true;
	discovery_restart(ledger);
	log_info("counting inodes on %s: %s, %s", fs_role_name(role), fs->path,
		 fs->reading.probe.type);
	return 0;
}

static int try_counting(struct ledger *ledger, enum fs_role role, struct error *error)
{
	struct watched_fs *fs = &ledger->fs[role];
	int r = start_counting(ledger, role, error);

	fs->problem = r < 0 ? *error : (struct error){};
	fs->retry_pause_ms =
		r < 0 ? MIN(2 * fs->retry_pause_ms ?: FIRST_RETRY_MS, LAST_RETRY_MS) : 0;
	fs->retry_ms = clock_now_ms() + fs->retry_pause_ms;
	return r;
}

/* Returns -EAGAIN while the only reading to be had is one that the scout has yet to bring. */
static int look(struct ledger *ledger, struct watched_fs *fs, struct fs_reading *reading)
{
	int r = !fs->path ? -ENOENT
			  : fs_reading_take(&ledger->calls, ledger->host_fd, fs->path,
					    ledger->opening, reading);

	if (r != -EAGAIN) {
		job_free(&fs->slow_reading);
		return r;
	}
	if (fs->slow_reading && !job_done(fs->slow_reading))
		return r;
	if (fs->slow_reading)
		r = fs_reading_result(fs->slow_reading, reading);
	job_free(&fs->slow_reading);
	fs->slow_reading = fs_reading_job(&ledger->calls, ledger->host_fd, fs->path, reading);
	worker_submit(&ledger->scout, fs->slow_reading);
	return r;
}

static int read_filesystem(struct ledger *ledger, enum fs_role role, struct error *error)
{
	struct watched_fs *fs = &ledger->fs[role];
	const struct watched_fs *nodefs = &ledger->fs[FS_NODE];
	struct fs_reading now = fs->reading;
	int r = look(ledger, fs, &now);
	bool present = r == 0 && (role == FS_NODE || !nodefs->present ||
				  now.probe.dev != nodefs->reading.probe.dev);
	bool same = !ledger->opening && present == fs->present &&
		    (!present || now.probe.identity == fs->reading.probe.identity);

	fs->answered |= r != -EAGAIN;
	fs->stale = r < 0;
	if (r == -EAGAIN && !ledger->opening)
		return 0;
	/* Being out of descriptors for a moment is no reason to drop counts. */
	if (r < 0 && r != -ENOENT && r != -ENOTDIR)
		return error_set(error, r, "cannot read %s at %s: %s; check --host-root and --%s",
				 fs_role_name(role), fs->path, strerror(-r), fs_role_name(role));
	fs->reading = now;
	if (same && (!*fs->problem.text || clock_now_ms() < fs->retry_ms))
		return 0;

	fs->present = present;
	fs->used = present ? now.usage.inodes - now.usage.inodes_free : 0;
	return try_counting(ledger, role, error);
}

static bool exists(const struct ledger *ledger, const char *path)
{
	AUTO(close_fd) int fd = path_open_on_host(ledger->host_fd, path, O_PATH | O_DIRECTORY);

	return fd >= 0;
}

static char *pinned_layers_dir(const struct ledger *ledger)
{
	const struct owned_dir *found = NULL;

	for (const struct owned_dir *dir = ledger->dirs; dir; dir = dir->hh.next) {
		if (dir->location == LOCATION_LAYER && !layer_paths_is_volume(dir->path, NULL) &&
		    (!found || dir->fs == FS_IMAGE))
			found = dir;
	}
	return found ? path_parent(found->path) : NULL;
}

/* Programs for a type that neither filesystem has any more would cost time for nothing. */
static void detach_unused(struct ledger *ledger)
{
	for (enum object_kind kind = OBJECT_EXT4; kind < HOOKED_OBJECTS; kind++) {
		if (!ledger->hooks.sets[kind].copies[0])
			hooks_detach(&ledger->hooks, kind);
	}
}

int filesystems_open(struct ledger *ledger, struct error *error)
{
	const struct ledger_config *config = &ledger->config;
	const char *given[FS_ROLES] = { config->nodefs, config->imagefs };
	int r = 0;

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		if (given[role] && !exists(ledger, given[role]))
			return error_set(
				error, -ENOENT,
				"--%s %s is not a directory on the host; give it one on that filesystem",
				fs_role_name(role), given[role]);
	}
	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++)
		ledger->pinned_hooks |= (unsigned)hooks_pinned(&ledger->hooks, kind) << kind;
	if (!given[FS_NODE])
		given[FS_NODE] = exists(ledger, config->kubelet_dir) ? config->kubelet_dir : "/";
	ledger->fs[FS_NODE].path = xstrdup(given[FS_NODE]);
	ledger->fs[FS_IMAGE].path =
		given[FS_IMAGE] ? xstrdup(given[FS_IMAGE]) : pinned_layers_dir(ledger);

	for (enum fs_role role = 0; role < FS_ROLES && r == 0; role++)
		r = read_filesystem(ledger, role, error);
	if (r == 0)
		detach_unused(ledger);
	return r;
}

void filesystems_close(struct ledger *ledger)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		job_free(&ledger->fs[role].slow_reading);
		free(ledger->fs[role].path);
	}
}

static void read_and_report(struct ledger *ledger, enum fs_role role)
{
	struct watched_fs *fs = &ledger->fs[role];
	struct error error;
	bool failed = read_filesystem(ledger, role, &error) < 0;

	if (failed && !fs->failing)
		log_error("%s", error.text);
	fs->failing = failed || *fs->problem.text;
}

static void set_path(struct watched_fs *fs, char *path)
{
	job_free(&fs->slow_reading);
	free(fs->path);
	fs->path = path;
	fs->answered = false;
}

/* A kubelet directory may come after us, or go with its disk. */
static void follow_kubelet_dir(struct ledger *ledger)
{
	struct watched_fs *fs = &ledger->fs[FS_NODE];
	AUTO(close_fd) int fd = path_open_cached(ledger->host_fd, ledger->config.kubelet_dir);
	bool is_there = fd >= 0 || (fd == -EAGAIN && ledger->discovery.pods.exists);
	const char *wanted = is_there ? ledger->config.kubelet_dir : "/";

	if (!streq(fs->path, wanted))
		set_path(fs, xstrdup(wanted));
}

void filesystems_read(struct ledger *ledger)
{
	const struct watched_fs *nodefs = &ledger->fs[FS_NODE];

	if (!ledger->config.nodefs && (!nodefs->present || streq(nodefs->path, "/")))
		follow_kubelet_dir(ledger);
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		read_and_report(ledger, role);
}

bool filesystems_note_layers(struct ledger *ledger, const char *layers_dir)
{
	struct watched_fs *fs = &ledger->fs[FS_IMAGE];

	if (ledger->config.imagefs || fs->present)
		return true;
	if (!fs->path || !streq(fs->path, layers_dir))
		set_path(fs, xstrdup(layers_dir));
	read_and_report(ledger, FS_IMAGE);
	return fs->answered;
}
