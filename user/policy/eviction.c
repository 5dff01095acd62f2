#include "policy/eviction.h"

#include <stdlib.h>
#include <utlist.h>

#include "growth/series.h"
#include "policy/blame.h"
#include "policy/groups.h"
#include "policy/limit.h"

/* What rules out any eviction here, whoever holds the inodes. */
static enum held_reason general_hold(const struct snapshot *snapshot, const struct filesystem *fs)
{
	if (!fs->counted)
		return HELD_NOT_COUNTED;
	if (!snapshot->clustered)
		return HELD_STANDALONE;
	return snapshot->pods_synced ? HELD_NONE : HELD_NOT_SYNCED;
}

static void verdict_hold(struct fs_verdict *verdict, enum held_reason held)
{
	verdict->victim = NULL;
	verdict->held = held;
}

/* A pod takes a second or two to stop, in which a fast one would reach the kubelet's threshold. */
static bool must_freeze(const struct eviction_config *config, const struct fs_verdict *verdict)
{
	struct nt_series series;

	if (!verdict->victim || !verdict->hard || !verdict->cause.group ||
	    verdict->victim->refused || !verdict->victim->holder->running)
		return false;
	group_series(verdict->cause.group, true, &series);
	return pressure_time_ms(pressure_room(verdict),
				series_peak_rate(&series, verdict->now_ms)) < config->horizon_ms;
}

static bool is_awaiting_answer(const struct fs_verdict *verdict)
{
	FOR_EACH_POD(pod, verdict)
		if (pod->asked &&
		    (verdict->held == HELD_RECLAIMING || pod == verdict->cause.standing))
			return true;
	return false;
}

/* One pod is asked for at a time, unless it is too fast to wait for another's answer. */
static void action_complete(const struct eviction_policy *policy, struct fs_verdict *verdict)
{
	const struct standing *victim = verdict->victim;
	bool paused = departures_are_paused(policy->record, verdict->now_ms);

	if (victim && !paused && (!policy->requests || verdict->freeze)) {
		verdict->victim_grace_s =
			pressure_grace_s(policy->config, verdict->trigger, victim->holder->pod);
		return;
	}
	verdict->freeze = false;
	if (victim && obstacle_is_refusal(victim->obstacle))
		verdict_hold(verdict, rank_held_by(verdict));
	else if (victim)
		verdict_hold(verdict, paused ? HELD_REFUSED : HELD_EVICTING);
	else if (is_awaiting_answer(verdict))
		verdict->held = HELD_EVICTING;
}

static void fs_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		     enum fs_role role, bool always_rank, struct nt_pressure *timers,
		     struct fs_verdict *verdict)
{
	const struct inquiry inquiry = { policy->config, snapshot, policy->record, policy->requests,
					 .waits_for_walks =
						 !timers->walk_deadline_ms ||
						 snapshot->now_ms < timers->walk_deadline_ms };
	const struct filesystem *fs = &snapshot->fs[role];
	enum held_reason held = general_hold(snapshot, fs);

	pressure_assess(policy->config, snapshot, role, policy->watching[role], timers, verdict);
	if (!fs->present || !(always_rank || verdict->trigger || limit_is_exceeded(&inquiry)))
		return;

	rank_holders(&inquiry, verdict);
	blame_judge(&inquiry, verdict);
	if (verdict->trigger && (held || fs->blocks_full))
		verdict_hold(verdict, held ?: HELD_BLOCKS_FULL);
	verdict->freeze = must_freeze(policy->config, verdict);
	if (!held && !verdict->freeze)
		limit_judge(verdict);
	if (verdict->trigger)
		action_complete(policy, verdict);
}

void eviction_step(struct eviction_policy *policy, const struct snapshot *snapshot,
		   struct verdict *out)
{
	departures_observe(policy->record, snapshot);
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		struct nt_gauge *gauge = table_get(&policy->record->tables[RECORD_GAUGES], role);
		struct nt_pressure *timers = &gauge->pressure;
		struct fs_verdict *verdict = &out->fs[role];

		fs_judge(policy, snapshot, role, false, timers, verdict);
		groups_keep_blame(policy->record, verdict);
		policy->watching[role] = snapshot->fs[role].present;

		if (verdict->held == HELD_WALKING && snapshot->seeded)
			timers->walk_deadline_ms =
				timers->walk_deadline_ms ?: snapshot->now_ms + WALK_PATIENCE_MS;
		else if (!verdict->victim)
			timers->walk_deadline_ms = 0;
	}
}

void eviction_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    struct verdict *out)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct nt_gauge *gauge =
			table_find(&policy->record->tables[RECORD_GAUGES], role);
		struct nt_pressure timers = gauge->pressure;

		fs_judge(policy, snapshot, role, true, &timers, &out->fs[role]);
	}
}

void eviction_note_request(struct eviction_policy *policy, const struct fs_verdict *verdict,
			   struct request *request)
{
	*request = request_for(verdict);
	LL_PREPEND(policy->requests, request);
}

void eviction_note_answer(struct eviction_policy *policy, struct request *request,
			  enum answer answer, uint64_t retry_ms, uint64_t now_ms)
{
	LL_DELETE(policy->requests, request);
	departures_note_answer(policy->record, request, answer, retry_ms, now_ms);
}

void verdict_free(struct verdict *verdict)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		free(verdict->fs[role].standings);
		free(verdict->fs[role].members);
		free(verdict->fs[role].groups);
	}
	*verdict = (struct verdict){ 0 };
}

const struct fs_verdict *verdict_most_urgent(const struct verdict *verdict)
{
	const struct fs_verdict *node = &verdict->fs[FS_NODE], *image = &verdict->fs[FS_IMAGE];

	if (!node->victim)
		return image->victim ? image : NULL;
	return image->victim && image->exhaustion_ms < node->exhaustion_ms ? image : node;
}
