#include "ledger/volume_claims.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/log.h"
#include "host/paths.h"

uint32_t volume_rooted_at(const struct maps *maps, enum fs_role fs, uint64_t ino,
			  struct nt_volume *entry)
{
	uint32_t slot = maps->within->volume[call_owner_of(maps, fs, ino)];
	struct nt_volume found;

	entry = entry ?: &found;
	if (!slot || bpf_map_lookup_elem(maps->fd[MAP_VOLUMES], &slot, entry) < 0 ||
	    entry->root_ino != ino)
		return 0;
	return slot;
}

/*
 * The root is taken here and now, so that nothing made in it waits for the walk. It is the volume's
 * alone: whoever made it, often the kubelet, is no writer for that.
 */
static bool volume_start(struct claims *claims, const struct nt_volume *entry, int fd,
			 uint32_t maker)
{
	const struct maps *maps = claims->maps;
	uint32_t slot = call_claim_for_volume(maps);
	bool has_entry =
		slot && bpf_map_update_elem(maps->fd[MAP_VOLUMES], &slot, entry, BPF_ANY) == 0;

	if (has_entry) {
		call_move(maps, entry->fs, entry->root_ino, maker, slot);
		call_take(maps, fd, slot, false);
		__atomic_add_fetch(&claims->volumes_made, 1, __ATOMIC_RELEASE);
		return true;
	}
	log_debug("cannot count the volume %s: there are too many", entry->path);
	if (slot)
		call_release(maps, slot);
	return false;
}

char *volume_claim(struct claims *claims, const char *path)
{
	const struct maps *maps = claims->maps;
	AUTO(close_fd) int fd = path_open_dir(claims->host_fd, path);
	struct stat st;
	enum fs_role fs =
		fd >= 0 && fstat(fd, &st) == 0 ? claims_role_of(claims, st.st_dev) : FS_ROLES;
	uint32_t maker = fs == FS_ROLES ? 0 : call_owner_of(maps, fs, st.st_ino);
	struct nt_volume entry;

	if (fs == FS_ROLES || strlen(path) >= sizeof(entry.path) ||
	    maps->owners[maker].cgroup_id == NT_OWNER_DIRECTORY)
		return NULL;
	if (volume_rooted_at(maps, fs, st.st_ino, &entry))
		return xstrndup(entry.path, sizeof(entry.path) - 1);
	entry = (struct nt_volume){ .root_ino = st.st_ino, .fs = fs };
	strcpy(entry.path, path);
	return volume_start(claims, &entry, fd, maker) ? xstrdup(path) : NULL;
}
