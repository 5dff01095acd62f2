/* An account is a pod, a cgroup outside pods, a volume or the images. It becomes a holder in the
 * snapshot. */
#pragma once

#include <uthash.h>

#include "model/pod_cpu.h"
#include "model/snapshot.h"

struct account_counters {
	uint64_t cpu_ns, wait_ns, throttled_ns;
	uint64_t created[FS_ROLES];
};

struct account {
	UT_hash_handle hh;
	char *id; /* a path starts with a slash and a UID does not, so they share one table */
	uint64_t key;
	enum holder_kind kind;
	unsigned references;
	unsigned living_cgroups;
	int64_t gained[GAUGES][PARTS];	       /* since the last snapshot */
	int64_t gained_within[GAUGES];	       /* the part of that which a volume has gained too */
	uint64_t bytes_freed[FS_ROLES][PARTS]; /* likewise */
	struct account_counters counters;      /* as last read */
	struct account_counters carried;       /* of cgroups that the kernel keeps for it no more */
	struct account_counters reading; /* the sum of its cgroups, while they are being read */
	struct holder *holder;		 /* in the last snapshot, or NULL */
};

/* Starts zeroed. The arrays are lent to the snapshot. */
struct accounts {
	struct account *table;
	int64_t gained[GAUGES]; /* by all accounts, since the last snapshot */
	struct transfer *transfers;
	size_t transfer_count;
	struct holder *holders;
};

void accounts_close(struct accounts *accounts);

struct account *account_find(const struct accounts *accounts, const char *id);

/* Finds or makes one. It lasts until accounts_prune() finds nothing pointing at it. */
struct account *account_get(struct accounts *accounts, enum holder_kind kind, const char *id);

/* Points `*pointer` at `account`, either of which may be NULL, and keeps the reference counts. */
void account_assign(struct account **pointer, struct account *account);
void accounts_prune(struct accounts *accounts);

/* One of its cgroups has appeared (1) or ended (-1). */
void account_count_cgroup(struct account *account, int change);

void account_gain(struct accounts *accounts, struct account *account, enum gauge_id id,
		  enum part part, int64_t amount);

/* A volume's gain that is its writer's too, and so is not in the sum of all. */
void account_gain_within(struct account *writer, struct account *volume, enum gauge_id id,
			 int64_t amount);

/* Its gain has taken these off already. */
void account_note_frees(struct account *account, enum fs_role fs, enum part part, uint64_t bytes);

/* A change in the bytes that are spare, which belong to accounts but are no gain of theirs. */
void accounts_note_spare(struct accounts *accounts, enum fs_role fs, int64_t bytes);

/* What `from` has gained elsewhere, outside volumes, passes to `to`, or for NULL to nobody.
 */
void account_transfer(struct accounts *accounts, struct account *from, struct account *to);

/* Keeps the last counters of a cgroup that has been folded into another account's. */
void account_carry(struct account *account, struct account_counters counters);

/* To read the counters, add those of every cgroup, and then end the reading. */
void account_add_reading(struct account *account, struct account_counters counters);
void accounts_end_reading(struct accounts *accounts);

/* The running pods' counters as last read. The caller frees `pods`. */
struct cpu_sample accounts_sample_cpu(const struct accounts *accounts, uint64_t now_ms);

/* For when the counts of a filesystem are dropped. */
void accounts_forget_filesystem(struct accounts *accounts, enum fs_role fs);

/* Fills in the transfers and the unattributed gains, and makes room for account_holder(). */
void accounts_report(struct accounts *accounts, struct snapshot *snapshot);

/* Its holder, which the first call adds to the snapshot. An account that only lingers gets none. */
struct holder *account_holder(struct account *account, struct snapshot *snapshot);
