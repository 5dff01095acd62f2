#include "ledger/claims.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "host/paths.h"

struct replace_job {
	struct worker_job job;
	struct claims *claims;
	uint32_t slot;
	struct nt_dir dir;
};

enum fs_role claims_role_of(const struct claims *claims, dev_t dev)
{
	for (enum fs_role fs = 0; fs < FS_ROLES; fs++)
		if (claims->maps->control->fs[fs].dev == kernel_dev(dev))
			return fs;
	return FS_ROLES;
}

static void announce(struct claims *claims, const struct claimed *claimed)
{
	enum claimant claimant = claims_is_image_entry(&claimed->entry) ? FOR_IMAGES : FOR_PODS;

	pthread_mutex_lock(&claims->lock);
	*APPEND(claims->made[claimant], claims->made_count[claimant]) = *claimed;
	pthread_mutex_unlock(&claims->lock);
}

struct claimed *claims_take(struct claims *claims, enum claimant claimant, size_t *count)
{
	struct claimed *made;

	pthread_mutex_lock(&claims->lock);
	made = TAKE(claims->made[claimant]);
	*count = claims->made_count[claimant];
	claims->made_count[claimant] = 0;
	pthread_mutex_unlock(&claims->lock);
	return made;
}

/* The slot of the directory whose root that inode is, or 0. */
static uint32_t slot_rooted_at(const struct maps *maps, enum fs_role fs, uint64_t ino,
			       struct nt_dir *owner)
{
	uint32_t slot = call_owner_of(maps, fs, ino);

	if (!slot || bpf_map_lookup_elem(maps->fd[MAP_DIRS], &slot, owner) < 0 ||
	    owner->root_ino != ino)
		return 0;
	return slot;
}

enum root_owner claims_root_owner(const struct claims *claims, enum fs_role fs, uint64_t ino,
				  uint32_t *slot)
{
	struct nt_dir owner;

	*slot = slot_rooted_at(claims->maps, fs, ino, &owner);
	if (!*slot || !*owner.pod_uid)
		return ROOT_OF_NOBODY;
	return claims_is_image_entry(&owner) ? ROOT_OF_IMAGES : ROOT_OF_POD;
}

/* The root gets its owner here and now, so that nothing made in it waits for the walk. */
static int start(struct claims *claims, struct claimed *claimed, int fd)
{
	const struct maps *maps = claims->maps;
	int taken = NT_NO_ROOM;

	claimed->slot = call_claim_for_directory(maps);
	if (!claimed->slot ||
	    bpf_map_update_elem(maps->fd[MAP_DIRS], &claimed->slot, &claimed->entry, BPF_ANY) < 0) {
		__sync_fetch_and_add(&maps->control->lost.owners_full, 1);
	} else {
		taken = call_take(maps, fd, claimed->slot, claimed->recent);
	}
	if (taken >= 0) {
		claimed->is_new = true;
		announce(claims, claimed);
		return 1;
	}
	if (claimed->slot)
		call_release_directory(maps, claimed->slot);
	return taken == NT_NO_ROOM ? -ENOSPC : 0;
}

int claims_make(struct claims *claims, const struct claim *claim, int fd)
{
	struct claimed claimed = { .recent = claim->recent, .repairing = claim->replaces };
	struct nt_dir *entry = &claimed.entry, owner;
	struct stat st;
	enum fs_role role = fstat(fd, &st) == 0 ? claims_role_of(claims, st.st_dev) : FS_ROLES;

	if (role == FS_ROLES)
		return 0;
	*entry = (struct nt_dir){ .root_ino = st.st_ino, .fs = role, .location = claim->location };
	snprintf(entry->pod_uid, sizeof(entry->pod_uid), "%s", claim->pod_uid);
	if (snprintf(entry->path, sizeof(entry->path), "%s", claim->path) >=
	    (int)sizeof(entry->path)) {
		log_debug("cannot count %s: its path is too long", claim->path);
		__sync_fetch_and_add(&claims->maps->control->lost.walk, 1);
		return 0;
	}

	claimed.slot = slot_rooted_at(claims->maps, role, st.st_ino, &owner);
	if (claimed.slot && owner.state == NT_DIR_SUPERSEDED)
		claimed.slot = 0;
	if (claimed.slot == claim->replaces)
		return start(claims, &claimed, fd);
	if (claimed.slot && claim->certain && !streq(owner.pod_uid, entry->pod_uid))
		announce(claims, &claimed);
	return 0;
}

void claims_make_by_path(struct claims *claims, const struct claim *claim)
{
	AUTO(close_fd)
	int fd = path_open_dir(claims->host_fd, claim->path);

	if (fd >= 0)
		claims_make(claims, claim, fd);
}

struct nt_dir claims_image_entry(const char *path, enum fs_role fs, uint64_t root_ino)
{
	struct nt_dir entry = { .pod_uid = IMAGES_ID,
				.root_ino = root_ino,
				.fs = fs,
				.location = IMAGE_DIR_UNWALKED,
				.state = NT_DIR_SUPERSEDED };

	snprintf(entry.path, sizeof(entry.path), "%s", path);
	return entry;
}

bool claims_is_image_entry(const struct nt_dir *entry)
{
	return memcmp(entry->pod_uid, IMAGES_ID, sizeof(IMAGES_ID)) == 0 && entry->fs < FS_ROLES;
}

uint32_t claims_make_for_images(struct claims *claims, const char *path, int fd, bool recent)
{
	struct claimed claimed = { .recent = recent };
	struct stat st;
	enum fs_role role = fstat(fd, &st) == 0 ? claims_role_of(claims, st.st_dev) : FS_ROLES;

	if (role == FS_ROLES || strlen(path) >= sizeof(claimed.entry.path))
		return 0;
	claimed.entry = claims_image_entry(path, role, st.st_ino);
	return start(claims, &claimed, fd) > 0 ? claimed.slot : 0;
}

/* A directory whose root is gone gets no new slot: it is in the middle of being deleted. */
static bool replace_step(struct worker_job *job, uint64_t deadline_ms)
{
	const struct replace_job *replace = (struct replace_job *)job;
	const struct nt_dir *dir = &replace->dir;
	struct claim claim = { dir->pod_uid, dir->location, dir->path, .replaces = replace->slot };

	(void)deadline_ms;
	claims_make_by_path(replace->claims, &claim);
	return true;
}

struct worker_job *claims_replace_job(struct claims *claims, uint32_t slot,
				      const struct nt_dir *dir)
{
	struct replace_job *replace = xcalloc(1, sizeof(*replace));

	*replace = (struct replace_job){ { .step = replace_step }, claims, slot, *dir };
	return &replace->job;
}
