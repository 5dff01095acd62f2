/* Who may be contained at all, and what it does to the bounds when one is. */
#pragma once

#include "policy/bound_set.h"
#include "policy/ranking.h"

/* What containment reads and writes for one gauge. */
struct containment_case {
	const struct policy_context *context;
	const struct gauge_verdict *verdict;
	struct bound_set *bounds;
	bool has_contained; /* anybody, since an earlier step */
};

/* Whether containment is asked to stand in for every eviction. */
bool contains_without_evicting(const struct eviction_config *config,
			       const struct snapshot *snapshot);

enum containment_state bound_state(const struct snapshot *snapshot, const struct nt_bound *bound);

/* A number of inodes in the gauge's unit; 0 for fewer than none. They take bytes only on XFS. */
uint64_t inodes_amount(const struct gauge_verdict *verdict, double inodes);

enum permission {
	PERMISSION_NEVER,
	PERMISSION_UNKNOWN, /* yet: a containment goes on, and none begins */
	PERMISSION_OBSERVED,
	PERMISSION_ENFORCED,
};

enum permission containment_permission(const struct policy_context *context,
				       const struct holder *holder);

/* Whether evicting the holder is the way to stop this part, as far as is known by now. */
bool eviction_can_end(const struct containment_case *of, const struct holder_row *row,
		      enum part part);

/* NULL if it has none. */
struct nt_bound *member_bound(const struct containment_case *of, const struct member *member);

/* Whether it is not contained yet, may be, and only that would stop its climb. */
bool containment_may_begin(const struct containment_case *of, const struct member *member);

/* The holder's bound, which is made as NT_BOUND_WATCHED if it has none. Likewise a workload's. */
struct nt_bound *holder_watch(const struct containment_case *of, const struct holder *holder,
			      enum part part);
struct nt_bound *workload_watch(const struct containment_case *of, uint64_t workload,
				enum part part);

/* Starts another stage, with no room. */
void bound_enter(const struct containment_case *of, struct nt_bound *bound,
		 enum nt_bound_stage stage);
void bound_contain(const struct containment_case *of, struct nt_bound *bound, struct climb climb);

/* Contains the workload's pods to come, and none of those that it has. */
void workload_contain(const struct containment_case *of, struct nt_bound *workload,
		      struct climb climb);

/* Contains one part of a holder at what it has, and its replacements. */
void holder_contain(const struct containment_case *of, const struct holder *holder, enum part part,
		    struct climb climb);
