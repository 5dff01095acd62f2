#include "policy/slot_keeper.h"

#include <inttypes.h>
#include <math.h>

#include "policy/pool.h"

#define COLLISION_PAUSE_MS 200

/*
 * Claims and heat wait until the node's writes, of any kind, are no more than so many ahead of this
 * pace. That leaves room in 60 an hour for the writes that a claim brings, which cannot wait.
 */
#define WRITE_MS     UINT64_C(80000)
#define WRITES_AHEAD 4
/* A spell of many changes is forgotten after this. */
#define DEBT_MAX_MS 1800000

void slot_keeper_free(struct slot_keeper *keeper)
{
	slot_row_free(&keeper->pool);
	slot_row_free(&keeper->fleet);
}

static void charge(struct slot_keeper *keeper, uint64_t writes, uint64_t now_ms)
{
	keeper->paid_ms =
		MIN(MAX(keeper->paid_ms, now_ms) + writes * WRITE_MS, now_ms + DEBT_MAX_MS);
}

bool slot_request_can_wait(const struct slot_request *request)
{
	return request->verb == SLOT_SAY_HEAT || request->lease.claim;
}

static bool pool_denies(const struct slot_keeper *keeper)
{
	return slot_row_state(&keeper->pool) == SLOT_DENIED;
}

static struct slot_scene scene_of(const struct slot_keeper *keeper, const struct slot_row *row,
				  uint32_t dice, uint64_t now_ms)
{
	/* So no taint goes to a hotter node sooner than it could go by cooling. */
	uint64_t held_for_ms = slot_row_count(row) ? now_ms - keeper->held_ms : 0;

	return (struct slot_scene){
		.wanted = keeper->has_node && keeper->need.wanted &&
			  (row == &keeper->pool || !pool_denies(keeper)),
		.clear = keeper->need.clear,
		.heat = keeper->need.heat,
		.margin = (int)ceil(keeper->config->margin),
		.tenured = held_for_ms >= keeper->config->clear_after_ms,
		.idle = row == &keeper->pool && slot_row_count(row) &&
			!slot_row_count(&keeper->fleet),
		.may_write = now_ms >= keeper->spent_ms &&
			     keeper->paid_ms <= now_ms + WRITES_AHEAD * WRITE_MS,
		.nodes = keeper->nodes,
		.dice = dice,
		.now_ms = now_ms,
	};
}

/* A round of two lists lasts one interval. Each list more makes it longer, so the rate stays. */
static void allow_for_list(struct slot_keeper *keeper)
{
	keeper->round_end_ms += slot_check_interval_ms(keeper->nodes) / 2;
}

static void set_pool_cap(struct slot_keeper *keeper)
{
	keeper->pool.cap = pool_cap(keeper->pool_nodes, keeper->nodes, keeper->fleet.cap);
	keeper->pool.unused = !keeper->pool.cap;
	keeper->pool.others =
		keeper->pool_nodes <= SLOT_WINDOW ? keeper->pool_nodes - keeper->pool.cap : 0;
	if (keeper->pool.cap)
		allow_for_list(keeper);
}

static void on_nodes_counted(struct slot_keeper *keeper, uint64_t nodes, uint32_t dice,
			     uint64_t now_ms)
{
	uint32_t interval_ms = slot_check_interval_ms(nodes);

	keeper->nodes = nodes;
	keeper->fleet.cap = taint_cap_nodes(&keeper->config->cap, nodes);
	keeper->counted = true;
	keeper->round_end_ms = now_ms + interval_ms * 4 / 5 + dice % (interval_ms * 2 / 5);
	/* If a pool of two would have no cap of its own, then none has. */
	keeper->pool_due = pool_cap(2, nodes, keeper->fleet.cap) &&
			   (!keeper->pool_nodes ||
			    pool_count_is_stale(keeper->pool_nodes, nodes != keeper->nodes_of_then,
						now_ms - keeper->pool_ms));
	if (!keeper->pool_due)
		set_pool_cap(keeper);
}

static void on_pool_counted(struct slot_keeper *keeper, uint64_t nodes, uint64_t now_ms)
{
	keeper->pool_nodes = MAX(nodes, 1);
	keeper->pool_ms = now_ms;
	keeper->nodes_of_then = keeper->nodes;
	keeper->pool_due = false;
	allow_for_list(keeper);
	set_pool_cap(keeper);
}

static void answer_row(struct slot_keeper *keeper, struct slot_row *row,
		       const struct slot_reply *reply, uint32_t dice, uint64_t now_ms)
{
	const struct slot_scene scene = scene_of(keeper, row, dice, now_ms);
	size_t before = slot_row_count(row);

	slot_row_answer(row, &keeper->asked, reply, &scene);
	if (slot_row_count(row) > before)
		keeper->held_ms = now_ms;
}

static void on_write_undone(struct slot_keeper *keeper, const struct slot_row *row,
			    enum slot_result result, uint32_t dice, uint64_t now_ms)
{
	const struct slot_request *asked = &keeper->asked;

	if (asked->verb == SLOT_DELETE)
		keeper->ours_in_doubt |= result == SLOT_FAILED && asked->lease.claim;
	if (asked->verb != SLOT_CREATE)
		return;
	keeper->ours_in_doubt = true;
	if (result == SLOT_FAILED)
		keeper->ours_stale |= !asked->lease.claim;
	else if (asked->lease.claim)
		keeper->spent_ms =
			0; /* another was quicker: try another holder in the next round */
	else
		keeper->pause_end_ms = now_ms + dice % (COLLISION_PAUSE_MS * row->collisions);
}

