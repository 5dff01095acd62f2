#include "policy/observation.h"

#include "base/alloc.h"
#include "growth/series.h"
#include "policy/protection.h"
#include "policy/ranking.h"
#include "policy/volume_blame.h"

/* How long an evicted pod is taken to keep its room: 1.2 to 4.4 s were measured. */
#define LEAVING_MS 3000

/* Leaves a holding as it would be: no larger than at the eviction, or else empty. */
static void holding_cut(const struct nt_observed *kept, bool leaving, struct holding *holding)
{
	const struct holding real = *holding;

	*holding = (struct holding){
		.amount[LOCATION_ELSEWHERE] = real.amount[LOCATION_ELSEWHERE],
		.metadata[PART_ELSEWHERE] = real.metadata[PART_ELSEWHERE],
		.growth[PART_ELSEWHERE] = real.growth[PART_ELSEWHERE],
		.in_volumes = real.in_volumes,
	};
	if (kept && leaving) {
		holding->amount[LOCATION_OTHER] = MIN(holding_reclaimable(&real), kept->own);
		holding->growth[PART_OWN] = real.growth[PART_OWN];
	}
}

/*
 * It stops growing at once, and its own room comes back a little later. What it had written
 * elsewhere stays, with the blame for that, as an evicted pod's does.
 */
static void holder_remove(const struct record *record, struct enforced_node *node,
			  struct holder *holder)
{
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		const struct nt_observed *kept = record_observed(record, holder->key, id);
		struct holding *holding = &holder->holdings[id];
		struct gauge *gauge = &node->snapshot.gauges[id];
		uint64_t room = holding_reclaimable(holding) + holding->hidden[PART_OWN] +
				(kept ? excess(holding_elsewhere(holding), kept->elsewhere) : 0);

		for (enum part part = 0; part < PARTS; part++)
			series_subtract(&node->used[id].series,
					growth_series(&holding->growth[part]));
		holding_cut(kept, kept && node->snapshot.now_ms < kept->since_ms + LEAVING_MS,
			    holding);
		gauge->free += MIN(room - holding_reclaimable(holding), gauge_used(gauge));
	}
	holder->pod = NULL;
	holder->running = holder->walking = false;
	holder->asked = true;
}

/* Its writers are found by address, so they must be the copies. */
static const struct volume *volume_copy(const struct volume *volume,
					const struct snapshot *snapshot, struct enforced_node *node)
{
	struct volume *copy = arena_alloc(&node->arena, sizeof(*copy));
	struct volume_writer *writers =
		arena_alloc(&node->arena, (volume->writer_count + 1) * sizeof(*writers));

	*copy = *volume;
	copy->writers = writers;
	for (size_t i = 0; i < volume->writer_count; i++) {
		writers[i] = volume->writers[i];
		writers[i].holder = &node->snapshot.holders[writers[i].holder - snapshot->holders];
	}
	return copy;
}

static void node_copy(const struct snapshot *snapshot, struct enforced_node *out)
{
	out->snapshot = *snapshot;
	out->snapshot.holders =
		arena_alloc(&out->arena, (snapshot->holder_count + 1) * sizeof(struct holder));
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		struct holder *holder = &out->snapshot.holders[i];

		*holder = snapshot->holders[i];
		if (holder->volume)
			holder->volume = volume_copy(holder->volume, snapshot, out);
	}
	for (enum gauge_id id = 0; id < GAUGES; id++) {
		struct growth *used = &out->snapshot.gauges[id].used_growth;

		out->used[id] = used->track ? *used->track : (struct nt_track){ 0 };
		used->track = &out->used[id];
		out->snapshot.gauges[id].projected = true;
	}
}

bool enforced_node_open(const struct eviction_config *config, const struct record *record,
			const struct snapshot *snapshot, bool even_if_none,
			struct enforced_node *out)
{
	bool opened = even_if_none;

	if (opened)
		node_copy(snapshot, out);
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		if (!pod_would_be_gone(config, record, &snapshot->holders[i]))
			continue;
		if (!opened)
			node_copy(snapshot, out);
		opened = true;
		holder_remove(record, out, &out->snapshot.holders[i]);
	}
	return opened;
}

void enforced_node_free(struct enforced_node *node)
{
	arena_free(&node->arena);
}

static const struct holder *real_holder(const struct snapshot *snapshot,
					const struct enforced_node *node,
					const struct holder_row *pod)
{
	return &snapshot->holders[pod->holder - node->snapshot.holders];
}

static struct cause cause_of(const struct gauge_verdict *verdict, const struct holder_row *pod,
			     bool elsewhere, bool climbs)
{
	enum part part = elsewhere ? PART_ELSEWHERE : PART_OWN;
	struct cause cause = rank_cause(verdict, pod, part);

	FOR_EACH_GROUP(group, verdict)
		FOR_EACH_MEMBER(member, group)
			if (climbs && member->row == pod && member->part == part)
				cause.group = group;
	cause_link_volume(verdict, &cause);
	return cause;
}

/* A pod that `enforced` would evict, in the terms of `verdict`. */
static struct observed translate(const struct gauge_verdict *verdict, const struct holder *holder,
				 const struct gauge_verdict *enforced)
{
	const struct holder_row *pod = rank_row(verdict, holder->key);

	return (struct observed){
		pod, enforced->trigger,
		cause_of(verdict, pod, enforced->cause.elsewhere, enforced->cause.group), true
	};
}

