/*
 * Volumes as holders: their own slots, their walk, and their end. A volume lasts until it is empty,
 * or its room is needed. No eviction waits for its walk, which gives way to every other job.
 */
#pragma once

#include "ledger/capacity.h"
#include "ledger/dirs.h"

/* An entry of nt_volumes. A directory that was made anew has two for a while, with one account. */
struct host_volume {
	UT_hash_handle hh; /* by slot.index */
	struct owner_slot slot;
	struct nt_volume entry;
	uint64_t retry_ms; /* of its walk */
	uint64_t empty_ms; /* since when it and its shares have had nothing; 0 while they have */
	uint64_t total;	   /* of its slots, as of the last tick */
	size_t slot_count;
};

struct host_volumes {
	const struct maps *maps;
	struct worker *walker;
	struct claims *claims;
	const struct capacity *capacity;
	struct accounts *accounts;
	struct owner_slots *slots;
	const struct known_pods *pods;
	struct dirs *dirs;

	struct host_volume *table;
	unsigned collected; /* claims->volumes_made, at the last reading of nt_volumes */
	bool has_loaded;
	struct worker_job *walk;
	uint64_t tended_ms;
};

void host_volumes_close(struct host_volumes *volumes);

/* Reads nt_volumes, as an earlier agent left it. If that took no sizes, all need a walk. */
int host_volumes_open(struct host_volumes *volumes, bool unsized);

/* Takes in those that the finder has claimed. Returns whether there were any. */
bool host_volumes_collect(struct host_volumes *volumes);

struct host_volume *host_volume_find(const struct host_volumes *volumes, uint32_t slot);

/* Whether nothing can be made in it any more, so that its shares can be freed. */
bool host_volume_has_ended(const struct host_volume *volume, uint64_t now_ms);

/* Starts and collects walks, and frees slots. While `sweeping`, none is freed. */
void host_volumes_tick(struct host_volumes *volumes, bool sweeping, uint64_t now_ms);

/* Changes the names in its entry, and pins them. */
void host_volume_rename(const struct host_volumes *volumes, struct host_volume *volume,
			const struct nt_volume *named);

void host_volumes_forget_filesystem(struct host_volumes *volumes, enum fs_role fs);

/* For a sweep: sets the slots that are to be emptied to 0 in `heirs`, if that is not NULL. */
bool host_volumes_name_heirs(const struct host_volumes *volumes, uint16_t *heirs);

/* Adds what no living writer has to each volume's holder. */
void host_volumes_report(const struct host_volumes *volumes, struct snapshot *snapshot);
