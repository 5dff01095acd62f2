#include "policy/ranking.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "growth/bounds.h"
#include "growth/handover.h"
#include "policy/pressure.h"
#include "policy/protection.h"

uint64_t rank_certain_amount(const struct snapshot *snapshot, const struct holder *holder,
			     enum fs_resource resource)
{
	uint64_t held = 0;

	for (enum fs_role role = 0; role < FS_ROLES; role++) {
		enum gauge_id id = gauge_of(resource, role);

		held += excess(holding_reclaimable(&holder->holdings[id]),
			       snapshot->gauges[id].error_bound + snapshot->gauges[id].lag +
				       kept_doubt(&snapshot->gauges[id], &holder->holdings[id],
						  PART_OWN, snapshot->now_ms));
	}
	return held;
}

bool rank_exceeds(const struct snapshot *snapshot, const struct holder *holder,
		  enum fs_resource resource, uint64_t limit)
{
	return limit && rank_certain_amount(snapshot, holder, resource) > limit;
}

bool rank_is_limit_gauge(const struct holder *holder, enum gauge_id id)
{
	enum gauge_id node = gauge_of(gauge_resource(id), FS_NODE);
	enum gauge_id image = gauge_of(gauge_resource(id), FS_IMAGE);
	bool on_image = holding_reclaimable(&holder->holdings[image]) >
			holding_reclaimable(&holder->holdings[node]);

	return id == (on_image ? image : node);
}

struct holder_row *rank_row(const struct gauge_verdict *verdict, uint64_t key)
{
	for (size_t i = 0; i < verdict->row_count; i++)
		if (verdict->rows[i].holder->key == key)
			return &verdict->rows[i];
	return NULL;
}

struct cause rank_cause(const struct gauge_verdict *verdict, const struct holder_row *row,
			enum part part)
{
	if (!row)
		return (struct cause){ .amount = verdict->gauge->unattributed,
				       .growth = &verdict->gauge->unattributed_growth };
	return (struct cause){
		.row = row,
		.elsewhere = part == PART_ELSEWHERE,
		.amount = part == PART_OWN ? row->reclaimable : holding_elsewhere(row->holding),
		.growth = &row->holding->growth[part],
	};
}

enum held_reason rank_held_by(const struct gauge_verdict *verdict)
{
	const struct holder_row *row = verdict->cause.row;

	if (!row || (verdict->cause.elsewhere && !obstacle_is_refusal(row->obstacle)))
		return HELD_NO_SUSPECT;
	if (row->obstacle == OBSTACLE_LEAVING && verdict->returning)
		return HELD_RECLAIMING;
	if (obstacle_is_protection(row->obstacle))
		return HELD_PROTECTED;
	if (obstacle_is_refusal(row->obstacle))
		return row->obstacle == OBSTACLE_BUDGET ? HELD_BUDGET : HELD_REFUSED;
	return row->obstacle == OBSTACLE_BACKOFF ? HELD_BACKOFF : HELD_NO_SUSPECT;
}

static int pod_order(const struct pod *a, const struct pod *b)
{
	if (!a || !b)
		return ORDER(!a, !b);
	return ORDER(a->priority, b->priority) ?: ORDER(a->qos, b->qos) ?:
	       strcmp(a->name, b->name) ?: strcmp(a->namespace, b->namespace);
}

static int row_order(const void *left, const void *right)
{
	const struct holder_row *a = left, *b = right;
	int order = ORDER(a->holder->kind, b->holder->kind);

	if (!order && a->holder->kind == HOLDER_POD)
		order = ORDER(b->reclaimable, a->reclaimable)
				?: pod_order(a->holder->pod, b->holder->pod);
	else if (!order)
		order = ORDER(holding_elsewhere(b->holding), holding_elsewhere(a->holding));
	return order ?: strcmp(a->holder->id, b->holder->id);
}

/* A service that exits when it is refused an inode stays the contained cause until it is back. */
static size_t absent_list(const struct policy_context *context, struct gauge_verdict *verdict)
{
	size_t count = 0;

	FOR_EACH_BOUND(bound, context->record)
		if (bound->kind == NT_BOUND_CGROUP && bound->gauge == verdict->id &&
		    bound_is_contained(bound) && !snapshot_holder(context->snapshot, bound->owner))
			*ARENA_APPEND(&verdict->arena, verdict->absent, count) = (struct holder){
				.id = arena_strdup(&verdict->arena, bound->path),
				.key = bound->owner,
				.kind = HOLDER_CGROUP,
				.standing = STANDING_UNCHECKED,
			};
	return count;
}

