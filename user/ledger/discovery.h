/* When to look for pods' directories: closely while a pod is starting, and seldom after that. */
#pragma once

#include "ledger/state.h"

void discovery_close(struct ledger *ledger);

/* The census has found a pod's own cgroup, or that of one of its containers. */
void discovery_note_cgroup(struct ledger *ledger, struct account *pod, const char *path,
			   bool is_container, uint64_t now_ms);

/* See ledger_add_volume(). */
void discovery_note_volume(struct ledger *ledger, struct account *pod, const char *volume,
			   bool lent, uint64_t now_ms);

/* `pod` may be NULL. */
void discovery_drop_volumes(struct ledger *ledger, const struct account *pod);

/* Whether the scout is looking for a pod's directories, or for all. */
bool discovery_is_busy(const struct ledger *ledger);

/* Has the scout look where that is due. Returns when it next has something to do. */
uint64_t discovery_tick(struct ledger *ledger, uint64_t now_ms);

/* Looks for every directory again at the next tick, as some could not be claimed before. */
void discovery_restart(struct ledger *ledger);

/* Adds the pod's cgroups to an adoption job. False if it has none. */
bool discovery_limit_adoption(const struct account *pod, struct worker_job *job);

/* The cgroups of its containers, for the caller to free. `pod` may be NULL. */
char **discovery_containers(const struct account *pod, size_t *count);
