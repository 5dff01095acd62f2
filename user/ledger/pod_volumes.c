#include "ledger/pod_volumes.h"

#include <bpf/bpf.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/log.h"
#include "host/paths.h"

static struct pod_volume *volume_find(const struct pod_volumes *volumes, const struct account *pod,
				      const char *place)
{
	for (struct pod_volume *volume = volumes->list; volume; volume = volume->next)
		if (volume->pod == pod && streq(volume->place, place))
			return volume;
	return NULL;
}

struct pod_volume *pod_volumes_add(struct pod_volumes *volumes, struct account *pod,
				   const char *place, bool listed)
{
	struct pod_volume *volume = volume_find(volumes, pod, place);

	if (!volume) {
		volume = xcalloc(1, sizeof(*volume));
		*volume = (struct pod_volume){ .place = xstrdup(place), .path = xstrdup(place) };
		account_assign(&volume->pod, pod);
		DL_APPEND(volumes->list, volume);
	}
	volume->listed |= listed;
	return volume;
}

void pod_volumes_drop(struct pod_volumes *volumes, const struct account *pod)
{
	struct pod_volume *volume, *next;

	DL_FOREACH_SAFE(volumes->list, volume, next) {
		if (volume->pod != pod)
			continue;
		DL_DELETE(volumes->list, volume);
		account_assign(&volume->pod, NULL);
		free(volume->place);
		free(volume->path);
		free(volume->location.root);
		free(volume);
	}
}

bool pod_volumes_any_listed(const struct pod_volumes *volumes, const struct account *pod)
{
	for (const struct pod_volume *volume = volumes->list; volume; volume = volume->next)
		if (volume->pod == pod && volume->listed)
			return true;
	return false;
}

/* The first search only locates a volume. A later one claims it, unless it turned out lent. */
void pod_volumes_seek(const struct pod_volumes *volumes, const struct account *pod,
		      struct arena *arena, struct sought_pod *sought)
{
	for (const struct pod_volume *volume = volumes->list; volume; volume = volume->next) {
		if (volume->pod != pod)
			continue;
		*ARENA_APPEND(arena, sought->volumes, sought->volume_count) =
			(struct sought_volume){
				.place = arena_strdup(arena, volume->place),
				.is_own = volume->location.root &&
					  !pod_volumes_share(volumes, pod, volume->path),
			};
	}
}

static uint64_t loan_key(const struct pod_volume *volume)
{
	return volume->pod->key ^ hash_text(volume->location.root);
}

static bool loan_is_pinned(const struct pod_volumes *volumes, const struct pod_volume *volume)
{
	uint64_t key = loan_key(volume);
	struct nt_loan loan;

	return bpf_map_lookup_elem(volumes->maps->fd[MAP_LOANS], &key, &loan) == 0;
}

void pod_volume_lend(struct pod_volumes *volumes, struct pod_volume *volume)
{
	struct nt_loan loan = {};

	volume->lent = true;
	snprintf(loan.pod_uid, sizeof(loan.pod_uid), "%s", volume->pod->id);
	if (volume->location.root &&
	    bpf_map_update_elem(volumes->maps->fd[MAP_LOANS], &(uint64_t){ loan_key(volume) },
				&loan, BPF_ANY) < 0)
		log_warn("a restart will forget that pod %s shares a volume: nt_loans has no room",
			 volume->pod->id);
}

bool pod_volumes_take_found(struct pod_volumes *volumes, const struct account *pod,
			    const struct sought_pod *sought)
{
	bool any_new = false;

	for (size_t i = 0; i < sought->volume_count; i++) {
		struct sought_volume *found = &sought->volumes[i];
		struct pod_volume *volume = volume_find(volumes, pod, found->place);
		bool is_new;

		if (!volume || !found->location.root)
			continue;
		is_new = !volume->location.root;
		free(volume->path);
		free(volume->location.root);
		volume->path = xstrdup(found->path);
		volume->location =
			(struct host_mount){ found->location.dev, xstrdup(found->location.root) };

		/* A loan's key needs the location, so only now can it be pinned or looked up. */
		if (is_new && volume->lent)
			pod_volume_lend(volumes, volume);
		else if (is_new)
			volume->lent = loan_is_pinned(volumes, volume);
		any_new |= is_new;
	}
	return any_new;
}

bool pod_volume_overlaps(const struct pod_volumes *volumes, const struct pod_volume *volume)
{
	for (const struct pod_volume *other = volumes->list; other; other = other->next)
		if (other->pod != volume->pod &&
		    (host_mount_holds(&volume->location, &other->location) ||
		     host_mount_holds(&other->location, &volume->location)))
			return true;
	return false;
}

bool pod_volumes_share(const struct pod_volumes *volumes, const struct account *pod,
		       const char *path)
{
	for (const struct pod_volume *volume = volumes->list; volume; volume = volume->next)
		if ((volume->pod != pod || volume->lent) &&
		    (path_below(path, volume->path) || path_below(volume->path, path)))
			return true;
	return false;
}

static void prune_loan(const void *key, const void *value, void *context)
{
	struct nt_loan loan = *(const struct nt_loan *)value;
	const struct pod_volumes *volumes = context;

	loan.pod_uid[sizeof(loan.pod_uid) - 1] = '\0';
	if (!account_find(volumes->accounts, loan.pod_uid))
		bpf_map_delete_elem(volumes->maps->fd[MAP_LOANS], key);
}

void pod_volumes_prune_loans(struct pod_volumes *volumes)
{
	map_each(volumes->maps->fd[MAP_LOANS], prune_loan, volumes);
}
