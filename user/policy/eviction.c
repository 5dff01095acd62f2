#include "policy/eviction.h"

#include <limits.h>
#include <stdlib.h>

#include "growth/series.h"
#include "policy/blame.h"
#include "policy/groups.h"
#include "policy/protection.h"

/* What rules out any eviction here, whoever holds the inodes. */
static enum held_reason general_hold(const struct snapshot *snapshot, const struct gauge *fs)
{
	if (!fs->counted)
		return HELD_NOT_COUNTED;
	if (!snapshot->clustered)
		return HELD_STANDALONE;
	return snapshot->pods_synced ? HELD_NONE : HELD_NOT_SYNCED;
}

static void verdict_hold(struct gauge_verdict *verdict, enum held_reason held)
{
	verdict->victim = NULL;
	verdict->freeze = false;
	verdict->held = held;
}

/* A pod takes a second or two to stop, in which a fast one would reach the kubelet's threshold. */
static bool must_freeze(const struct eviction_config *config, const struct gauge_verdict *verdict)
{
	struct nt_series series;

	if (!verdict->victim || !verdict->hard || !verdict->cause.group ||
	    verdict->victim->refused || !verdict->victim->holder->running)
		return false;
	group_series(verdict->cause.group, true, &series);
	return pressure_time_ms(pressure_room(verdict),
				series_peak_rate(&series, verdict->now_ms)) < config->horizon_ms;
}

/* Whether the limit trigger can fire. This needs no ranking. */
static bool any_over_limit(const struct eviction_config *config, const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		if (holder->pod &&
		    rank_exceeds(snapshot, holder, pod_inode_limit(config, holder->pod)))
			return true;
	}
	return false;
}

/*
 * A pod over its limit goes whatever the node has free, so it goes first: then no other may have
 * to. The limit is on the sum, and is dealt with on the filesystem where the pod holds the most.
 */
static void limit_judge(struct gauge_verdict *verdict)
{
	const struct holder_row *first = NULL, *evictable = NULL;

	FOR_EACH_POD(pod, verdict) {
		const struct holding *fs = pod->holder->holdings;
		bool image = holding_reclaimable(&fs[FS_IMAGE]) > holding_reclaimable(&fs[FS_NODE]);

		if (!pod->over_limit || obstacle_is_departure(pod->obstacle) ||
		    obstacle_is_protection(pod->obstacle) ||
		    verdict->id != (image ? IMAGE_INODES : NODE_INODES))
			continue;
		if (pod == verdict->victim)
			return;
		first = first ?: pod;
		if (!evictable && pod->askable && !pod->backing_off)
			evictable = pod;
	}
	if (!evictable && (!first || verdict->trigger != TRIGGER_NONE))
		return;

	verdict->trigger = TRIGGER_LIMIT;
	verdict->cause = rank_cause(verdict, evictable ?: first, PART_OWN);
	verdict->victim = evictable;
	verdict->held = evictable ? HELD_NONE : rank_held_by(verdict);
}

/* One pod is asked for at a time, unless it is too fast to wait for another's answer. */
static void action_complete(const struct policy_context *context, struct gauge_verdict *verdict)
{
	const struct holder_row *victim = verdict->victim;
	bool paused = departures_are_paused(context->record, verdict->now_ms);

	if (!victim) {
		FOR_EACH_POD(pod, verdict)
			if (pod->asked &&
			    (verdict->held == HELD_RECLAIMING || pod == verdict->cause.row))
				verdict->held = HELD_EVICTING;
	} else if (!paused && (!context->snapshot->asking || verdict->freeze)) {
		verdict->victim_grace_s =
			pressure_grace_s(context->config, verdict->trigger, victim->holder->pod);
	} else if (obstacle_is_refusal(victim->obstacle)) {
		verdict_hold(verdict, rank_held_by(verdict));
	} else {
		verdict_hold(verdict, paused ? HELD_REFUSED : HELD_EVICTING);
	}
}

static void fs_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		     enum fs_role role, bool always_rank, struct nt_pressure *timers,
		     struct gauge_verdict *verdict)
{
	const struct policy_context context = {
		policy->config,
		snapshot,
		policy->record,
		.waits_for_walks =
			!timers->walk_deadline_ms || snapshot->now_ms < timers->walk_deadline_ms,
	};
	const struct gauge *fs = &snapshot->gauges[role];
	enum held_reason held = general_hold(snapshot, fs);

	pressure_assess(policy->config, snapshot, role, policy->watching[role], timers, verdict);
	if (!fs->present ||
	    !(always_rank || verdict->trigger || any_over_limit(policy->config, snapshot)))
		return;

	rank_holders(&context, verdict);
	blame_judge(&context, verdict);
	if (verdict->trigger && (held || fs->blocks_full))
		verdict_hold(verdict, held ?: HELD_BLOCKS_FULL);
	verdict->freeze = must_freeze(policy->config, verdict);
	if (!held && !verdict->freeze)
		limit_judge(verdict);
	if (verdict->trigger)
		action_complete(&context, verdict);
}

static void verdict_sum_up(struct verdict *verdict)
{
	verdict->urgent = NULL;
	verdict->wants_taint = false;
	verdict->next_look_ms = UINT_MAX;
	for (const struct gauge_verdict *fs = verdict->gauges; fs < verdict->gauges + FS_ROLES;
	     fs++) {
		if (fs->victim &&
		    (!verdict->urgent || fs->exhaustion_ms < verdict->urgent->exhaustion_ms))
			verdict->urgent = fs;
		verdict->wants_taint |= fs->pressure != PRESSURE_NONE && fs->gauge->counted;
		verdict->next_look_ms = MIN(verdict->next_look_ms, pressure_next_look_ms(fs));
	}
}

void eviction_step(struct eviction_policy *policy, const struct snapshot *snapshot,
		   struct verdict *out)
{
	departures_observe(policy->record, snapshot);
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		struct nt_gauge *gauge = table_get(&policy->record->tables[RECORD_GAUGES], role);
		struct nt_pressure *timers = &gauge->pressure;
		struct gauge_verdict *verdict = &out->gauges[role];

		fs_judge(policy, snapshot, role, false, timers, verdict);
		groups_keep_blame(policy->record, verdict);
		policy->watching[role] = snapshot->gauges[role].present;

		if (verdict->held == HELD_WALKING && snapshot->seeded)
			timers->walk_deadline_ms =
				timers->walk_deadline_ms ?: snapshot->now_ms + WALK_PATIENCE_MS;
		else if (!verdict->victim)
			timers->walk_deadline_ms = 0;
	}
	verdict_sum_up(out);
}

void eviction_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    struct verdict *out)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct nt_gauge *gauge =
			table_find(&policy->record->tables[RECORD_GAUGES], role);
		struct nt_pressure timers = gauge->pressure;

		fs_judge(policy, snapshot, role, true, &timers, &out->gauges[role]);
	}
	verdict_sum_up(out);
}

void verdict_free(struct verdict *verdict)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		free(verdict->gauges[role].rows);
		free(verdict->gauges[role].members);
		free(verdict->gauges[role].groups);
	}
	*verdict = (struct verdict){ 0 };
}