void observation_adopt(struct gauge_verdict *verdict, const struct snapshot *snapshot,
		       const struct gauge_verdict *enforced, const struct enforced_node *node)
{
	const struct observed victim =
		translate(verdict, real_holder(snapshot, node, enforced->victim), enforced);

	*verdict = verdict_of_observed(verdict, &victim);
	verdict->victim_grace_s = enforced->victim_grace_s;
	verdict->freeze = enforced->freeze;
}

void observation_add(struct gauge_verdict *verdict, const struct snapshot *snapshot,
		     const struct gauge_verdict *enforced, const struct enforced_node *node,
		     const struct holder_row *pod)
{
	*APPEND(verdict->observed, verdict->observed_count) =
		translate(verdict, real_holder(snapshot, node, pod), enforced);
}

static bool is_listed_anywhere(const struct verdict *verdict, const struct holder *holder)
{
	for (enum gauge_id id = 0; id < GAUGES; id++)
		if (verdict_observed(&verdict->gauges[id], holder))
			return true;
	return false;
}

/* The trigger that it would have gone for if that lasts, else its limit if it is over that. */
static void pod_list_again(const struct record *record, struct gauge_verdict *verdict,
			   const struct holder_row *pod)
{
	const struct nt_observed *kept = record_observed(record, pod->holder->key, verdict->id);
	enum trigger trigger = kept ? kept->trigger : TRIGGER_NONE;

	if ((trigger == TRIGGER_HARD || trigger == TRIGGER_SOFT) &&
	    verdict->pressure == PRESSURE_ACTIVE)
		*APPEND(verdict->observed, verdict->observed_count) = (struct observed){
			pod, trigger, cause_of(verdict, pod, kept->writes, kept->climbs), false
		};
	else if (pod->over_limit && rank_is_limit_gauge(pod->holder, verdict->id))
		*APPEND(verdict->observed, verdict->observed_count) =
			(struct observed){ pod, TRIGGER_LIMIT, rank_cause(verdict, pod, PART_OWN),
					   trigger != TRIGGER_LIMIT };
}

void observation_complete(const struct record *record, struct verdict *verdict)
{
	struct gauge_verdict *gauge, *end = verdict->gauges + GAUGES;

	for (gauge = verdict->gauges; gauge < end; gauge++) {
		FOR_EACH_POD(pod, gauge) {
			pod->observed |= is_listed_anywhere(verdict, pod->holder);
			if (pod->observed && pod->holder->pod &&
			    !obstacle_is_departure(pod->obstacle) &&
			    !verdict_observed(gauge, pod->holder))
				pod_list_again(record, gauge, pod);
		}
	}
	/* If it brings the pressure back, so would its replacement have. */
	for (gauge = verdict->gauges; gauge < end; gauge++)
		if (gauge->victim && gauge->victim->observed &&
		    !obstacle_is_departure(gauge->victim->obstacle) &&
		    !is_listed_anywhere(verdict, gauge->victim->holder))
			*APPEND(gauge->observed, gauge->observed_count) =
				(struct observed){ gauge->victim, gauge->trigger, gauge->cause,
						   true };
}

static bool quota_replaces_eviction(const struct record *record, const struct snapshot *snapshot,
				    const struct holder *holder)
{
	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		const struct nt_observed *kept =
			record_observed(record, holder->key, gauge_of(FS_INODES, role));

		if (kept && kept->limit && limit_is_quota(snapshot, FS_INODES))
			return true;
	}
	return false;
}

bool observation_revise(const struct eviction_config *config, struct record *record,
			const struct snapshot *snapshot)
{
	bool any = false;

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];

		if (pod_was_observed(holder) &&
		    (!pod_would_be_gone(config, record, holder) ||
		     quota_replaces_eviction(record, snapshot, holder))) {
			record_forget_observed(record, holder->key);
			any = true;
		}
	}
	return any;
}

static void pod_keep(struct record *record, const struct gauge_verdict *verdict,
		     const struct holder *holder, bool is_new)
{
	const struct nt_observed *kept = record_observed(record, holder->key, verdict->id);
	const struct observed *listed = verdict_observed(verdict, holder);
	const struct holding *holding = &holder->holdings[verdict->id];
	struct nt_observed next = { verdict->now_ms, holding_reclaimable(holding),
				    .elsewhere = excess(holding_elsewhere(holding),
							holding->kept.amount) };

	/* A new agent lists no pod until it knows them. */
	if (kept && !holder->pod)
		return;
	if (kept)
		next = *kept;
	next.trigger = (uint8_t)(listed ? listed->trigger : TRIGGER_NONE);
	next.writes = listed && listed->cause.elsewhere;
	next.climbs = listed && listed->cause.group;
	if (is_new && next.trigger == TRIGGER_LIMIT)
		next.limit = listed->row->limit;
	record_note_observed(record, holder->key, verdict->id, &next);
}

void observation_keep(struct record *record, const struct snapshot *snapshot,
		      const struct verdict *verdict)
{
	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];
		bool is_new = !pod_was_observed(holder);

		if (is_new && !is_listed_anywhere(verdict, holder))
			continue;
		for (enum gauge_id id = 0; id < GAUGES; id++)
			if (snapshot->gauges[id].present)
				pod_keep(record, &verdict->gauges[id], holder, is_new);
	}
}
