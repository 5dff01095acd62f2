/*
 * What each cgroup has in each volume. It counts for both while the cgroup lives, or its pod does.
 * After that it is the volume's alone, and a sweep empties the slot.
 */
#pragma once

#include "ledger/cgroup_heirs.h"
#include "ledger/host_volumes.h"

/* An entry of nt_shares. */
struct share {
	UT_hash_handle hh; /* by slot.index */
	struct owner_slot slot;
	struct nt_share_key key;
	bool holds_cgroup;
	uint64_t ended_ms; /* when we saw that its cgroup had; 0 before */
	uint64_t heir_id;  /* then the cgroup that goes on in its pod, or 0 */
};

struct shares {
	const struct maps *maps;
	struct owner_slots *slots;
	struct cgroup_table *cgroups;
	const struct host_volumes *volumes;

	struct share *table;
	bool has_loaded;
};

void shares_close(struct shares *shares);

/* Call it when cgroups have changed, and to `reread` nt_shares when there may be new shares. */
void shares_follow(struct shares *shares, bool reread, uint64_t now_ms);

/* Frees those that nothing can be added to, unless a job that moves inodes is `busy`. */
void shares_tick(struct shares *shares, bool busy, uint64_t now_ms);

/* Adds those whose cgroup has ended, and that still own something. */
void shares_count_orphans(const struct shares *shares, struct cgroup_orphans *orphans,
			  uint64_t now_ms);

/* For a sweep: sets each such slot in `heirs` to that of its heir. */
void shares_name_heirs(const struct shares *shares, uint16_t *heirs, uint64_t now_ms);

/* Adds each to its writer's holder and to its volume's. */
void shares_report(const struct shares *shares, struct snapshot *snapshot);
