#include "ledger/filesystems.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "host/paths.h"
#include "kernel/links.h"

/* Loading programs pauses the loop, so a failure that lasts is tried less and less often. */
#define FIRST_RETRY_MS 1000
#define LAST_RETRY_MS  30000

/* A reading that may wait for a disk, on the finder. */
struct reading_job {
	struct worker_job job;
	const struct filesystems *all; /* only for `maps` and `host_fd`, which never change */
	char *path;
	struct fs_reading reading;
	int result;
};

static void set_path(struct watched_fs *fs, const char *path)
{
	if (fs->path && path && streq(fs->path, path))
		return;
	job_free(&fs->slow_reading);
	free(fs->path);
	fs->path = path ? xstrdup(path) : NULL;
	fs->answered = false;
}

void filesystems_close(struct filesystems *all)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		set_path(&all->fs[role], NULL);
}

static bool exists(const struct filesystems *all, const char *path)
{
	AUTO(close_fd) int fd = path_open_dir(all->host_fd, path);

	return fd >= 0;
}

int filesystems_open(struct filesystems *all, const char *layers_dir, struct error *error)
{
	const char *const *given = all->given;

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		if (given[role] && !exists(all, given[role]))
			return error_set(
				error, -ENOENT,
				"--%s %s is not a directory on the host; give it one on that filesystem",
				fs_role_name(role), given[role]);
	}
	for (enum object_kind kind = 0; kind < HOOKED_OBJECTS; kind++)
		all->pinned_hooks |= (unsigned)links_pinned(all->hooks->pins, kind) << kind;
	set_path(&all->fs[FS_NODE], given[FS_NODE]
					    ?: exists(all, all->kubelet_dir) ? all->kubelet_dir
									     : "/");
	set_path(&all->fs[FS_IMAGE], given[FS_IMAGE] ?: layers_dir);
	return 0;
}

void filesystems_end_opening(struct filesystems *all)
{
	all->is_open = true;
	/* Programs for a type that neither filesystem has any more would cost time for nothing. */
	for (enum object_kind kind = OBJECT_EXT4; kind < HOOKED_OBJECTS; kind++) {
		if (!all->hooks->sets[kind].first)
			hooks_detach(all->hooks, kind);
	}
}

void filesystems_note_kubelet_dir(struct filesystems *all)
{
	set_path(&all->fs[FS_NODE], all->given[FS_NODE] ?: all->kubelet_dir);
}

void filesystems_follow_kubelet_dir(struct filesystems *all, bool was_seen)
{
	struct watched_fs *fs = &all->fs[FS_NODE];
	AUTO(close_fd) int fd = -1;

	if (all->given[FS_NODE] || (fs->present && !streq(fs->path, "/")))
		return;
	fd = path_open_cached(all->host_fd, all->kubelet_dir);
	set_path(fs, fd >= 0 || (fd == -EAGAIN && was_seen) ? all->kubelet_dir : "/");
}

bool filesystems_note_layers(struct filesystems *all, const char *layers_dir)
{
	if (all->given[FS_IMAGE] || all->fs[FS_IMAGE].present)
		return false;
	set_path(&all->fs[FS_IMAGE], layers_dir);
	return true;
}

/* By the driver's name: an ext2 mount has ext4's magic, but may have a driver without our hooks. */
static bool is_countable(const struct fs_reading *reading, enum object_kind *kind)
{
	const char *type = reading->probe.type;

	*kind = streq(type, "xfs") ? OBJECT_XFS : OBJECT_EXT4;
	return *kind == OBJECT_XFS || streq(type, "ext4") || streq(type, "ext3");
}

/*
 * Unless it `may_wait`, it returns -EAGAIN where a disk or a server would be asked. The path is
 * opened anew each time: a descriptor that we kept would block an unmount.
 */
