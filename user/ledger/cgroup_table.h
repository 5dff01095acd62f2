/* The cgroups that are known, their accounts, and their entries in nt_cgroups. */
#pragma once

#include "ledger/owner_slots.h"

/* A cgroup that is in the tree, or in nt_cgroups, or both. */
struct known_cgroup {
	UT_hash_handle hh;
	uint64_t id, parent_id;
	struct owner_slot slot;	 /* once it is removed, this counts for its heir */
	struct account *counted; /* whose counters include its own, or NULL */
	struct nt_cgroup entry;	 /* as last read */
	uint64_t pending_ns;
	struct nt_wait waits; /* as last read */
	char *name;	      /* while it lives; "" for the top of the tree */

	struct known_cgroup **list; /* the one of the table's lists that it is in, or NULL */
	struct known_cgroup *prev, *next;

	uint64_t removed_ms; /* when we saw that; 0 before */
	unsigned children;   /* that have ended, as of the last folding */
	unsigned holds;
	bool is_nested; /* below a pod's own */
	bool is_heir;
	bool living, was_living, in_tree, in_map;
};

struct cgroup_table {
	const struct maps *maps;
	struct accounts *accounts;
	struct owner_slots *slots;

	struct known_cgroup *by_id;
	struct known_cgroup *slotless; /* living ones that are new and have no slot, newest first */
	struct known_cgroup *ending;   /* known to be gone, and not yet passed to their heirs */
	struct known_cgroup *ended;    /* passed on, and not yet folded */
	bool is_filled;		       /* what is found from now on is new */
	uint64_t slots_found;	       /* in entries, ever */
	size_t most_cgroups;
	size_t wait_entries; /* in nt_waits, as last read */
};

typedef void cgroup_visit(uint64_t id, const struct account *account, void *context);

void cgroup_table_close(struct cgroup_table *table);

struct known_cgroup *known_cgroup_find(const struct cgroup_table *table, uint64_t id);
struct known_cgroup *known_cgroup_get(struct cgroup_table *table, uint64_t id, uint64_t now_ms);
void known_cgroup_free(struct cgroup_table *table, struct known_cgroup *cgroup);

/* Moves it to the head of one of the table's lists, or for NULL out of them. */
void known_cgroup_move(struct known_cgroup *cgroup, struct known_cgroup **list);

/* Puts it in `ending`, unless it has been there. */
void known_cgroup_note_gone(struct cgroup_table *table, struct known_cgroup *cgroup);

bool known_cgroup_has_ended(const struct known_cgroup *cgroup);
bool known_cgroup_counts_for_pod(const struct known_cgroup *cgroup);

/* As last read. `ended_too` adds those of the descendants that were folded into it. */
struct account_counters known_cgroup_counters(const struct known_cgroup *cgroup, bool ended_too);

/* Takes in one entry of nt_cgroups, or all. The first returns NULL if there is no such entry. */
struct known_cgroup *cgroup_table_read_entry(struct cgroup_table *table, uint64_t id,
					     uint64_t now_ms);
int cgroup_table_read_entries(struct cgroup_table *table, uint64_t now_ms);

/*
 * Adds what waits in nt_cpus to the cgroups whose entries have just been read. In that order, time
 * that moves from a lane to an entry meanwhile is late, never double.
 */
void cgroup_table_read_lanes(struct cgroup_table *table);

/* Reads CPU time, waits and inodes created into the accounts. */
void cgroup_table_read_counters(struct cgroup_table *table, uint64_t now_ms);

/* Only the last of those is sure to be fresh, which spares the reading of two maps. */
void cgroup_table_read_created(struct cgroup_table *table, uint64_t now_ms);

size_t cgroup_table_count(const struct cgroup_table *table);

/* After a burst of cgroups the allocator would keep their memory for good. */
void cgroup_table_give_back_memory(struct cgroup_table *table);

/* The second leaves out those below a pod's own cgroup. */
void cgroup_table_each_living(const struct cgroup_table *table, cgroup_visit *visit, void *context);
void cgroup_table_each_topmost(const struct cgroup_table *table, cgroup_visit *visit,
			       void *context);

/* Adds every cgroup to its holder. The agent runs in the cgroup `self_id`. */
void cgroup_table_report(const struct cgroup_table *table, uint64_t self_id,
			 struct snapshot *snapshot);
