/*
 * The slots of nt_owners that are in use, through which the kernel's counts reach accounts. Inodes
 * for which nt_inodes had no room count too, from nt_overflow, as far as they are certain.
 */
#pragma once

#include "ledger/accounts.h"
#include "ledger/filesystems.h"

/* How long a slot or a removed cgroup stays after its last use, for programs still under way. */
#define QUARANTINE_MS 2000

/* What an owner has made for which nt_inodes had no room: how much of it may still exist. */
struct slot_overflow {
	uint64_t most, least;
	uint64_t unwalked; /* and at most so many older inodes */
};

/* Part of a cgroup, a directory, a volume or a share, which sets the first four fields. */
struct owner_slot {
	struct account *account; /* that its inodes count for; NULL: they are unattributed */
	struct account *volume;	 /* of a share: that they count for as well; else NULL */
	bool is_dir;
	bool disowned;	/* they are unattributed, though no sweep has emptied the slot yet */
	bool is_ending; /* it is empty, and about to be cleared and given up */

	uint64_t
		cgroup_new_ms; /* when its cgroup appeared; 0 if before the agent, or it has none */

	uint32_t index;				/* 0 while it is not bound */
	const volatile struct nt_owner *counts; /* its entry in the mapped nt_owners, or NULL */
	const volatile struct nt_owner_bytes *bytes; /* and in nt_bytes */
	uint32_t net[GAUGES];	      /* inodes or KiB, made less freed, at the last sample */
	uint32_t kib_freed[FS_ROLES]; /* likewise */
	int64_t spare[FS_ROLES];      /* in bytes */
	struct slot_overflow overflow[FS_ROLES];
	UT_hash_handle hh;
};

struct owner_slots {
	const struct maps *maps;
	struct accounts *accounts;
	struct filesystems *filesystems;

	struct owner_slot *bound;	   /* by index */
	uint64_t overflow_taken[FS_ROLES]; /* at the last reading of nt_overflow */
	uint64_t sampled_ms;
};

/* What the slot has gained so far counts as growth only if it is `fresh`. Index 0 unbinds. */
void slot_bind(struct owner_slots *slots, struct owner_slot *slot, uint32_t index, bool fresh);

struct owner_slot *slot_find(const struct owner_slots *slots, uint32_t index);

/* Which part of its account's holding it is. */
enum part slot_part(const struct owner_slot *slot);

/* Its inodes in nt_inodes, on one filesystem. */
uint64_t slot_live(const struct owner_slot *slot, enum fs_role fs);

/* The same for any gauge. */
uint64_t slot_amount(const struct owner_slot *slot, enum gauge_id id);

/* Its inodes or KiB, made less freed. It may wrap in a long life; differences stay right. */
uint32_t slot_net(const struct owner_slot *slot, enum gauge_id id);

/* Of a slot that has an account. */
enum part slot_part(const struct owner_slot *slot);

/* How many entries of nt_inodes and nt_sizes name it. It can be freed only when none does. */
uint64_t slot_total(const struct owner_slot *slot);

/* Those of all slots, in one of the two. */
uint64_t slots_total(const struct owner_slots *slots, enum nt_family family);

/* Each adds what has changed since its last call to the accounts' gains. */
void slots_sample(struct owner_slots *slots, uint64_t now_ms);
void slots_read_overflow(struct owner_slots *slots);

/* For when the counts of a filesystem are dropped. */
void slots_forget_filesystem(struct owner_slots *slots, enum fs_role fs);

/*
 * Moves what it has from the gauge's unattributed to its account's holder, and returns how much,
 * without metadata. A directory that has no inode makes no holder.
 */
uint64_t slot_report(const struct owner_slot *slot, enum gauge_id id, enum location location,
		     struct snapshot *snapshot);

/* Once all are reported: no holder can have more hidden inodes than there may be. */
void slots_limit_hidden(const struct owner_slots *slots, struct snapshot *snapshot);
