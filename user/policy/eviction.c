#include "policy/eviction.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "policy/groups.h"
#include "policy/judgement.h"
#include "policy/observation.h"
#include "policy/protection.h"

/* Each takes a verdict of its own, so more pods than this are listed over several steps. */
#define OBSERVED_PER_STEP 16

/* The judgement of the node as it would be if every namespace were enforced. */
struct forecast {
	bool made; /* it differs from the real one */
	struct enforced_node node;
	struct judgement judgement;
};

static uint64_t timers_key(enum gauge_id id, bool of_forecast)
{
	return of_forecast ? GAUGES + id : id;
}

/* A forecast starts from the real timers. */
static void timers_load(const struct record *record, bool of_forecast, struct judgement *out)
{
	const struct table *gauges = &record->tables[RECORD_GAUGES];

	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct nt_gauge *gauge =
			table_find(gauges, timers_key(id, of_forecast)) ?: table_find(gauges, id);

		out->timers[id] = gauge->pressure;
	}
}

static bool is_left_alone(const struct eviction_config *config, const struct gauge_verdict *verdict)
{
	return verdict && verdict->victim && !pod_is_enforced(config, verdict->victim->holder->pod);
}

/*
 * Takes the victim as asked for. Pods over their limits go whatever else happens, so all of those
 * are taken at once.
 */
static void victims_observe(const struct eviction_config *config, const struct snapshot *snapshot,
			    struct forecast *forecast, struct gauge_verdict *real)
{
	const struct gauge_verdict *verdict = forecast->judgement.verdict.urgent;
	struct holder *holders = forecast->node.snapshot.holders;

	FOR_EACH_POD(pod, verdict) {
		if (pod != verdict->victim &&
		    (verdict->trigger != TRIGGER_LIMIT || !is_due_for_limit(verdict, pod) ||
		     !pod->askable || pod->limit_stale ||
		     pod_is_enforced(config, pod->holder->pod)))
			continue;
		observation_add(real, snapshot, verdict, &forecast->node, pod);
		holders[pod->holder - holders].asked = true;
	}
}

/* Judges the node without its observed pods, again and again while the victim is one more. */
static void forecast_make(const struct eviction_policy *policy, const struct snapshot *snapshot,
			  struct judgement *real, struct forecast *forecast)
{
	struct verdict *verdict = &forecast->judgement.verdict;

	forecast->made = enforced_node_open(policy->config, policy->record, snapshot,
					    is_left_alone(policy->config, real->verdict.urgent),
					    &forecast->node);
	for (unsigned taken = 0; forecast->made; taken++) {
		verdict_free(verdict);
		timers_load(policy->record, true, &forecast->judgement);
		judgement_make(policy, &forecast->node.snapshot, false, &forecast->judgement);
		if (taken == OBSERVED_PER_STEP || !is_left_alone(policy->config, verdict->urgent))
			return;
		judgement_rank(policy, snapshot, verdict->urgent->id, real);
		victims_observe(policy->config, snapshot, forecast,
				&real->verdict.gauges[verdict->urgent->id]);
	}
}

static void forecast_free(struct forecast *forecast)
{
	verdict_free(&forecast->judgement.verdict);
	enforced_node_free(&forecast->node);
}

/* Only the forecast's victim is evicted. The rest of the verdict is about the node as it is. */
static void forecast_apply(const struct eviction_policy *policy, const struct snapshot *snapshot,
			   const struct forecast *forecast, struct judgement *real)
{
	const struct verdict *all = &forecast->judgement.verdict;

	observation_complete(policy->record, &real->verdict);
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct gauge_verdict *enforced = &all->gauges[id];
		struct gauge_verdict *verdict = &real->verdict.gauges[id];
		bool passes = enforced->held == HELD_EVICTING || enforced->held == HELD_WALKING;

		if (enforced->victim && !is_left_alone(policy->config, enforced)) {
			judgement_rank(policy, snapshot, id, real);
			observation_adopt(verdict, snapshot, enforced, &forecast->node);
		} else if (verdict->victim ? !verdict->victim->observed : verdict->search_holds) {
			verdict_hold(verdict, passes ? enforced->held : HELD_OBSERVED);
		}
		if (verdict->held == HELD_NO_SUSPECT && verdict->cause.row &&
		    verdict->cause.row->observed && !verdict->cause.elsewhere)
			verdict->held = HELD_OBSERVED;
		verdict->wants_exact |= enforced->wants_exact;
		verdict->wants_search =
			MAX(MIN(verdict->wants_search, SEARCH_ROUTINE), enforced->wants_search);
		verdict->search_holds = enforced->search_holds;
	}
	verdict_sum_up(&real->verdict);
	if (all->urgent && !is_left_alone(policy->config, all->urgent))
		real->verdict.urgent = &real->verdict.gauges[all->urgent->id];
	real->verdict.next_look_ms = MIN(real->verdict.next_look_ms, all->next_look_ms);
}

