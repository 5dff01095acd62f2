/*
 * Keeps the table of cgroups up to date, and says whose each is. It applies the kernel's records of
 * what came and went, and reads the whole tree only at the start and when records were lost.
 */
#pragma once

#include "ledger/cgroup_table.h"
#include "ledger/known_pods.h"
#include "ledger/pace.h"

struct cgroup_scan {
	int cgroups_fd;
	struct cgroup_table *table;
	struct known_pods *pods;

	struct ring_buffer *events;
	uint64_t now_ms;      /* of the call under way */
	uint64_t tree_epoch;  /* of the last event that was applied, scanned or found lost */
	uint64_t until_epoch; /* where the reading of the ring under way ends */
	uint64_t owner_epoch, slots_found; /* nt_control's and the table's, at the last full read */
	uint64_t slots_told;		   /* the table's `slots_found` at the last call's end */
	uint64_t read_ms;		   /* when that began */
	bool must_scan;
	struct pace pace; /* of full reads and scans */
};

enum cgroup_news {
	CGROUPS_SAME,
	CGROUPS_CHANGED, /* some came, went or took a slot */
	CGROUPS_REREAD,	 /* anything may have changed, shares of volumes too */
};

/* Makes the first scan. `events_fd` is nt_tree_events. */
int cgroup_scan_open(struct cgroup_scan *scan, int events_fd, uint64_t now_ms, struct error *error);

/* Takes a zeroed one too. */
void cgroup_scan_close(struct cgroup_scan *scan);

/* Applies what has changed. Where that takes a reading of everything, only if it `may_reread`. */
enum cgroup_news cgroup_scan_follow(struct cgroup_scan *scan, bool may_reread, uint64_t now_ms);

/* Whether such a reading is wanted. */
bool cgroup_scan_is_behind(const struct cgroup_scan *scan);

/* Of a cgroup that was seen to end by this time, every child is known. */
uint64_t cgroup_scan_whole_ms(const struct cgroup_scan *scan);
