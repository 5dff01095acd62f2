/* Pod directories as owners: their slots, their first walks, and their end. */
#pragma once

#include "ledger/claims.h"
#include "ledger/known_pods.h"
#include "ledger/owner_slots.h"

enum dir_phase {
	DIR_NEW,
	DIR_WALKING,
	DIR_WALKED,
	DIR_ADOPTING,  /* the unlinked files that are open in it are being taken in */
	DIR_REPLACING, /* a repair is giving its root to a new slot */
	DIR_SETTLED,
	DIR_SUPERSEDED, /* it is no owner any more, and a sweep drops what is left in its slot */
};

enum dir_rewalk {
	REWALK_NONE,
	REWALK_ADDING,
	REWALK_FROM_NOTHING,
};

/* An entry of nt_dirs. */
struct owned_dir {
	UT_hash_handle hh;			   /* by slot.index */
	struct owned_dir *prev, *next;		   /* in `pending`, if it `is_pending` */
	struct owned_dir *prev_alike, *next_alike; /* in `of_volumes` or `of_layers`, or NULL */
	struct owner_slot slot;
	char *path;
	uint64_t root_ino;
	enum fs_role fs;
	enum location location;
	enum dir_phase phase;
	bool is_pending;
	bool recent;		/* appeared while we watched */
	bool repairing;		/* its pod's count is whole while it is walked */
	enum dir_rewalk rewalk; /* what a repair wants once the walk under way has ended */
	struct worker_job *walk;
	uint64_t empty_ms; /* since when it has had no inodes; 0 while it has */
	uint64_t fewest;   /* of a volume: its fewest inodes since its pod left; 0 before */
};

struct dirs {
	int host_fd, cgroups_fd;
	const struct maps *maps;
	struct worker *walker;
	struct claims *claims;
	struct accounts *accounts;
	struct owner_slots *slots;
	const struct pod_volumes *volumes;
	const struct known_pods *pods;

	struct owned_dir *table;
	struct owned_dir *pending;    /* those that the last tick did not find settled */
	struct owned_dir *of_volumes; /* the generic ephemeral volumes */
	struct owned_dir *of_layers;
	uint64_t checked_ms; /* when all were last checked for their end */
	struct worker_job *adoption;
	size_t batched_bytes; /* the walker's */

	/* As of the last tick. */
	bool unsettled;		/* a directory has yet to reach DIR_SETTLED */
	bool old_unsettled;	/* one that is not recent has, or may yet be found */
	uint64_t first_pass_ms; /* when one of those last had yet to be walked once */
	bool seeded;		/* see struct snapshot */
};

/* Once the workers have been stopped. Takes a zeroed one too. */
void dirs_close(struct dirs *dirs);

/* Reads nt_dirs, as an earlier agent left it. If that took no sizes, all need a first walk. */
int dirs_load(struct dirs *dirs, bool unsized);

/* Takes a slot that counts for nobody any more. A sweep empties it, and then it is freed. */
void dirs_discard(struct dirs *dirs, uint32_t slot, const struct nt_dir *entry);

/* The folder that holds the layers, for the caller to free; or NULL. */
char *dirs_layers_dir(const struct dirs *dirs);

/* Takes in the claims that the workers have made. Returns whether there were any. */
bool dirs_collect(struct dirs *dirs);

/*
 * Collects walks, and frees the slots of directories that are gone. While `searching`,
 * more that are not recent may be found. While `sweeping`, a sweep job runs.
 */
void dirs_tick(struct dirs *dirs, bool searching, bool sweeping, uint64_t now_ms);

/* Call it after each tick, once the caps name the slots that these walks move inodes to. */
void dirs_start_walks(struct dirs *dirs);

/*
 * Has every directory walked again. With `from_nothing` each gets a new slot, and what the walk
 * leaves in the old one does not exist: a sweep drops it.
 */
void dirs_walk_again(struct dirs *dirs, bool from_nothing);

/*
 * A volume's directory can outlast its pod, or be another's too. It stops being an owner once
 * others may write there, and what is made in it counts for its maker again.
 */
void dirs_review_volumes(struct dirs *dirs);

void dirs_forget_filesystem(struct dirs *dirs, enum fs_role fs);

/* Adds every directory to its holder. */
void dirs_report(const struct dirs *dirs, struct snapshot *snapshot);

/* Whether its first pass has yet to end, so that its pod's count is too low. */
bool dir_is_walking(const struct owned_dir *dir);

/* Whether it is a generic ephemeral volume that counts for its pod. */
bool dir_is_volume(const struct owned_dir *dir);
