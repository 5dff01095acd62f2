/*
 * Which cgroups there are, whose they are, and what becomes of the removed ones. A sweep gives a
 * removed cgroup's inodes to its heir. Then it is folded: its counters are added to its parent's,
 * and its entry and slot are freed.
 */
#pragma once

#include "ledger/known_pods.h"
#include "ledger/owner_slots.h"
#include "ledger/pace.h"

struct cgroup_scan {
	int cgroups_fd;
	const struct maps *maps;
	struct accounts *accounts;
	struct owner_slots *slots;
	struct known_pods *pods;

	struct scanned_cgroup *table;
	bool has_run;			  /* what is found from now on is new */
	uint64_t now_ms;		  /* of the scan or reading under way */
	uint64_t tree_epoch, owner_epoch; /* those of nt_control, at the last scan */
	uint64_t fold_ms; /* when a removed cgroup may next be ready to fold; 0 for never */
	size_t most_cgroups;
	struct pace pace;
};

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

void cgroup_scan_close(struct cgroup_scan *scan);

/* Whether cgroups have come, gone or taken a slot since the last scan, or one is ready to fold. */
bool cgroup_scan_is_due(const struct cgroup_scan *scan, uint64_t now_ms);

/* Catches up with the tree and with nt_cgroups. While `sweeping`, no slot is freed. */
int cgroup_scan_run(struct cgroup_scan *scan, bool sweeping, uint64_t now_ms);

/* Reads CPU time and inodes created into the accounts. */
void cgroup_scan_read_counters(struct cgroup_scan *scan, uint64_t now_ms);

/* Counts the orphans. If one has lost its last inode, a scan becomes due to fold it. */
struct cgroup_orphans cgroup_scan_check_orphans(struct cgroup_scan *scan, uint64_t now_ms);

/* For a sweep: sets each orphan's slot in `heirs` to its heir's, or to 0 if none can be had. */
void cgroup_scan_name_heirs(const struct cgroup_scan *scan, uint16_t *heirs, uint64_t now_ms);

/* The same for one cgroup that has ended. Its heir then has an entry in nt_cgroups. */
uint32_t cgroup_scan_heir_slot(const struct cgroup_scan *scan, uint64_t id);

/* As of the last scan. One that it has not seen yet has not ended, if it has an entry. */
struct cgroup_fate cgroup_scan_fate(const struct cgroup_scan *scan, uint64_t id);

/* A cgroup is not folded while it is held (1) more often than let go (-1). False if it is unknown.
 */
bool cgroup_scan_hold(struct cgroup_scan *scan, uint64_t id, int change);

/* A sweep has ended, so a scan is due to fold the cgroups that it emptied. */
void cgroup_scan_note_swept(struct cgroup_scan *scan, uint64_t now_ms);

size_t cgroup_scan_count(const struct cgroup_scan *scan);

void cgroup_scan_each_living(const struct cgroup_scan *scan,
			     void (*visit)(uint64_t id, const struct account *, void *context),
			     void *context);

/* The same without those below a pod's own cgroup. */
void cgroup_scan_each_topmost(const struct cgroup_scan *scan,
			      void (*visit)(uint64_t id, const struct account *, void *context),
			      void *context);

/* Adds every cgroup to its holder. The agent runs in the cgroup `self_id`. */
void cgroup_scan_report(const struct cgroup_scan *scan, uint64_t self_id,
			struct snapshot *snapshot);
