/* Where each holder is growing: its slots' samples, in the words of the host and of its containers.
 */
#pragma once

#include "ledger/places.h"
#include "ledger/pod_paths.h"
#include "ledger/slot_samples.h"

struct spots {
	const struct owner_slots *slots;
	const struct slot_samples *samples;
	const struct pod_paths *paths;

	struct known_spot *table;
	struct spot_mounts {
		struct arena arena;
		struct fs_mounts mounts;
	} fs[FS_ROLES];
	uint64_t mount_changes;
};

void spots_close(struct spots *spots);

/* Takes where the host has the filesystems mounted, if the search has read that. */
void spots_take_mounts(struct spots *spots, const struct search_job *search);

/* Fills in each holding's `spots`. Every holder must have been reported. */
void spots_report(struct spots *spots, const struct snapshot *snapshot);

/* Adds the samples of `account`. */
void spots_list_samples(const struct spots *spots, const struct account *account,
			struct places *places);