static int read_path(const struct filesystems *all, const char *path, enum probe_user user,
		     bool may_wait, struct fs_reading *reading)
{
	AUTO(close_fd)
	int fd =
		may_wait ? path_open_dir(all->host_fd, path) : path_open_cached(all->host_fd, path);
	struct fs_reading now = {};
	int r = fd < 0 ? fd : call_identify(all->maps, fd, user, &now.probe);
	enum object_kind kind;

	if (r < 0)
		return r;
	/* ext4 and XFS answer statfs from memory. */
	if (!may_wait && !is_countable(&now, &kind))
		return -EAGAIN;
	if (now.probe.identity == reading->probe.identity)
		now.usage = reading->usage;
	r = fs_usage_read(fd, &now.usage);
	if (r == 0)
		*reading = now;
	return r;
}

static bool reading_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct reading_job *slow = (struct reading_job *)job;

	(void)deadline_ms;
	slow->result = read_path(slow->all, slow->path, PROBE_WORKER, true, &slow->reading);
	return true;
}

/* Returns -EAGAIN while the only reading to be had is one that the finder has yet to bring. */
static int take_reading(struct filesystems *all, struct watched_fs *fs, struct fs_reading *reading)
{
	struct reading_job *slow = (struct reading_job *)fs->slow_reading;
	int r = fs->path ? read_path(all, fs->path, PROBE_LOOP, !all->is_open, reading) : -ENOENT;

	if (r != -EAGAIN) {
		job_free(&fs->slow_reading);
		return r;
	}
	if (slow) {
		if (!job_done(&slow->job))
			return r;
		*reading = slow->reading;
		r = slow->result;
		job_free(&fs->slow_reading);
	}
	slow = xcalloc(1, sizeof(*slow));
	*slow = (struct reading_job){ { .step = reading_step }, all, .reading = *reading };
	slow->path = arena_strdup(&slow->job.arena, fs->path);
	fs->slow_reading = &slow->job;
	worker_submit(all->finder, fs->slow_reading);
	return r;
}

int filesystem_read(struct filesystems *all, enum fs_role role, struct error *error)
{
	struct watched_fs *fs = &all->fs[role];
	const struct watched_fs *nodefs = &all->fs[FS_NODE];
	struct fs_reading now = fs->reading;
	int r = take_reading(all, fs, &now);
	bool present = r == 0 && (role == FS_NODE || !nodefs->present ||
				  now.probe.dev != nodefs->reading.probe.dev);
	bool same = all->is_open && present == fs->present &&
		    (!present || now.probe.identity == fs->reading.probe.identity);

	fs->answered |= r != -EAGAIN;
	fs->stale = r < 0;
	if (r == -EAGAIN && all->is_open)
		return 0;
	/* Being out of descriptors for a moment is no reason to drop counts. */
	if (r < 0 && r != -ENOENT && r != -ENOTDIR)
		return error_set(error, r, "cannot read %s at %s: %s; check --host-root and --%s",
				 fs_role_name(role), fs->path, strerror(-r), fs_role_name(role));
	fs->reading = now;
	if (same && (!*fs->problem.text || clock_now_ms() < fs->retry_ms))
		return 0;

	fs->present = present;
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		fs->used[resource] = present ? fs_room_used(&now.usage.of[resource]) : 0;
	return 1;
}

/* Whether the pinned counts are of this very mount, and no event of it has been missed. */
static bool counts_carry_over(const struct filesystems *all, enum fs_role role)
{
	const volatile struct nt_filesystem *pinned = &all->maps->control->fs[role];
	const struct watched_fs *fs = &all->fs[role];
	enum object_kind kind;

	return !all->is_open && fs->present && is_countable(&fs->reading, &kind) &&
	       pinned->identity == fs->reading.probe.identity &&
	       pinned->dev == fs->reading.probe.dev && (all->pinned_hooks & 1U << kind);
}

bool filesystem_has_old_counts(const struct filesystems *all, enum fs_role role)
{
	return all->maps->control->fs[role].identity && !counts_carry_over(all, role);
}

