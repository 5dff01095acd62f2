/* Puts replicas together, and keeps a group's blame in the tracks of its members. */
#pragma once

#include "policy/ranking.h"

/* Fills in `members`, `groups` and `volumes` from the rows, with nothing measured yet. */
void groups_list(const struct policy_context *context, struct gauge_verdict *verdict);

/* Whether the group is a place that has the files of the bound's owner. */
bool group_has_files_of(const struct group *group, const struct nt_bound *bound);

/* Moves on `contained_ms` of the verdict, and of the groups that this bound has stopped. */
void groups_note_contained(struct gauge_verdict *verdict, const struct nt_bound *bound);

/* Whether it has a real part in its group's climb, once `least_blame` is set. */
bool member_has_part(const struct group *group, const struct member *member);

/* A member's series, without a guess that is unconfirmed. */
void member_series(const struct member *member, struct nt_series *out);

/* The sum of those and of the replicas that have ended; with `evicted_too`, of all its members. */
void group_series(const struct group *group, bool evicted_too, struct nt_series *out);

double group_gain(const struct group *group, uint64_t now_ms, uint64_t span_ms);

/* The span that shows what it gains since it was contained; NEVER_MS if it is not. */
uint64_t group_time_contained_ms(const struct group *group, uint64_t now_ms);

/* The rate of its climb, or what containment has left of that. */
double group_pace(const struct group *group, uint64_t now_ms);

/* Until it alone takes the room above the kubelet's threshold, at its speed of this moment. */
uint64_t group_time_left_ms(const struct gauge_verdict *verdict, const struct group *group,
			    bool evicted_too);

/* How long ago it began to gain its last `amount`. An unconfirmed guess counts with `guesses`. */
double group_time_for(const struct group *group, uint64_t now_ms, uint64_t amount, bool guesses);

/* The group or volume for which that is least, or NULL if none has gained as much. */
const struct group *group_last_to_gain(const struct gauge_verdict *verdict, uint64_t amount,
				       bool guesses);

/* What is kept against a member, if it counts under this verdict's trigger. */
struct climb member_kept_blame(const struct gauge_verdict *verdict, const struct member *member,
			       bool spared_too);

/*
 * A leak that has stopped, as all do on a full filesystem, still explains the pressure. So under
 * a hard threshold the cause keeps the greatest climb that it has had since the crossing. A pod
 * that we evicted keeps its own until its room is back, or no threshold is met. Blame that
 * unused images excuse is spared after minutes. A leak that we stopped has no climb either, so all
 * is kept while the verdict `contains`.
 *
 * `projection` is the verdict without the observed pods, or NULL. It never sees a blame that only
 * the real one keeps.
 */
void groups_keep_blame(struct record *record, const struct gauge_verdict *real,
		       const struct gauge_verdict *projection);

/* Lets the projection see all that is kept, for when it has lost room that it took for free. */
void groups_share_blame(struct record *record);
