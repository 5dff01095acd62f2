#include "policy/eviction.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "policy/containment.h"
#include "policy/containment_show.h"
#include "policy/groups.h"
#include "policy/observation.h"
#include "policy/protection.h"

/* Each takes a verdict of its own, so more pods than this are listed over several steps. */
#define OBSERVED_PER_STEP 16

/* The judgement of the node as it would be if every namespace were enforced. */
struct projection {
	bool made; /* it differs from the real one */
	struct enforced_node node;
	struct judgement judgement;
};

static uint64_t timers_key(enum gauge_id id, bool of_projection)
{
	return of_projection ? GAUGES + id : id;
}

/* A projection starts from the real timers. */
static void timers_load(const struct record *record, bool of_projection, struct judgement *out)
{
	const struct table *gauges = &record->tables[RECORD_GAUGES];

	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct nt_gauge *gauge =
			table_find(gauges, timers_key(id, of_projection)) ?: table_find(gauges, id);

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
			    struct projection *projection, struct gauge_verdict *real)
{
	const struct gauge_verdict *verdict = projection->judgement.verdict.urgent;
	struct holder *holders = projection->node.snapshot.holders;

	FOR_EACH_POD(pod, verdict) {
		if (pod != verdict->victim &&
		    (verdict->trigger != TRIGGER_LIMIT || !is_due_for_limit(verdict, pod) ||
		     !pod->askable || pod->limit_stale ||
		     pod_is_enforced(config, pod->holder->pod)))
			continue;
		observation_add(real, snapshot, verdict, &projection->node, pod);
		holders[pod->holder - holders].asked = true;
	}
}

/* Judges the node without its observed pods, again and again while the victim is one more. */
static void projection_make(const struct eviction_policy *policy, const struct snapshot *snapshot,
			    struct judgement *real, struct projection *projection)
{
	struct verdict *verdict = &projection->judgement.verdict;

	projection->made = enforced_node_open(policy->config, policy->record, snapshot,
					      is_left_alone(policy->config, real->verdict.urgent),
					      &projection->node);
	for (unsigned taken = 0; projection->made; taken++) {
		verdict_free(verdict);
		timers_load(policy->record, true, &projection->judgement);
		judgement_make(policy, &projection->node.snapshot, false, &projection->judgement);
		if (taken == OBSERVED_PER_STEP || !is_left_alone(policy->config, verdict->urgent))
			return;
		judgement_rank(policy, snapshot, verdict->urgent->id, real);
		victims_observe(policy->config, snapshot, projection,
				&real->verdict.gauges[verdict->urgent->id]);
	}
}

static void projection_free(struct projection *projection)
{
	verdict_free(&projection->judgement.verdict);
	enforced_node_free(&projection->node);
}

