/* The attached programs, and the events for which the kernel skipped them (misses). */
#pragma once

#include "abi/tree_events.h"
#include "kernel/map_set.h"

/*
 * An event is lost when a preempted task is inside every copy. Each copy costs time at every event,
 * so a node goes up a step only when it has lost one.
 */
enum backup_step {
	BACKUPS_NONE,
	BACKUPS_FEW,
	BACKUPS_MANY,
};

#define HOOK_COPIES_MAX 8
#define HOOK_LINKS_MAX	(HOOK_COPIES_MAX * 11)

struct hook_set {
	struct bpf_object *first; /* NULL if nothing is attached. Links keep the backups loaded */
	int copies;
	struct bpf_link *links[HOOK_LINKS_MAX];
	size_t link_count;
};

struct hooks {
	const struct maps *maps;
	const struct pins *pins;
	struct hook_set sets[HOOKED_OBJECTS];
	int events_fd; /* nt_tree_events, which is readable when a cgroup was made or removed */
	enum backup_step backups;
	unsigned suspect_checks; /* how many checks in a row found misses that no backup handled */
	int64_t suspect_balance; /* the lowest balance that they saw */
};

/* Records what the pinned programs missed while no agent ran, and attaches the CPU programs. */
int hooks_open(struct hooks *hooks, const struct maps *maps, const struct pins *pins,
	       struct error *error);

/* Pinned programs stay attached. */
void hooks_close(struct hooks *hooks);

/* Attaches this release's programs, then detaches the pinned ones. A second call does nothing. */
int hooks_attach(struct hooks *hooks, enum object_kind kind, struct error *error);
void hooks_detach(struct hooks *hooks, enum object_kind kind);

/* Misses that no backup has handled yet, and that may turn out to be lost. */
uint64_t hooks_unanswered(const struct hooks *hooks);

/* Call it about once a second. Adds to lost.recursion, and brings in more backups after a loss. */
void hooks_check(struct hooks *hooks);
