#include "policy/judgement.h"

#include <limits.h>

#include "growth/bounds.h"
#include "policy/blame.h"
#include "policy/groups.h"
#include "policy/kept_files.h"
#include "policy/lag.h"
#include "policy/pressure.h"
#include "policy/protection.h"
#include "policy/unused_images.h"

/* What rules out any eviction here, whoever the cause is. */
static enum held_reason general_hold(const struct snapshot *snapshot, const struct gauge *gauge)
{
	if (!gauge->counted)
		return HELD_NOT_COUNTED;
	if (!snapshot->clustered)
		return HELD_STANDALONE;
	return snapshot->pods_synced ? HELD_NONE : HELD_NOT_SYNCED;
}

void verdict_hold(struct gauge_verdict *verdict, enum held_reason held)
{
	verdict->victim = NULL;
	verdict->freeze = false;
	verdict->held = held;
}

/*
 * XFS can set aside so much for one write that both our threshold and the kubelet's are crossed.
 * That room can be had back at once, but only from a writer that is stopped.
 */
static bool spare_is_at_fault(const struct gauge_verdict *verdict, const struct holder_row *row)
{
	return verdict->hard && verdict->free < verdict->kubelet_threshold &&
	       row->holding->spare[PART_OWN] && !row->refused;
}

static bool must_free_spare(const struct gauge_verdict *verdict)
{
	FOR_EACH_POD(pod, verdict)
		if ((pod == verdict->victim || pod->asked || pod->obstacle == OBSTACLE_LEAVING) &&
		    !pod->observed && spare_is_at_fault(verdict, pod))
			return true;
	return false;
}

/* A pod takes a second or two to stop, in which a fast one would reach the kubelet's threshold. */
static bool must_freeze(const struct eviction_config *config, const struct gauge_verdict *verdict)
{
	if (!verdict->victim || !verdict->hard || !verdict->cause.group ||
	    verdict->victim->refused || !verdict->victim->holder->running)
		return false;
	if (spare_is_at_fault(verdict, verdict->victim))
		return config->horizon_ms > 0;
	return group_time_left_ms(verdict, verdict->cause.group, true) < config->horizon_ms;
}

/* Whether the limit trigger can fire. This needs no ranking. */
static bool any_over_limit(const struct eviction_config *config, const struct snapshot *snapshot,
			   enum fs_resource resource)
{
	if (limit_is_quota(snapshot, resource))
		return false;
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		if (holder->pod && rank_exceeds(snapshot, holder, resource,
						pod_limit(config, holder, resource).amount))
			return true;
	}
	return false;
}

bool is_due_for_limit(const struct gauge_verdict *verdict, const struct holder_row *pod)
{
	return pod->over_limit && !obstacle_is_departure(pod->obstacle) &&
	       !obstacle_is_protection(pod->obstacle) &&
	       rank_is_limit_gauge(pod->holder, verdict->id);
}

/* A pod over its limit goes whatever the node has free, so it goes first: then no other may have
 * to. */
static void limit_judge(struct gauge_verdict *verdict)
{
	const struct holder_row *first = NULL, *evictable = NULL;

	FOR_EACH_POD(pod, verdict) {
		if (!is_due_for_limit(verdict, pod) || (pod->limit_stale && !pod->obstacle))
			continue;
		if (pod == verdict->victim)
			return;
		/* It would hide the verdict on the pressure for as long as it stays. */
		if (pod->observed && verdict->trigger)
			continue;
		first = first ?: pod;
		if (!evictable && pod->askable && !pod->backing_off && !pod->limit_stale)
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

static void holders_judge(const struct policy_context *context, struct gauge_verdict *verdict)
{
	enum held_reason held = general_hold(context->snapshot, verdict->gauge);

	rank_holders(context, verdict);
	images_assess(context, verdict);
	blame_judge(context, verdict);
	if (verdict->trigger && (held || verdict->gauge->blocks_full))
		verdict_hold(verdict, held ?: HELD_BLOCKS_FULL);
	verdict->routine = images_make_routine(verdict);
	verdict->freeze = must_freeze(context->config, verdict);
	if (!held && !verdict->freeze)
		limit_judge(verdict);
	if (verdict->trigger)
		action_complete(context, verdict);
	verdict->search_holds =
		verdict->victim && !verdict->victim->observed &&
		kept_search_is_awaited(verdict, verdict->victim, verdict->cause.group);
	if (verdict->search_holds)
		verdict_hold(verdict, HELD_WALKING);
}

struct policy_context judgement_context(const struct eviction_policy *policy,
					const struct snapshot *snapshot,
					const struct nt_pressure *timers)
{
	return (struct policy_context){
		policy->config,
		snapshot,
		policy->record,
		.waits_for_walks =
			!timers->walk_deadline_ms || snapshot->now_ms < timers->walk_deadline_ms,
	};
}

static void gauge_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
			enum gauge_id id, bool always_rank, struct nt_pressure *timers,
			struct gauge_verdict *verdict)
{
	const struct policy_context context = judgement_context(policy, snapshot, timers);

	pressure_assess(policy->config, snapshot, id, policy->watching[id], timers, verdict);
	if (!verdict->gauge->present)
		return;
	verdict->contains =
		snapshot->contain == CONTAIN_READY && bounds_were_active(policy->record, id);
	if (always_rank || verdict->trigger ||
	    (verdict->pressure && verdict->gauge->images_unused_most) ||
	    any_over_limit(policy->config, snapshot, gauge_resource(id)))
		holders_judge(&context, verdict);
	pressure_conclude(policy->config, timers, verdict);
	verdict->wants_exact = lag_must_end(&context, verdict);
	verdict->wants_search = kept_search_need(&context, verdict);
}

static bool is_more_urgent(const struct gauge_verdict *a, const struct gauge_verdict *b)
{
	return a->freeze != b->freeze ? a->freeze : a->exhaustion_ms < b->exhaustion_ms;
}

void verdict_sum_up(struct verdict *verdict)
{
	verdict->urgent = NULL;
	verdict->wants_taint[FS_INODES] = verdict->wants_taint[FS_BYTES] = false;
	verdict->next_look_ms = UINT_MAX;
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		struct gauge_verdict *each = &verdict->gauges[id];

		each->free_spare = must_free_spare(each);
		if (each->victim && !each->victim->observed &&
		    (!verdict->urgent || is_more_urgent(each, verdict->urgent)))
			verdict->urgent = each;
		verdict->wants_taint[gauge_resource(id)] |= each->alarming && each->gauge->counted;
		verdict->next_look_ms = MIN(verdict->next_look_ms, pressure_next_look_ms(each));
		verdict->alarm_lines[id] = pressure_alarm_line(each);
		if (each->search_holds)
			verdict->next_look_ms = MIN(verdict->next_look_ms, SEARCH_LOOK_MS);
	}
}

void judgement_make(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    bool always_rank, struct judgement *judgement)
{
	for (enum gauge_id id = 0; id < GAUGES; id++)
		gauge_judge(policy, snapshot, id, always_rank, &judgement->timers[id],
			    &judgement->verdict.gauges[id]);
	verdict_sum_up(&judgement->verdict);
}

void judgement_rank(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    enum gauge_id id, struct judgement *judgement)
{
	if (!judgement->verdict.gauges[id].rows)
		gauge_judge(policy, snapshot, id, true, &judgement->timers[id],
			    &judgement->verdict.gauges[id]);
}
