/*
 * The parts of the ledger. Each has a struct that only its own file writes. It points at the parts
 * that it uses, which all come before it here. What a part needs to know of a later one, it gets as
 * an argument.
 */
#pragma once

#include <limits.h>

#include "kernel/alarm_ring.h"
#include "ledger/births.h"
#include "ledger/capacity.h"
#include "ledger/cgroup_scan.h"
#include "ledger/dirs.h"
#include "ledger/discovery.h"
#include "ledger/exactness.h"
#include "ledger/images.h"
#include "ledger/keepers.h"
#include "ledger/ledger.h"
#include "ledger/pod_paths.h"
#include "ledger/refusal_counts.h"
#include "ledger/repair.h"
#include "ledger/spare_blocks.h"
#include "ledger/spots.h"
#include "ledger/sweep.h"
#include "ledger/usage_job.h"
#include "ledger/volume_writers.h"

struct ledger {
	struct ledger_config config;
	char kubelet_dir[PATH_MAX],
		pod_log_dir[PATH_MAX]; /* its two that change; jobs take copies */
	int host_fd, cgroups_fd;
	struct pins pins;
	struct maps maps;
	struct hooks hooks;
	struct size_hooks size_hooks;
	struct cap_hooks cap_hooks;
	struct alarm_ring alarm;
	struct memory_cgroup memory;
	struct worker walker; /* for long jobs */
	struct worker finder; /* for short ones, which no walk must hold up */
	struct worker syncer; /* for writebacks, which can take minutes */
	struct worker reader; /* for searches of /proc, which a stuck process can hold up */
	struct memory_cgroup reader_memory; /* a copy, for that thread to trim by */

	struct claims claims;
	struct capacity capacity;
	struct filesystems filesystems;
	struct exactness exactness;
	struct spare_blocks spare;
	struct accounts accounts;
	struct owner_slots slots;
	struct slot_samples samples;
	struct pod_volumes volumes;
	struct known_pods pods;
	struct cgroup_table cgroups;
	struct cgroup_scan scan;
	struct dirs dirs;
	struct pod_paths paths;
	struct spots spots;
	struct images images;
	struct host_volumes host_volumes;
	struct shares shares;
	struct volume_writers writers;
	struct birth_times births;
	struct discovery discovery;
	struct sweep sweep;
	struct repair repair;
	struct usage_walker usage;
	struct keepers keepers;
	struct caps caps;
	struct refusal_counts refusals;

	uint64_t housekeeping_ms; /* when it is next due; 0 if there is news for it */
	uint64_t checked_ms;	  /* the last of the checks that are made once a second */
	uint64_t folded_ms;	  /* when removed cgroups were last folded */
	uint64_t followed_ms;	  /* when a tick last found that cgroups had changed */
	bool busy;		  /* the next tick is so soon that no cgroup event need wake us */
	bool times_waits;
	bool fs_failing[FS_ROLES]; /* its error has been logged */
	struct snapshot snapshot;
};

/* If it is another mount now, every part forgets the old one, and the search starts again. */
int ledger_read_filesystem(struct ledger *ledger, enum fs_role role, struct error *error);
