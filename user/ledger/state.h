/* What the parts of the ledger share. Nothing outside this folder includes it. */
#pragma once

#include <uthash.h>

#include "host/memory_cgroup.h"
#include "kernel/cgroup_events.h"
#include "kernel/hooks.h"
#include "kernel/map_calls.h"
#include "ledger/fs_reading.h"
#include "ledger/ledger.h"
#include "ledger/search_job.h"
#include "ledger/worker.h"

_Static_assert(FS_ROLES == NT_FILESYSTEMS, "a role is an index into the maps");

/* How long a slot or a removed cgroup stays after its last use, for programs still under way. */
#define QUARANTINE_MS 2000

struct counters {
	uint64_t cpu_ns;
	uint64_t created[FS_ROLES];
};

/* A pod, or a cgroup outside pods. It becomes a holder in the snapshot. */
struct account {
	UT_hash_handle hh;
	char *id; /* a path starts with a slash and a UID does not, so they share one table */
	uint64_t key;
	enum holder_kind kind;
	unsigned references;
	unsigned living_cgroups;
	int64_t gained[FS_ROLES][PARTS]; /* since the last snapshot */
	struct counters counters;	 /* as last read */
	struct counters carried; /* of a pod's cgroups that were folded to somewhere outside it */
	struct counters sum;	 /* while they are being read */
	struct pod_search *search;
	struct holder *holder; /* while a snapshot is being built */
};

/* What an owner has made for which nt_inodes had no room: how much of it may still exist. */
struct overflow {
	uint64_t most, least;
	uint64_t unwalked; /* and at most so many older inodes */
};

/* An owner slot, and the account that its inodes count for. */
struct stake {
	struct account *account; /* NULL: they are unattributed */
	uint32_t slot;		 /* 0: it has none */
	bool is_dir;
	bool disowned; /* they are unattributed, though no sweep has emptied the slot yet */
	size_t tally;  /* its place in the ledger's tallies, while it has a slot */
	struct overflow overflow[FS_ROLES];
};

/* A cgroup that is in the tree, or in nt_cgroups, or both. */
struct member {
	UT_hash_handle hh;
	uint64_t id, parent_id;
	struct stake stake;	 /* once it is removed, for its heir */
	struct account *counted; /* whose counters include its own, or NULL */
	struct nt_cgroup entry;
	uint64_t pending_ns;
	uint64_t removed_ms; /* when we saw that; 0 before */
	unsigned children;
	bool living, was_living, in_tree, in_map;
};

enum dir_phase {
	DIR_NEW,
	DIR_WALKING,
	DIR_WALKED,
	DIR_ADOPTING,
	DIR_REPLACING, /* a repair is giving its root to a new slot */
	DIR_SETTLED,
	DIR_SUPERSEDED,
};

enum rewalk {
	REWALK_NONE,
	REWALK_ADDING,
	REWALK_FROM_NOTHING,
};

/* A pod directory: an entry of nt_dirs. */
struct owned_dir {
	UT_hash_handle hh; /* by stake.slot */
	struct stake stake;
	char *path;
	uint64_t root_ino;
	enum fs_role fs;
	enum location location;
	enum dir_phase phase;
	bool recent;	    /* appeared while we watched */
	bool repairing;	    /* its pod's count is whole while it is walked */
	enum rewalk rewalk; /* what a repair wants once the walk under way has ended */
	struct worker_job *walk;
	uint64_t empty_ms; /* since when it has had no inodes; 0 while it has */
	uint64_t fewest;   /* of a volume: its fewest inodes since its pod left; 0 before */
};

struct watched_fs {
	char *path; /* NULL while there is none to watch */
	bool present, counted, failing;
	struct fs_reading reading;
	struct worker_job *slow_reading;
	bool answered;	      /* a reading of this path has ended, however it went */
	bool stale;	      /* there was no new reading, so usage follows the counts */
	struct error problem; /* why one that can be counted is not; else empty */
	uint64_t retry_ms, retry_pause_ms;
	uint64_t overflow_taken; /* at the last sample */
	uint64_t used;		 /* at the last sample */

	/* Since the last snapshot. */
	int64_t used_gained, unattributed_gained;
	bool counts_anew;
};

/* Work that may cost much is done less often when it does. */
struct pace {
	uint64_t ended_ms, cost_ms;
};

struct ledger {
	struct ledger_config config;
	int host_fd, cgroups_fd;
	struct pins pins;
	struct maps maps;
	struct calls calls;
	struct hooks hooks;
	struct cgroup_events events;
	unsigned pinned_hooks;	  /* a bit for each object that was attached before we came */
	uint64_t extend_after_ms; /* not 0 once there was no memory for more room */
	struct memory_cgroup memory;
	struct claims claims;
	struct worker worker; /* for long jobs */
	struct worker scout;  /* for short ones, which no walk must hold up */
	bool opening;	      /* what is found now was there before us */
	bool seeded;
	bool busy; /* the next tick is so soon that cgroup events are not polled */

	struct watched_fs fs[FS_ROLES];
	struct account *accounts;
	struct member *members;
	struct owned_dir *dirs;
	struct tally *tallies;
	size_t tally_count;
	struct bequest *bequests; /* since the last snapshot */
	size_t bequest_count;
	struct worker_job *dating;
	uint64_t sampled_ms, checked_ms, housekeeping_ms;

	struct {
		uint64_t tree_epoch, owner_epoch;
		uint64_t fold_ms; /* when a removed cgroup may next be ready to fold; 0 for never */
		size_t most_members;
		size_t removed; /* members that have a removed_ms */
		struct pace pace;
	} census;
	struct {
		struct worker_job *job;
		struct pod_search *searches;
		struct listed_folder pods, logs;
		uint64_t opened_ms, listed_ms, full_ms;
		uint64_t due_ms;  /* no search has anything to do before then */
		bool again;	  /* every directory is to be looked for anew */
		bool behind;	  /* that has been asked for, and has not ended */
		bool loans_known; /* the first search has ended */
		bool warned;
	} discovery;
	struct {
		struct worker_job *adoption;
		size_t batched_bytes; /* the worker's */
		size_t unsettled;
		bool at_rest;		/* every directory is settled and has inodes */
		bool old_unsettled;	/* one of them is not recent */
		uint64_t first_pass_ms; /* when one of those last had yet to be walked once */
	} intake;
	struct {
		struct worker_job *job;
		uint64_t looked_ms;
		int64_t waste;	  /* chunks beyond the fewest possible, after the last sweep */
		uint64_t tracked; /* inodes, at that time */
		bool verifying;
		struct pace pace;
	} sweep;
	struct {
		bool running, verify;
		struct nt_losses target;
		unsigned logged; /* a bit for each reason */
		uint64_t ended_ms, backoff_ms;
	} repair;

	struct snapshot snapshot;
};

static inline bool pace_allows(const struct pace *pace, uint64_t now_ms, uint64_t least_ms,
			       unsigned cost_factor)
{
	return now_ms >= pace->ended_ms + MAX(least_ms, pace->cost_ms * cost_factor);
}
