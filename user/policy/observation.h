/*
 * Pods that are only observed. One that would have been evicted stays, and goes on growing. So the
 * rule is applied a second time, to the node as it would be without such pods, and that verdict
 * alone says who else goes or would go.
 */
#pragma once

#include "growth/record.h"
#include "policy/eviction_config.h"

/* The node without those pods. Each holder keeps its place. Start from { 0 }, and do not move it.
 */
struct enforced_node {
	struct snapshot snapshot;
	struct nt_track used[GAUGES];
	struct arena arena;
};

/* If there is no such pod it returns false and leaves `out` as it is, unless `even_if_none`. */
bool enforced_node_open(const struct eviction_config *config, const struct record *record,
			const struct snapshot *snapshot, bool even_if_none,
			struct enforced_node *out);
void enforced_node_free(struct enforced_node *node);

/* Gives `verdict` the victim of `enforced`, which is the same gauge's verdict on `node`. */
void observation_adopt(struct gauge_verdict *verdict, const struct snapshot *snapshot,
		       const struct gauge_verdict *enforced, const struct enforced_node *node);

/* Lists a pod of `enforced` as one that would go in this step. */
void observation_add(struct gauge_verdict *verdict, const struct snapshot *snapshot,
		     const struct gauge_verdict *enforced, const struct enforced_node *node,
		     const struct holder_row *pod);

/* Lists the pods that would have gone earlier, while their triggers last. */
void observation_complete(const struct record *record, struct verdict *verdict);

/*
 * Forgets each pod that would no longer have gone, since the settings have changed. Returns whether
 * there was any.
 */
bool observation_revise(const struct eviction_config *config, struct record *record,
			const struct snapshot *snapshot);

/* Remembers the pods that the verdict lists. */
void observation_keep(struct record *record, const struct snapshot *snapshot,
		      const struct verdict *verdict);