static int start_counting(struct filesystems *all, enum fs_role role, struct error *error)
{
	volatile struct nt_filesystem *pinned = &all->maps->control->fs[role];
	struct watched_fs *fs = &all->fs[role];
	int r;

	fs->counted[FS_INODES] = fs->counted[FS_BYTES] = false;
	fs->bytes_problem = NULL;
	fs->counts_anew[FS_INODES] = !counts_carry_over(all, role);
	fs->counts_anew[FS_BYTES] = fs->counts_anew[FS_INODES] || !all->maps->resumed[MAP_SIZES];
	if (filesystem_has_old_counts(all, role)) {
		log_info(
			"%s is no longer the mount that was counted; its counts start from nothing",
			fs_role_name(role));
		r = call_forget_filesystem(all->maps, role);
		if (r < 0)
			return error_set(
				error, r,
				"cannot drop the old counts of %s: %s; run `nodetally cleanup`",
				fs_role_name(role), strerror(-r));
	}
	if (!fs->present)
		return 0;
	if (!is_countable(&fs->reading, &fs->kind)) {
		log_warn(
			"%s (%s) is %s: its inodes and bytes are not counted, and no pod is evicted for them; only ext4 and XFS are",
			fs_role_name(role), fs->path, fs->reading.probe.type);
		return 0;
	}

	r = hooks_attach(all->hooks, fs->kind, error);
	if (r < 0)
		return r;
	if (all->size_hooks)
		fs->bytes_problem = size_hooks_attach(all->size_hooks, fs->kind);
	if (fs->bytes_problem)
		log_error("the bytes of %s are not counted: %s", fs_role_name(role),
			  fs->bytes_problem);
	pinned->identity = fs->reading.probe.identity;
	pinned->magic = fs->reading.usage.magic;
	pinned->dev = fs->reading.probe.dev;
	fs->counted[FS_INODES] = true;
	fs->counted[FS_BYTES] = all->size_hooks && !fs->bytes_problem;
	log_info("counting inodes on %s: %s, %s%s", fs_role_name(role), fs->path,
		 fs->reading.probe.type, fs->counted[FS_BYTES] ? "; bytes too" : "");
	return 0;
}

int filesystem_start_counting(struct filesystems *all, enum fs_role role, struct error *error)
{
	struct watched_fs *fs = &all->fs[role];
	int r = start_counting(all, role, error);

	fs->problem = r < 0 ? *error : (struct error){};
	fs->retry_pause_ms =
		r < 0 ? MIN(2 * fs->retry_pause_ms ?: FIRST_RETRY_MS, LAST_RETRY_MS) : 0;
	fs->retry_ms = clock_now_ms() + fs->retry_pause_ms;
	return r;
}

void filesystem_sample(struct filesystems *all, enum gauge_id id, int64_t gained)
{
	struct watched_fs *fs = &all->fs[gauge_role(id)];
	enum fs_resource resource = gauge_resource(id);
	struct fs_room *room = &fs->reading.usage.of[resource];

	if (fs->stale)
		room->free = MIN((uint64_t)MAX((int64_t)room->free - gained, 0),
				 room->total - room->reserved);
	fs->used_gained[resource] += (int64_t)(fs_room_used(room) - fs->used[resource]);
	fs->used[resource] = fs_room_used(room);
}

static struct gauge describe(const struct watched_fs *fs, enum fs_resource resource)
{
	const struct fs_room *room = &fs->reading.usage.of[resource];
	const char *own_problem = resource == FS_BYTES ? fs->bytes_problem : NULL;

	if (!fs->present)
		return (struct gauge){ .type = "", .path = "" };
	return (struct gauge){
		.present = true,
		.counted = fs->counted[resource],
		.problem = *fs->problem.text ? fs->problem.text : own_problem,
		.blocks_full = resource == FS_INODES && fs->reading.usage.blocks_full,
		.type = fs->reading.probe.type,
		.path = fs->path,
		.total = room->total,
		.free = room->free,
		.reserved = room->reserved,
		.unattributed = fs->used[resource],
		.counts_anew = fs->counts_anew[resource],
		.used_growth.gained = fs->used_gained[resource],
	};
}

void filesystems_report(struct filesystems *all, struct snapshot *snapshot)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		struct watched_fs *fs = &all->fs[gauge_role(id)];
		enum fs_resource resource = gauge_resource(id);

		snapshot->gauges[id] = describe(fs, resource);
		if (resource == FS_BYTES)
			snapshot->gauges[id].inode_bytes =
				filesystem_inode_bytes(all, gauge_role(id));
		fs->used_gained[resource] = 0;
		fs->counts_anew[resource] = false;
	}
}