static void all_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		      bool always_rank, struct judgement *real, struct forecast *forecast)
{
	timers_load(policy->record, false, real);
	judgement_make(policy, snapshot, always_rank, real);
	forecast_make(policy, snapshot, real, forecast);
	if (forecast->made)
		forecast_apply(policy, snapshot, forecast, real);
}

static void verdict_move(const struct verdict *from, struct verdict *to)
{
	*to = *from;
	to->urgent = from->urgent ? &to->gauges[from->urgent->id] : NULL;
}

static void timers_keep(struct record *record, const struct snapshot *snapshot, bool of_forecast,
			const struct judgement *judgement)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct gauge_verdict *verdict = &judgement->verdict.gauges[id];
		struct nt_gauge *gauge =
			table_get(&record->tables[RECORD_GAUGES], timers_key(id, of_forecast));
		struct nt_pressure *timers = &gauge->pressure;

		gauge->version = NT_RECORD_VERSION;
		*timers = judgement->timers[id];
		if (verdict->held == HELD_WALKING && snapshot->seeded && !verdict->lag_holds)
			timers->walk_deadline_ms =
				timers->walk_deadline_ms ?: snapshot->now_ms + WALK_PATIENCE_MS;
		else if (!verdict->victim && !verdict->lag_holds)
			timers->walk_deadline_ms = 0;
	}
}

/*
 * When the last observed pod has left, the node is what the forecast took it for, and goes on with
 * its timers: a grace period must not be cut short. A change of settings ends the forecast too.
 */
static void forecast_end(struct eviction_policy *policy, const struct snapshot *snapshot)
{
	struct table *gauges = &policy->record->tables[RECORD_GAUGES];
	bool revised = observation_revise(policy->config, policy->record, snapshot);

	if (!table_find(gauges, timers_key(NODE_INODES, true)))
		return;
	for (size_t i = 0; i < snapshot->holder_count; i++)
		if (pod_would_be_gone(policy->config, policy->record, &snapshot->holders[i]))
			return;
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct nt_gauge *ended = table_find(gauges, timers_key(id, true));
		struct nt_pressure *timers = &((struct nt_gauge *)table_get(gauges, id))->pressure;
		uint64_t last_met_ms = timers->last_met_ms;

		if (!ended)
			continue;
		if (!revised && policy->watching[id])
			*timers = ended->pressure;
		timers->last_met_ms = last_met_ms;
		table_drop(gauges, ended);
	}
}

void eviction_step(struct eviction_policy *policy, const struct snapshot *snapshot,
		   struct verdict *out)
{
	AUTO(forecast_free) struct forecast forecast = { 0 };
	struct judgement real;

	departures_observe(policy->record, snapshot);
	forecast_end(policy, snapshot);
	all_judge(policy, snapshot, false, &real, &forecast);

	timers_keep(policy->record, snapshot, false, &real);
	if (forecast.made) {
		timers_keep(policy->record, snapshot, true, &forecast.judgement);
		observation_keep(policy->record, snapshot, &real.verdict);
	}
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		groups_keep_blame(policy->record, &real.verdict.gauges[id], forecast.made);
		if (forecast.made)
			groups_keep_blame(policy->record, &forecast.judgement.verdict.gauges[id],
					  false);
		policy->watching[id] = snapshot->gauges[id].present;
	}
	verdict_move(&real.verdict, out);
}

void eviction_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    struct verdict *out)
{
	AUTO(forecast_free) struct forecast forecast = { 0 };
	struct judgement real;

	all_judge(policy, snapshot, true, &real, &forecast);
	verdict_move(&real.verdict, out);
}

void verdict_free(struct verdict *verdict)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		free(verdict->gauges[id].rows);
		free(verdict->gauges[id].members);
		free(verdict->gauges[id].groups);
		free(verdict->gauges[id].observed);
	}
	*verdict = (struct verdict){ 0 };
}