static void rows_list(const struct policy_context *context, struct gauge_verdict *verdict)
{
	const struct snapshot *snapshot = context->snapshot;
	size_t count = snapshot->holder_count + absent_list(context, verdict);

	verdict->rows = xcalloc(count + 1, sizeof(*verdict->rows));

	for (size_t i = 0; i < count; i++) {
		const struct holder *holder =
			i < snapshot->holder_count ? &snapshot->holders[i]
						   : &verdict->absent[i - snapshot->holder_count];
		const struct holding *holding = &holder->holdings[verdict->id];
		uint64_t held = holding_reclaimable(holding);

		if (holder->kind != HOLDER_POD && holding_elsewhere(holding) == 0 &&
		    !bound_is_contained(
			    bound_find(context->record, holder->key, verdict->id, PART_ELSEWHERE)))
			continue;
		verdict->rows[verdict->row_count++] = (struct holder_row){
			.holder = holder,
			.holding = holding,
			.reclaimable = excess(held, verdict->gauge->error_bound),
		};
	}
	qsort(verdict->rows, verdict->row_count, sizeof(*verdict->rows), row_order);
}

static enum obstacle obstacle_find(const struct holder *holder, enum obstacle protection,
				   const struct pod_state *state)
{
	if (!holder->pod && (holder->running || state->departure == DEPARTURE_NONE))
		return protection ?: OBSTACLE_UNLISTED;
	if (state->departure != DEPARTURE_NONE)
		return state->departure == DEPARTURE_STUCK ? OBSTACLE_STUCK : OBSTACLE_LEAVING;
	if (protection || !state->refused)
		return protection;
	return state->refused_by_budget ? OBSTACLE_BUDGET : OBSTACLE_REFUSED;
}

/*
 * Room is waited for if it is due within the time that is left, or as soon as that of any new
 * eviction. A long grace period that we did not give is no reason to put ours off.
 */
static bool is_worth_waiting_for(const struct gauge_verdict *verdict, const struct pod_state *state,
				 uint64_t time_left_ms)
{
	uint64_t patience_ms = MIN(time_left_ms, RETURN_PATIENCE_MS);

	if (state->requested)
		patience_ms = verdict->hard ? time_left_ms : NEVER_MS;
	return state->departure == DEPARTURE_UNDER_WAY &&
	       state->grace_left_ms <= MAX(patience_ms, URGENT_GRACE_S * UINT64_C(1000));
}

static void pod_assess(const struct policy_context *context, struct gauge_verdict *verdict,
		       struct holder_row *row, uint64_t time_left_ms)
{
	const struct holder *holder = row->holder;
	struct pod_state state = departures_state(context->record, context->snapshot, holder);
	enum obstacle protection = pod_protection(context->config, holder);
	enum fs_resource resource = gauge_resource(verdict->id);
	const struct limit limit =
		limit_in_force(context->config, context->snapshot, holder, resource);
	bool returning;

	row->limit = limit.amount;
	row->limit_source = limit.source;
	row->over_limit = !limit_is_quota(context->snapshot, resource) &&
			  rank_exceeds(context->snapshot, holder, resource, row->limit);
	row->observed = pod_would_be_gone(context->config, context->record, holder);
	/* With no reason to ask again, nobody would learn that the refusal no longer stands. */
	state.refused &= verdict->trigger || row->over_limit;

	row->asked = holder->asked && !state.refused;
	returning = row->asked || is_worth_waiting_for(verdict, &state, time_left_ms);
	row->obstacle = obstacle_find(holder, protection, &state);
	row->refused = state.refused;
	row->askable = holder->pod && !protection && state.may_ask && !holder->asked;
	/* All that a second request can do is shorten its grace period. */
	if (row->askable && state.departure != DEPARTURE_NONE)
		row->askable = !returning &&
			       state.grace_s > pressure_grace_s(context->config, verdict->trigger,
								holder->pod);

	/* A running pod that is not listed may be new or just deleted, so it counts both ways. */
	if (returning)
		verdict->returning += holding_reclaimable(row->holding);
	if (row->obstacle && row->obstacle != OBSTACLE_LEAVING)
		verdict->immovable += holding_reclaimable(row->holding);

	row->backing_off = state.backing_off;
	if (row->over_limit && state.backing_off && !row->obstacle)
		row->obstacle = OBSTACLE_BACKOFF;
	row->limit_stale =
		row->over_limit && limit.source == LIMIT_OF_NAMESPACE &&
		!holder->namespace->current && row->askable && !row->backing_off &&
		!row->observed && !obstacle_is_departure(row->obstacle) &&
		!rank_exceeds(context->snapshot, holder, resource, limit.without_namespace);
}

void rank_holders(const struct policy_context *context, struct gauge_verdict *verdict)
{
	uint64_t time_left_ms = pressure_time_left_ms(verdict);

	rows_list(context, verdict);
	verdict->immovable = verdict->gauge->unattributed + verdict->gauge->error_bound;
	for (size_t i = 0; i < verdict->row_count; i++) {
		struct holder_row *row = &verdict->rows[i];

		if (row->holder->volume) {
			verdict->immovable += volume_unowned(row->holder, verdict->id);
			row->obstacle = OBSTACLE_VOLUME;
			continue;
		}
		verdict->immovable += holding_elsewhere(row->holding);
		if (row->holder->kind != HOLDER_POD) {
			row->obstacle = row->holder->kind == HOLDER_IMAGES ? OBSTACLE_IMAGES
									   : OBSTACLE_HOST;
			continue;
		}
		row->rank = (unsigned)i + 1;
		pod_assess(context, verdict, row, time_left_ms);
	}
}
