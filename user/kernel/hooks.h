/* The attached programs, and the events for which the kernel skipped them (misses). */
#pragma once

#include "abi/tree_events.h"
#include "kernel/map_set.h"

/* The first copy and two backups. With one, a busy CPU would skip both every few minutes. */
#define HOOK_COPIES_MAX 3
#define HOOK_LINKS_MAX	(HOOK_COPIES_MAX * 11)

struct hook_set {
	struct bpf_object *copies[HOOK_COPIES_MAX];
	struct bpf_link *links[HOOK_LINKS_MAX];
	size_t link_count;
};

struct hooks {
	const struct maps *maps;
	const struct pins *pins;
	struct hook_set sets[HOOKED_OBJECTS];
	int events_fd; /* nt_tree_events, which is readable when a cgroup was made or removed */
	bool backups;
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

/* Call it about once a second. Adds to lost.recursion, and brings in backups if needed. */
void hooks_check(struct hooks *hooks);