/* Only the projection's victim is evicted. The rest of the verdict is about the node as it is. */
static void projection_apply(const struct eviction_policy *policy, const struct snapshot *snapshot,
			     const struct projection *projection, struct judgement *real)
{
	const struct verdict *all = &projection->judgement.verdict;

	observation_complete(policy->record, &real->verdict);
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct gauge_verdict *enforced = &all->gauges[id];
		struct gauge_verdict *verdict = &real->verdict.gauges[id];
		bool passes = enforced->held == HELD_EVICTING || enforced->held == HELD_WALKING;

		if (enforced->victim && !is_left_alone(policy->config, enforced)) {
			judgement_rank(policy, snapshot, id, real);
			observation_adopt(verdict, snapshot, enforced, &projection->node);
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

/*
 * Where containment stands in for eviction, the observed pods are here to stay, and it judges the
 * node as it is. Otherwise it follows the evictions, also those that are only observed.
 */
static void containment_apply(const struct eviction_policy *policy, const struct snapshot *snapshot,
			      struct judgement *real, struct projection *projection,
			      struct bound_set *bounds)
{
	if (projection->made && !contains_without_evicting(policy->config, snapshot))
		containment_decide(policy, &projection->node.snapshot, &projection->judgement,
				   bounds);
	else
		containment_decide(policy, snapshot, real, bounds);
	containment_show(policy, snapshot, real, bounds);
}

static void all_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		      bool always_rank, struct judgement *real, struct projection *projection,
		      struct bound_set *bounds)
{
	timers_load(policy->record, false, real);
	judgement_make(policy, snapshot, always_rank, real);
	projection_make(policy, snapshot, real, projection);
	if (projection->made)
		projection_apply(policy, snapshot, projection, real);
	bound_set_load(bounds, policy->record);
	containment_apply(policy, snapshot, real, projection, bounds);
}

static void verdict_move(const struct verdict *from, struct verdict *to)
{
	*to = *from;
	to->urgent = from->urgent ? &to->gauges[from->urgent->id] : NULL;
}

static void timers_keep(struct record *record, const struct snapshot *snapshot, bool of_projection,
			const struct judgement *judgement, const bool awaits_walk[GAUGES])
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct gauge_verdict *verdict = &judgement->verdict.gauges[id];
		struct nt_gauge *gauge =
			table_get(&record->tables[RECORD_GAUGES], timers_key(id, of_projection));
		struct nt_pressure *timers = &gauge->pressure;

		gauge->version = NT_RECORD_VERSION;
		*timers = judgement->timers[id];
		if ((verdict->held == HELD_WALKING || awaits_walk[id]) && snapshot->seeded &&
		    !verdict->lag_holds)
			timers->walk_deadline_ms =
				timers->walk_deadline_ms ?: snapshot->now_ms + WALK_PATIENCE_MS;
		else if (!verdict->victim && !verdict->lag_holds)
			timers->walk_deadline_ms = 0;
	}
}

/*
 * When the last observed pod has left, the node is what the projection took it for, and goes on
 * with its timers: a grace period must not be cut short. A change of settings ends the projection
 * too.
 */
static void projection_end(struct eviction_policy *policy, const struct snapshot *snapshot)
{
	struct table *gauges = &policy->record->tables[RECORD_GAUGES];
	bool revised = observation_revise(policy->config, policy->record, snapshot);

	if (revised)
		groups_share_blame(policy->record);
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
	AUTO(projection_free) struct projection projection = { 0 };
	AUTO(bound_set_free) struct bound_set bounds = { 0 };
	struct judgement real = { 0 };

	departures_observe(policy->record, snapshot);
	projection_end(policy, snapshot);
	all_judge(policy, snapshot, false, &real, &projection, &bounds);

	bound_set_keep(&bounds, policy->record);
	timers_keep(policy->record, snapshot, false, &real, bounds.awaits_walk);
	if (projection.made) {
		timers_keep(policy->record, snapshot, true, &projection.judgement,
			    bounds.awaits_walk);
		observation_keep(policy->record, snapshot, &real.verdict);
	}
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		groups_keep_blame(policy->record, &real.verdict.gauges[id],
				  projection.made ? &projection.judgement.verdict.gauges[id]
						  : NULL);
		policy->watching[id] = snapshot->gauges[id].present;
	}
	verdict_move(&real.verdict, out);
}

void eviction_judge(const struct eviction_policy *policy, const struct snapshot *snapshot,
		    struct verdict *out)
{
	AUTO(projection_free) struct projection projection = { 0 };
	AUTO(bound_set_free) struct bound_set bounds = { 0 };
	struct judgement real = { 0 };

	all_judge(policy, snapshot, true, &real, &projection, &bounds);
	verdict_move(&real.verdict, out);
}

void verdict_free(struct verdict *verdict)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		free(verdict->gauges[id].rows);
		free(verdict->gauges[id].members);
		free(verdict->gauges[id].groups);
		free(verdict->gauges[id].observed);
		arena_free(&verdict->gauges[id].arena);
	}
	free(verdict->caps);
	*verdict = (struct verdict){ 0 };
}
