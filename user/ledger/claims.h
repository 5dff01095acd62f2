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

struct claims {
	const struct maps *maps;
	int host_fd;

	pthread_mutex_t lock;
	struct claimed *made;
	size_t made_count;
};

/* Which counted filesystem `dev` is, or FS_ROLES if it is none. */
enum fs_role claims_role_of(const struct claims *claims, dev_t dev);

/*
 * Makes the directory behind `fd` an owner, unless it is one or its filesystem is not counted.
 * Returns whether it did.
 */
bool claims_make(struct claims *claims, const struct claim *claim, int fd);

/* The same for the directory at the claim's path, if there is one. */
void claims_make_by_path(struct claims *claims, const struct claim *claim);

/* A job that gives the root of the directory in `slot` to a new slot. */
struct worker_job *claims_replace_job(struct claims *claims, uint32_t slot,
				      const struct nt_dir *dir);

/* Those that the loop does not know of yet, oldest first, for it to free. */
struct claimed *claims_take(struct claims *claims, size_t *count);
