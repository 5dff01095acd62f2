/* All that the pages show, gathered at one moment. Every pointer is borrowed. */
#pragma once

#include "act/tainter.h"
#include "history/counters.h"
#include "model/resources.h"
#include "model/room.h"
#include "model/snapshot.h"
#include "model/verdict.h"
#include "policy/eviction_config.h"

struct report {
	const struct snapshot *snapshot;
	const struct verdict *verdict;
	const struct eviction_config *config;
	const struct room *run; /* by resource; NULL unless /run is a filesystem of its own */
	uint64_t kernel_bytes;
	bool evicts; /* by --enforce */
	bool taints;
	bool reclaims;
	const struct decision_counters *counters;
	const struct tainter_status *tainter;

	/* NULL when standalone, and the resources also while they are not known. */
	const char *node_name;
	const struct resources *requested;
	const struct resources *allocatable;
	bool api_healthy;
};

/* False for the holder of a row that stands for a contained cgroup which is gone for now. */
static inline bool snapshot_has(const struct snapshot *snapshot, const struct holder *holder)
{
	return (uintptr_t)holder - (uintptr_t)snapshot->holders <
	       snapshot->holder_count * sizeof(*holder);
}

/* The share of all CPUs that was in use, from 0 to 1, or a negative number if it is not known. */
double report_cpu_ratio(const struct report *report);

struct image_usage {
	uint64_t in_use, unused;
	bool complete; /* every layer has been taken in */
};

struct image_usage report_images(const struct report *report, enum gauge_id id);

/* In use, and no pod's or cgroup's. Unlike the gauge's own figure, this includes the images. */
uint64_t report_unattributed(const struct report *report, enum gauge_id id);
