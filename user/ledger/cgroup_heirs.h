/*
 * What becomes of a removed cgroup. A sweep gives its inodes to its heir, the nearest ancestor that
 * has not ended. Then it is folded: its counters are added to its parent's, and its entry and slot
 * are freed.
 */
#pragma once

#include "ledger/cgroup_table.h"

/* Removed cgroups that still own inodes. */
struct cgroup_orphans {
	size_t count;
	uint64_t longest_ms; /* since one of them was removed */
};

struct cgroup_fate {
	bool has_ended;
	uint64_t heir_id;	 /* if it has */
	struct account *account; /* its own, or its heir's; NULL if that is not known */
};

/*
 * Passes the table's `ending` cgroups, which live no more, to their heirs. With `anew`, the heirs
 * of those that ended earlier are chosen again.
 */
void cgroup_heirs_settle(struct cgroup_table *table, bool anew);

/*
 * Folds those that are ready, if they were seen to end by `whole_ms`. Call it right after a sample
 * of the slots. While `sweeping`, no slot is freed. Returns whether one was.
 */
bool cgroup_heirs_fold(struct cgroup_table *table, bool sweeping, uint64_t whole_ms,
		       uint64_t now_ms);

struct cgroup_orphans cgroup_heirs_count_orphans(const struct cgroup_table *table, uint64_t now_ms);

/* For a sweep: sets each orphan's slot in `heirs` to its heir's, or to 0 if none can be had. */
void cgroup_heirs_name(const struct cgroup_table *table, uint16_t *heirs, uint64_t now_ms);

/* The same for one cgroup that has ended. Its heir then has an entry in nt_cgroups. */
uint32_t cgroup_heirs_slot(const struct cgroup_table *table, uint64_t id);

/* One that is not in the table yet has not ended, if it has an entry. */
struct cgroup_fate cgroup_heirs_fate(const struct cgroup_table *table, uint64_t id);

/* A cgroup is not folded while it is held (1) more often than let go (-1). False if unknown. */
bool cgroup_heirs_hold(struct cgroup_table *table, uint64_t id, int change);
