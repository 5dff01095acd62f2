/* The kernel's samples, by the slot that their files count for. They are kept in nt_kept_samples.
 */
#pragma once

#include "growth/sample_set.h"
#include "ledger/owner_slots.h"

#define TURNOVER_BITS 8

struct slot_sample_set {
	UT_hash_handle hh;
	uint32_t key;
	uint32_t slot;
	enum gauge_id gauge;
	struct sample_set set; /* is never empty for long */
	uint64_t changed;      /* a number that each change renews */

	uint64_t cgroup_id; /* the slot's, in nt_owners */
	uint32_t level;	    /* its net gain, at the last reading */
	int64_t held;	    /* likewise its inodes or KiB */
	bool is_new;
};

/* What was lately made in a directory, and how much of that was freed young. */
struct turnover {
	uint64_t dir, ms;
	double made, freed;
};

struct slot_samples {
	const struct maps *maps;
	const struct owner_slots *slots;

	struct slot_sample_set *table;
	struct turnover turnovers[FS_RESOURCES][1 << TURNOVER_BITS];
	uint64_t read_ms, reviewed_ms, rehomed_ms;
	uint64_t changes, last_serial;
	size_t rows, sampled_files;
	bool unreviewed; /* files may have come or gone since the last review */
};

/* Reads what an earlier agent kept. */
void slot_samples_open(struct slot_samples *samples, uint64_t now_ms);
void slot_samples_close(struct slot_samples *samples);

/* Takes in the new samples, and once a second drops those of freed files. It reads no disk. */
void slot_samples_read(struct slot_samples *samples, uint64_t now_ms);

void slot_samples_forget_filesystem(struct slot_samples *samples, enum fs_role fs);

/* The kernel memory of their entries. */
uint64_t slot_samples_bytes(const struct slot_samples *samples);
