#include "ledger/filesystems.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "host/paths.h"
#include "ledger/accounts.h"
#include "ledger/dirs.h"
#include "ledger/discovery.h"
#include "ledger/stakes.h"
#include "ledger/upkeep.h"

/* By the driver's name: an ext2 mount has ext4's magic, but may have a driver without our hooks. */
static bool hooks_for(const struct nt_probe *probe, enum object_kind *kind)
{
	*kind = streq(probe->type, "xfs") ? OBJECT_XFS : OBJECT_EXT4;
	return *kind == OBJECT_XFS || streq(probe->type, "ext4") || streq(probe->type, "ext3");
}

bool filesystems_role_of(const struct ledger *ledger, dev_t dev, enum fs_role *role)
{
	uint32_t kernel_dev = major(dev) << 20 | minor(dev);

	for (enum fs_role fs = 0; fs < FS_ROLES; fs++) {
		if (ledger->fs[fs].counted && ledger->fs[fs].probe.dev == kernel_dev) {
			*role = fs;
			return true;
		}
	}
	return false;
}

/* The path is opened anew each time: a descriptor that we kept would block an unmount. */
static int look(struct ledger *ledger, const char *path, struct nt_probe *probe,
		struct fs_usage *usage)
{
	AUTO(close_fd) int fd = path_open_on_host(ledger->host_fd, path, O_PATH | O_DIRECTORY);
	int rc = fd < 0 ? fd : call_identify(&ledger->calls, fd, probe);

	return rc < 0 ? rc : fs_usage_read(fd, usage);
}

static int forget(struct ledger *ledger, enum fs_role role)
{
	int rc;

	worker_stop(&ledger->worker);
	dirs_drop_jobs(ledger);
	upkeep_drop_jobs(ledger);
	dirs_forget_filesystem(ledger, role);
	rc = call_forget_filesystem(&ledger->calls, role);
	accounts_forget_filesystem(ledger, role);
	stakes_forget_filesystem(ledger, role);
	return MIN(worker_start(&ledger->worker), rc);
}

/* Whether the pinned counts are of this very mount, and no event of it has been missed. */
static bool counts_carry_over(const struct ledger *ledger, enum fs_role role, enum object_kind kind)
{
	const volatile struct nt_filesystem *pinned = &ledger->maps.control->fs[role];
	const struct nt_probe *probe = &ledger->fs[role].probe;

	return pinned->identity == probe->identity && pinned->dev == probe->dev &&
	       (ledger->pinned_hooks & 1U << kind);
}

static int start_counting(struct ledger *ledger, enum fs_role role, struct error *error)
{
	volatile struct nt_filesystem *pinned = &ledger->maps.control->fs[role];
	struct watched_fs *fs = &ledger->fs[role];
	enum object_kind kind = OBJECT_EXT4;
	bool countable = fs->present && hooks_for(&fs->probe, &kind);
	int rc = 0;

	fs->counted = false;
	fs->counts_anew = !(countable && ledger->opening && counts_carry_over(ledger, role, kind));
	if (pinned->identity && fs->counts_anew) {
		log_info(
			"%s is no longer the mount that was counted; its counts start from nothing",
			fs_role_name(role));
		rc = forget(ledger, role);
	}
	if (rc < 0)
		return error_set(error, rc,
				 "cannot drop the old counts of %s: %s; run `nodetally cleanup`",
				 fs_role_name(role), strerror(-rc));
	if (fs->present && !countable)
		log_warn(
			"%s (%s) is %s: its inodes are not counted, and no pod is evicted for them; only ext4 and XFS are",
			fs_role_name(role), fs->path, fs->probe.type);
	if (!countable)
		return 0;

	rc = hooks_attach(&ledger->hooks, kind, error);
	if (rc < 0)
		return rc;
	pinned->identity = fs->probe.identity;
	pinned->magic = fs->usage.magic;
	pinned->dev = fs->probe.dev;
	fs->counted = true;
	discovery_restart(ledger);
	log_info("counting inodes on %s: %s, %s", fs_role_name(role), fs->path, fs->probe.type);
	return 0;
}

static int read_filesystem(struct ledger *ledger, enum fs_role role, bool first,
			   struct error *error)
{
	struct watched_fs *fs = &ledger->fs[role];
	const struct watched_fs *nodefs = &ledger->fs[FS_NODE];
	struct fs_usage usage = fs->usage;
	struct nt_probe probe = {};
	int rc = fs->path ? look(ledger, fs->path, &probe, &usage) : -ENOENT;
	bool present =
		rc == 0 && (role == FS_NODE || !nodefs->present || probe.dev != nodefs->probe.dev);

	/* Being out of descriptors for a moment is no reason to drop counts. */
	if (rc < 0 && rc != -ENOENT && rc != -ENOTDIR)
		return error_set(error, rc, "cannot read %s at %s: %s; check --host-root and --%s",
				 fs_role_name(role), fs->path, strerror(-rc), fs_role_name(role));
	if (!first && present == fs->present &&
	    (!present || probe.identity == fs->probe.identity)) {
		fs->usage = usage;
		return 0;
	}

	fs->present = present;
	fs->probe = probe;
	fs->usage = (struct fs_usage){};
	if (present)
		look(ledger, fs->path, &probe, &fs->usage);
	fs->used = fs->usage.inodes - fs->usage.inodes_free;
	return start_counting(ledger, role, error);
}

static bool exists(const struct ledger *ledger, const char *path)
{
	AUTO(close_fd) int fd = path_open_on_host(ledger->host_fd, path, O_PATH | O_DIRECTORY);

	return fd >= 0;
}

static char *pinned_layers_dir(const struct ledger *ledger)
{
	const struct dir *found = NULL;

	for (const struct dir *dir = ledger->dirs; dir; dir = dir->hh.next) {
		if (dir->location == LOCATION_LAYER && (!found || dir->fs == FS_IMAGE))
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
	int rc = 0;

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

	for (enum fs_role role = 0; role < FS_ROLES && rc == 0; role++)
		rc = read_filesystem(ledger, role, true, error);
	if (rc == 0)
		detach_unused(ledger);
	return rc;
}

void filesystems_close(struct ledger *ledger)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++)
		free(ledger->fs[role].path);
}

static void read_and_report(struct ledger *ledger, enum fs_role role)
{
	struct watched_fs *fs = &ledger->fs[role];
	struct error error;
	bool failed = read_filesystem(ledger, role, false, &error) < 0;

	if (failed && !fs->failing)
		log_error("%s", error.text);
	fs->failing = failed;
}

static void set_path(struct watched_fs *fs, char *path)
{
	free(fs->path);
	fs->path = path;
}

/* A kubelet directory may come after us, or go with its disk. */
static void follow_kubelet_dir(struct ledger *ledger)
{
	struct watched_fs *fs = &ledger->fs[FS_NODE];
	const char *wanted =
		exists(ledger, ledger->config.kubelet_dir) ? ledger->config.kubelet_dir : "/";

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

void filesystems_note_layer(struct ledger *ledger, const char *path)
{
	struct watched_fs *fs = &ledger->fs[FS_IMAGE];

	if (ledger->config.imagefs || fs->present)
		return;
	set_path(fs, path_parent(path));
	read_and_report(ledger, FS_IMAGE);
}
