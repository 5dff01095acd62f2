/*
 * Makes directories owners. That takes a descriptor, so it is done on a worker, and the loop learns
 * of it afterwards.
 */
#pragma once

#include <sys/types.h>

#include "kernel/map_calls.h"
#include "ledger/worker.h"
#include "model/snapshot.h"

struct claim {
	const char *pod_uid;
	enum location location;
	const char *path;
	bool recent;	   /* the directory appeared while we watched */
	bool certain;	   /* it is this pod's, even if another has claimed it */
	uint32_t replaces; /* the slot that a repair wants it moved out of, or 0 */
};

struct claimed {
	uint32_t slot;
	struct nt_dir entry; /* of a slot that was in use, only `pod_uid` is new */
	bool is_new, recent, repairing;
};

enum claimant {
	FOR_PODS,
	FOR_IMAGES,
	CLAIMANTS,
};

struct claims {
	const struct maps *maps;
	int host_fd;

	pthread_mutex_t lock;
	struct claimed *made[CLAIMANTS];
	size_t made_count[CLAIMANTS];
	unsigned volumes_made; /* see volume_claims.h */
};

/* Which counted filesystem `dev` is, or FS_ROLES if it is none. */
enum fs_role claims_role_of(const struct claims *claims, dev_t dev);

/*
 * Makes the directory behind `fd` an owner, unless it is one or its filesystem is not counted.
 * Returns 1 if it did, -ENOSPC if the maps had no room, and else 0.
 */
int claims_make(struct claims *claims, const struct claim *claim, int fd);

/* The same for the directory at the claim's path, if there is one. */
void claims_make_by_path(struct claims *claims, const struct claim *claim);

/* A job that gives the root of the directory in `slot` to a new slot. */
struct worker_job *claims_replace_job(struct claims *claims, uint32_t slot,
				      const struct nt_dir *dir);

/* Those that the loop does not know of yet, oldest first, for it to free. */
struct claimed *claims_take(struct claims *claims, enum claimant claimant, size_t *count);

/*
 * In nt_dirs an image's layer has IMAGES_ID for a pod, and is always NT_DIR_SUPERSEDED. So any
 * claim of a pod takes it over, and 0.1.0 empties its slot instead of seeing a pod in it. That
 * leaves `location` to say whether it has been walked, by numbers that 0.1.0 accepts.
 */
#define IMAGE_DIR_UNWALKED LOCATION_LOGS
#define IMAGE_DIR_WALKED   LOCATION_OTHER

struct nt_dir claims_image_entry(const char *path, enum fs_role fs, uint64_t root_ino);
bool claims_is_image_entry(const struct nt_dir *entry);

/*
 * Makes the directory behind `fd` an owner for the images, and returns its slot or 0. It must be
 * ROOT_OF_NOBODY, so call it only on the thread that claims for pods.
 */
uint32_t claims_make_for_images(struct claims *claims, const char *path, int fd, bool recent);

enum root_owner {
	ROOT_OF_NOBODY,
	ROOT_OF_POD,
	ROOT_OF_IMAGES,
};

/* Whose directory has this inode for its root, and in which slot. */
enum root_owner claims_root_owner(const struct claims *claims, enum fs_role fs, uint64_t ino,
				  uint32_t *slot);