void slot_keeper_answer(struct slot_keeper *keeper, const struct slot_reply *reply, uint32_t dice,
			uint64_t now_ms)
{
	struct slot_row *row = *keeper->asked.lease.pool.text ? &keeper->pool : &keeper->fleet;
	enum slot_verb verb = keeper->asked.verb;

	answer_row(keeper, row, reply, dice, now_ms);
	if (reply->result != SLOT_DONE) {
		on_write_undone(keeper, row, reply->result, dice, now_ms);
	} else if (verb == SLOT_COUNT_NODES) {
		on_nodes_counted(keeper, reply->nodes, dice, now_ms);
	} else if (verb == SLOT_COUNT_POOL) {
		on_pool_counted(keeper, reply->nodes, now_ms);
	} else if (verb == SLOT_LIST_OURS) {
		answer_row(keeper, &keeper->pool, reply, dice, now_ms);
		keeper->ours_stale = false;
	}
	keeper->asked.verb = SLOT_WAIT;
}

static struct slot_request choose_request(struct slot_keeper *keeper, uint32_t dice,
					  uint64_t now_ms)
{
	struct slot_scene scene = scene_of(keeper, &keeper->pool, dice, now_ms);
	struct slot_request request;

	if (keeper->ours_stale)
		return (struct slot_request){ .verb = SLOT_LIST_OURS };
	if (scene.wanted && !keeper->counted)
		return (struct slot_request){ .verb = SLOT_COUNT_NODES };
	if (scene.wanted && keeper->pool_due)
		return (struct slot_request){ .verb = SLOT_COUNT_POOL };
	request = slot_row_next(&keeper->pool, &scene);
	if (request.verb != SLOT_WAIT)
		return request;
	scene = scene_of(keeper, &keeper->fleet, dice, now_ms);
	return slot_row_next(&keeper->fleet, &scene);
}

/* The caps follow the number of nodes, and someone may have deleted our Lease. */
static void begin_round(struct slot_keeper *keeper)
{
	keeper->ours_stale |= keeper->ours_in_doubt;
	keeper->ours_in_doubt = keeper->counted = false;
	keeper->round_end_ms = UINT64_MAX; /* until the nodes are counted */
	slot_row_begin_round(&keeper->pool);
	slot_row_begin_round(&keeper->fleet);
}

void slot_keeper_set_node(struct slot_keeper *keeper, const struct pool_id *pool)
{
	keeper->has_node = pool;
	keeper->asked.verb = SLOT_WAIT;
	begin_round(keeper);
	/* What an old Node held is deleted by us, or else by the garbage collector. */
	keeper->ours_stale = pool;
	keeper->pool_nodes = 0;
	if (pool)
		keeper->pool.pool = *pool;
}

struct slot_request slot_keeper_next(struct slot_keeper *keeper, const struct slot_need *need,
				     uint32_t dice, uint64_t now_ms)
{
	struct slot_request *asked = &keeper->asked;

	charge(keeper, need->writes - keeper->need.writes, now_ms);
	keeper->need = *need;
	if (asked->verb != SLOT_WAIT || now_ms < keeper->pause_end_ms)
		return (struct slot_request){ .verb = SLOT_WAIT };
	if (now_ms >= keeper->round_end_ms && keeper->has_node &&
	    (need->wanted || keeper->ours_in_doubt))
		begin_round(keeper);
	*asked = choose_request(keeper, dice, now_ms);
	if (asked->verb < SLOT_CREATE)
		return *asked;
	charge(keeper, 1, now_ms);
	if (slot_request_can_wait(asked) && !(asked->verb == SLOT_DELETE && asked->lease.ours))
		keeper->spent_ms = now_ms + WRITE_MS;
	return *asked;
}

enum slot_state slot_keeper_state(const struct slot_keeper *keeper)
{
	enum slot_state pool = keeper->pool.unused ? SLOT_HELD : slot_row_state(&keeper->pool);

	if (keeper->ours_stale || !keeper->counted || keeper->pool_due)
		return SLOT_UNKNOWN;
	return pool == SLOT_HELD ? slot_row_state(&keeper->fleet) : pool;
}

/* It has its pool's slot, and goes without the taint. */
static bool is_lifted(const struct slot_keeper *keeper)
{
	return pool_denies(keeper) && !keeper->pool.denied;
}

void slot_keeper_explain_cap(const struct slot_keeper *keeper, struct buffer *out)
{
	if (pool_denies(keeper))
		buffer_printf(
			out, "only %" PRIu64 " of the %" PRIu64 " nodes of its pool may be tainted",
			keeper->pool.cap, keeper->pool_nodes);
	else
		buffer_printf(out, "--max-tainted allows %" PRIu64 " nodes", keeper->fleet.cap);
	if (is_lifted(keeper))
		buffer_puts(out, ", and half or more of the rest are about as hot");
}

void slot_keeper_explain_loss(const struct slot_keeper *keeper, struct buffer *out)
{
	const struct slot_row *row = pool_denies(keeper) ? &keeper->pool : &keeper->fleet;

	slot_keeper_explain_cap(keeper, out);
	if (row->rival.claim)
		buffer_printf(out, ", and %s is hotter, at %d%% against %d%% here", row->rival.node,
			      row->rival.heat, row->given.heat);
	else if (!is_lifted(keeper))
		buffer_puts(out, ", and others hold the Leases");
}

unsigned slot_permits(enum slot_state state, unsigned wanted, unsigned carried)
{
	if (state == SLOT_UNKNOWN)
		return wanted & (carried | ~TAINT_LOAD_BITS);
	return state == SLOT_DENIED ? wanted & ~TAINT_LOAD_BITS : wanted;
}
