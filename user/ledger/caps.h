/*
 * The caps in the kernel. One names its holder's cgroup and slots, so it is written again whenever
 * these change.
 */
#pragma once

#include "kernel/cap_hooks.h"
#include "ledger/cgroup_table.h"
#include "ledger/dirs.h"
#include "model/cap.h"

struct caps {
	struct cap_hooks *hooks;
	const struct accounts *accounts;
	const struct owner_slots *slots;
	const struct known_pods *pods;
	const struct cgroup_table *cgroups;
	const struct dirs *dirs;

	enum contain_state state;
	struct error problem;
	struct wanted_cap *wanted;	 /* by holder */
	struct installed_cap *installed; /* by cgroup */
	bool inherited;			 /* they are still as an earlier agent left them */
	bool is_keeper;			 /* this agent has set `is_kept` */
	bool failing;
};

/* Once the filesystems have been read. A kernel that cannot do it is logged, and is no error. */
void caps_open(struct caps *caps, bool is_wanted, const char *host_root);
void caps_close(struct caps *caps);

/* See ledger_set_caps() and ledger_keep_caps(). */
void caps_set(struct caps *caps, const struct cap *list, size_t count, uint64_t now_ms);
void caps_keep(struct caps *caps, uint64_t now_ms);

/* Catches up with the cgroups and the slots. */
void caps_follow(struct caps *caps, uint64_t now_ms);

/* Whether there is one for the holder with this key, be it there now or not. */
bool caps_bind(const struct caps *caps, uint64_t holder);

/* Once every holder is in the snapshot. */
void caps_report(struct caps *caps, struct snapshot *snapshot);
