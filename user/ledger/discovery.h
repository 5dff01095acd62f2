/* Runs the searches for pods' directories on the finder, one at a time. */
#pragma once

#include "ledger/dirs.h"

struct discovery {
	const char *kubelet_dir, *pod_log_dir;
	struct worker *finder;
	struct claims *claims;
	const struct filesystems *filesystems;
	struct pod_volumes *volumes;
	struct known_pods *pods;
	struct dirs *dirs;

	struct worker_job *job;
	struct listed_folder pods_folder, logs_folder;
	struct folder_watch pods_watch, logs_watch;
	uint64_t started_ms; /* the last search */
	uint64_t full_ms;    /* when every pod is next sought, due or not */
	bool restarted;	     /* the next search is to look for every directory anew */
	bool searching;	     /* that has been asked for, and has not ended */
	bool moved;	     /* the next search is the first in other folders */
	bool has_searched;   /* the first search has ended, so the loans are known */
};

/* Once the finder has been stopped. */
void discovery_close(struct discovery *discovery);

/* Starts the first search, once the pinned directories and the cgroups are known. */
void discovery_open(struct discovery *discovery, uint64_t now_ms);

/* Has the next search look for every directory again, as some could not be claimed before. */
void discovery_restart(struct discovery *discovery);

/* Call it when the text of `kubelet_dir` or `pod_log_dir` has changed. */
void discovery_note_move(struct discovery *discovery);

/* The search, once it has ended; else NULL. discovery_finish() then takes in what it found. */
const struct search_job *discovery_result(const struct discovery *discovery);
void discovery_finish(struct discovery *discovery, uint64_t now_ms);

/* Starts a search if one is due. Returns when there is next something to do. */
uint64_t discovery_tick(struct discovery *discovery, uint64_t now_ms);

/* Whether the finder is looking for a pod's directories, or for all. */
bool discovery_is_busy(const struct discovery *discovery);

/* Fills in `searched`, and adds to each filesystem's `error_bound`. */
void discovery_report(const struct discovery *discovery, struct snapshot *snapshot);
