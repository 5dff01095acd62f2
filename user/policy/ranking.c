#include "policy/ranking.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "policy/pressure.h"
#include "policy/protection.h"

bool rank_exceeds(const struct snapshot *snapshot, const struct holder *holder, uint64_t limit)
{
	uint64_t held = 0;

	for (enum fs_role role = 0; limit && role < FS_ROLES; role++)
		held += excess(holding_reclaimable(&holder->fs[role]), snapshot->fs[role].doubt);
	return held > limit;
}

struct cause rank_cause(const struct fs_verdict *verdict, const struct standing *standing,
			enum part part)
{
	if (!standing)
		return (struct cause){ .inodes = verdict->fs->unattributed,
				       .growth = &verdict->fs->unattributed_growth };
	return (struct cause){
		.standing = standing,
		.elsewhere = part == PART_ELSEWHERE,
		.inodes = part == PART_OWN ? standing->reclaimable
					   : standing->holding->inodes[LOCATION_ELSEWHERE],
		.growth = &standing->holding->growth[part],
	};
}

enum held_reason rank_held_by(const struct fs_verdict *verdict)
{
	const struct standing *standing = verdict->cause.standing;

	if (!standing || (verdict->cause.elsewhere && !obstacle_is_refusal(standing->obstacle)))
		return HELD_NO_SUSPECT;
	if (standing->obstacle == OBSTACLE_LEAVING && verdict->returning)
		return HELD_RECLAIMING;
	if (obstacle_is_protection(standing->obstacle))
		return HELD_PROTECTED;
	if (obstacle_is_refusal(standing->obstacle))
		return standing->obstacle == OBSTACLE_BUDGET ? HELD_BUDGET : HELD_REFUSED;
	return standing->obstacle == OBSTACLE_BACKOFF ? HELD_BACKOFF : HELD_NO_SUSPECT;
}

static int pod_order(const struct pod *a, const struct pod *b)
{
	if (!a || !b)
		return ORDER(!a, !b);
	return ORDER(a->priority, b->priority) ?: ORDER(a->qos, b->qos) ?:
	       strcmp(a->name, b->name) ?: strcmp(a->namespace, b->namespace);
}

static int standing_order(const void *left, const void *right)
{
	const struct standing *a = left, *b = right;
	int order = ORDER(a->holder->kind, b->holder->kind);

	if (!order && a->holder->kind == HOLDER_POD)
		order = ORDER(b->reclaimable, a->reclaimable)
				?: pod_order(a->holder->pod, b->holder->pod);
	else if (!order)
		order = ORDER(b->holding->inodes[LOCATION_ELSEWHERE],
			      a->holding->inodes[LOCATION_ELSEWHERE]);
	return order ?: strcmp(a->holder->id, b->holder->id);
}

static void standings_list(const struct snapshot *snapshot, struct fs_verdict *verdict)
{
	verdict->standings = xcalloc(snapshot->holder_count + 1, sizeof(*verdict->standings));

	for (size_t i = 0; i < snapshot->holder_count; i++) {
		const struct holder *holder = &snapshot->holders[i];
		const struct holding *holding = &holder->fs[verdict->role];
		uint64_t held = holding_reclaimable(holding);

		if (holder->kind == HOLDER_CGROUP && holding->inodes[LOCATION_ELSEWHERE] == 0)
			continue;
		verdict->standings[verdict->standing_count++] = (struct standing){
			.holder = holder,
			.holding = holding,
			.reclaimable = excess(held, verdict->fs->doubt),
		};
	}
	qsort(verdict->standings, verdict->standing_count, sizeof(*verdict->standings),
	      standing_order);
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
static bool is_worth_waiting_for(const struct fs_verdict *verdict, const struct pod_state *state,
				 uint64_t time_left_ms)
{
	uint64_t patience_ms = MIN(time_left_ms, RETURN_PATIENCE_MS);

	if (state->requested)
		patience_ms = verdict->hard ? time_left_ms : NEVER_MS;
	return state->departure == DEPARTURE_UNDER_WAY &&
	       state->grace_left_ms <= MAX(patience_ms, URGENT_GRACE_S * UINT64_C(1000));
}

static void pod_assess(const struct policy_context *context, struct fs_verdict *verdict,
		       struct standing *standing, uint64_t time_left_ms)
{
	const struct holder *holder = standing->holder;
	const struct pod_state state = departures_state(context->record, context->snapshot, holder);
	enum obstacle protection = pod_protection(context->config, holder);
	bool returning;

	standing->asked = holder->asked && !state.refused;
	returning = standing->asked || is_worth_waiting_for(verdict, &state, time_left_ms);
	standing->obstacle = obstacle_find(holder, protection, &state);
	standing->refused = state.refused;
	standing->askable = holder->pod && !protection && state.may_ask && !holder->asked;
	/* All that a second request can do is shorten its grace period. */
	if (standing->askable && state.departure != DEPARTURE_NONE)
		standing->askable = !returning &&
				    state.grace_s > pressure_grace_s(context->config,
								     verdict->trigger, holder->pod);

	/* A running pod that is not listed may be new or just deleted, so it counts both ways. */
	if (returning)
		verdict->returning += holding_reclaimable(standing->holding);
	if (standing->obstacle && standing->obstacle != OBSTACLE_LEAVING)
		verdict->immovable += holding_reclaimable(standing->holding);

	if (holder->pod)
		standing->limit = pod_inode_limit(context->config, holder->pod);
	standing->over_limit = rank_exceeds(context->snapshot, holder, standing->limit);
	standing->backing_off = state.backing_off;
	if (standing->over_limit && state.backing_off && !standing->obstacle)
		standing->obstacle = OBSTACLE_BACKOFF;
}

void rank_holders(const struct policy_context *context, struct fs_verdict *verdict)
{
	uint64_t time_left_ms = pressure_time_left_ms(verdict);

	standings_list(context->snapshot, verdict);
	verdict->immovable = verdict->fs->unattributed + verdict->fs->doubt;
	for (size_t i = 0; i < verdict->standing_count; i++) {
		struct standing *standing = &verdict->standings[i];

		verdict->immovable += standing->holding->inodes[LOCATION_ELSEWHERE];
		if (standing->holder->kind == HOLDER_CGROUP) {
			standing->obstacle = OBSTACLE_HOST;
			continue;
		}
		standing->rank = (unsigned)i + 1;
		pod_assess(context, verdict, standing, time_left_ms);
	}
}
