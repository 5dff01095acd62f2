/*
 * Pods' generic ephemeral volumes, and which of them are lent: another pod can write there. What a
 * borrower wrote outlasts it, so a loan is pinned for as long as the volume's pod is on the node.
 */
#pragma once

#include "ledger/accounts.h"
#include "ledger/search_job.h"

struct pod_volume {
	struct pod_volume *prev, *next;
	struct account *pod;
	char *place;		    /* as for ledger_add_volume() */
	char *path;		    /* on the host; `place` until it has been found */
	struct host_mount location; /* empty until then */
	bool listed;		    /* else only the pins of an earlier agent tell of it */
	bool lent;
};

struct pod_volumes {
	const struct maps *maps;
	const struct accounts *accounts;
	struct pod_volume *list;
};

/* Adds it unless it is known. It is `listed` if the API server has named it. */
struct pod_volume *pod_volumes_add(struct pod_volumes *volumes, struct account *pod,
				   const char *place, bool listed);
void pod_volumes_drop(struct pod_volumes *volumes, const struct account *pod);
bool pod_volumes_any_listed(const struct pod_volumes *volumes, const struct account *pod);

/* Adds the pod's volumes to a search. */
void pod_volumes_seek(const struct pod_volumes *volumes, const struct account *pod,
		      struct arena *arena, struct sought_pod *sought);

/* Takes what that search found. Returns whether it found a volume for the first time. */
bool pod_volumes_take_found(struct pod_volumes *volumes, const struct account *pod,
			    const struct sought_pod *sought);

/* Whether a volume of another pod has been found in this one, or around it. */
bool pod_volume_overlaps(const struct pod_volumes *volumes, const struct pod_volume *volume);
void pod_volume_lend(struct pod_volumes *volumes, struct pod_volume *volume);

/* Whether a volume that is lent, or is another pod's, is at `path`, above it or below it. */
bool pod_volumes_share(const struct pod_volumes *volumes, const struct account *pod,
		       const char *path);

/* Unpins the loans of pods without an account. Every pod must have been looked for by then. */
void pod_volumes_prune_loans(struct pod_volumes *volumes);
