#include "policy/slot_row.h"

#include <stdlib.h>

#include "base/alloc.h"

#define COLLISIONS_MAX 6

void slot_row_free(struct slot_row *row)
{
	free(row->ours.items);
	free(row->seen.items);
}

/* How far a heat may drift before anything is done about it. */
static int drift_of(const struct slot_scene *scene)
{
	return MAX(scene->margin / 2, 1);
}

static void plan(struct slot_row *row, enum slot_verb verb, const struct slot_lease *lease)
{
	row->planned = (struct slot_request){ .verb = verb, .lease = *lease };
}

static bool is_given(const struct slot_row *row, const struct slot_lease *lease)
{
	return streq(lease->uid, row->given.uid);
}

/* Not one of a pool that the node has left. */
static bool is_of_row(const struct slot_row *row, const struct slot_lease *lease)
{
	return !row->unused && streq(lease->pool.text, row->pool.text);
}

/* The first slot of ours that is under the cap, or NULL. */
static const struct slot_lease *find_held(const struct slot_row *row)
{
	for (size_t i = 0; i < row->ours.count; i++) {
		const struct slot_lease *lease = &row->ours.items[i];

		if (!lease->claim && lease->slot < row->cap && is_of_row(row, lease) &&
		    !is_given(row, lease))
			return lease;
	}
	return NULL;
}

static bool has_lapsed(const struct slot_lease *claim, const struct slot_scene *scene)
{
	return claim_stage(claim, scene->nodes, scene->now_ms) == CLAIM_LAPSED;
}

static const struct slot_lease *find_claim(const struct slot_row *row,
					   const struct slot_scene *scene)
{
	for (size_t i = 0; i < row->ours.count; i++) {
		const struct slot_lease *lease = &row->ours.items[i];

		if (lease->claim && lease->slot < row->cap && is_of_row(row, lease) &&
		    !has_lapsed(lease, scene))
			return lease;
	}
	return NULL;
}

/* The claim beyond the cap in which we say our heat. No holder meets it, and it does not lapse. */
static const struct slot_lease *find_waiting(const struct slot_row *row)
{
	for (size_t i = 0; row->others && i < row->ours.count; i++) {
		const struct slot_lease *lease = &row->ours.items[i];

		if (lease->claim && lease->slot >= row->cap && is_of_row(row, lease))
			return lease;
	}
	return NULL;
}

size_t slot_row_count(const struct slot_row *row)
{
	size_t count = 0;

	for (size_t i = 0; i < row->ours.count; i++)
		count += !row->ours.items[i].claim;
	return count;
}

static void forget(struct slot_row *row, const char *uid)
{
	for (size_t i = row->ours.count; i-- > 0;)
		if (streq(row->ours.items[i].uid, uid))
			row->ours.items[i] = row->ours.items[--row->ours.count];
}

/* Takes `leases` for all that we have in `window`. */
static void remember(struct slot_row *row, struct slot_window window,
		     const struct slot_leases *leases)
{
	struct slot_leases *ours = &row->ours;

	for (size_t i = ours->count; i-- > 0;)
		if (slot_is_in(window, ours->items[i].slot))
			ours->items[i] = ours->items[--ours->count];
	for (size_t i = 0; i < leases->count; i++) {
		const struct slot_lease *lease = &leases->items[i];

		if (lease->ours && slot_is_in(window, lease->slot) &&
		    !*lease->pool.text == !*row->pool.text)
			*APPEND(ours->items, ours->count) = *lease;
	}
}

/*
 * A new holder says no heat, so nobody claims its slot. An idle one gives way sooner, as that
 * changes no taint. Otherwise the margins of two rows would add up against the hottest node.
 */
static int heat_to_say(const struct slot_scene *scene)
{
	if (!scene->tenured || scene->heat == HEAT_UNKNOWN)
		return HEAT_UNKNOWN;
	return scene->idle ? MAX(scene->heat - scene->margin / 2, 0) : scene->heat;
}

/* The holder's own heat decides, and not what it last said. */
static void answer_claim(struct slot_row *row, const struct slot_lease *held,
			 const struct slot_lease *claim, const struct slot_scene *scene)
{
	struct slot_lease said = *held;

	said.heat = heat_to_say(scene);
	if (claim && claim_stage(claim, scene->nodes, scene->now_ms) != CLAIM_FRESH) {
		if (scene->may_write)
			plan(row, SLOT_DELETE, claim);
	} else if (claim && !claim->ours && slot_outranks(claim->heat, said.heat, scene->margin)) {
		row->given = said;
		row->rival = *claim;
		row->denied = true;
	} else if (scene->may_write && said.heat != HEAT_UNKNOWN && said.heat != held->heat &&
		   (claim || held->heat == HEAT_UNKNOWN ||
		    abs(said.heat - held->heat) >= drift_of(scene))) {
		plan(row, SLOT_SAY_HEAT, &said);
	}
}

/* With no slot to ask for: tells the holders how hot we are. */
static void wait_for_slot(struct slot_row *row, const struct slot_scene *scene)
{
	const struct slot_lease *waiting = find_waiting(row);
	struct slot_lease said = { .pool = row->pool, .claim = true };

	if (!row->others || !scene->may_write || scene->heat == HEAT_UNKNOWN)
		return;
	if (waiting)
		said = *waiting;
	else
		said.slot = row->cap + scene->dice % (SLOT_WINDOW - row->cap);
	said.heat = scene->heat;
	if (waiting ? abs(said.heat - waiting->heat) >= drift_of(scene)
		    : !slot_lease_of(&row->seen, said.slot, true))
		plan(row, waiting ? SLOT_SAY_HEAT : SLOT_CREATE, &said);
}

/* With no slot free: makes a claim, or withdraws one that the holder will not meet. */
static void ask_for_slot(struct slot_row *row, const struct slot_scene *scene)
{
	const struct slot_lease *claim = find_claim(row, scene), *holder;
	int heat = scene->heat;

	if (claim) {
		holder = slot_lease_of(&row->seen, claim->slot, false);
		heat = heat == HEAT_UNKNOWN ? heat : MIN(claim->heat, heat + drift_of(scene));
		if (holder && !slot_outranks(heat, holder->heat, scene->margin))
			plan(row, SLOT_DELETE, claim);
		return;
	}
	holder = slot_coolest(row->window, &row->seen, heat, scene->margin, scene->dice);
	if (holder && !holder->ours && scene->may_write)
		plan(row, SLOT_CREATE,
		     &(struct slot_lease){ holder->slot, .pool = row->pool, .claim = true,
					   .heat = heat });
	else
		wait_for_slot(row, scene);
}

static struct slot_request list_of(const struct slot_row *row, struct slot_window window,
				   bool and_beyond)
{
	return (struct slot_request){ SLOT_LIST, window, and_beyond, .lease.pool = row->pool };
}

/* Holders beyond the cap count against it. They get a list of their own only if a slot is free. */
static struct slot_request begin_search(struct slot_row *row, const struct slot_scene *scene)
{
	const struct slot_lease *claim = find_claim(row, scene);
	/* A node that only moves down from a slot beyond the cap adds no taint. */
	bool adds_taint = !slot_row_count(row);

	row->seen.count = 0;
	row->window =
		claim ? slot_window_of(row->cap, claim->slot) : slot_window(row->cap, scene->dice);
	row->beyond_unseen = adds_taint && row->window.end < row->cap;
	return list_of(row, row->window, adds_taint && !row->beyond_unseen);
}

static void go_on_searching(struct slot_row *row, const struct slot_scene *scene)
{
	int64_t slot =
		slot_choose(row->window, &row->seen, scene->nodes, scene->dice, scene->now_ms);

	row->denied = slot < 0;
	if (slot < 0)
		ask_for_slot(row, scene);
	else if (row->beyond_unseen)
		row->planned = list_of(row, (struct slot_window){ row->cap, row->cap }, true);
	else
		plan(row, SLOT_CREATE,
		     &(struct slot_lease){ (uint64_t)slot, .pool = row->pool,
					   .heat = heat_to_say(scene) });
	row->beyond_unseen = false;
}

/* Lifting a taint can wait, and no taint is to be brief. */
static void weigh_taint(struct slot_row *row, const struct slot_leases *leases,
			const struct slot_scene *scene)
{
	bool tainted = !scene->clear && !row->lifted;

	row->lifted = (!tainted || (scene->tenured && scene->may_write)) &&
		      slot_others_are_as_hot(leases, row->cap, row->others, scene->heat,
					     scene->margin, tainted);
}

static void on_listed(struct slot_row *row, const struct slot_request *asked,
		      const struct slot_leases *leases, const struct slot_scene *scene)
{
	bool searching = !find_held(row);
	const struct slot_lease *held;

	remember(row,
		 (struct slot_window){ asked->window.first,
				       asked->and_beyond ? UINT64_MAX : asked->window.end },
		 leases);
	weigh_taint(row, leases, scene);
	held = find_held(row);
	row->checked = true;
	if (held && !searching) {
		answer_claim(row, held, slot_lease_of(leases, held->slot, true), scene);
	} else if (!held && searching) {
		for (size_t i = 0; i < leases->count; i++)
			*APPEND(row->seen.items, row->seen.count) = leases->items[i];
		go_on_searching(row, scene);
	}
}

void slot_row_answer(struct slot_row *row, const struct slot_request *asked,
		     const struct slot_reply *reply, const struct slot_scene *scene)
{
	bool done = reply->result == SLOT_DONE;

	if (done && asked->verb == SLOT_LIST_OURS) {
		remember(row, (struct slot_window){ 0, UINT64_MAX }, &reply->leases);
		row->checked = true;
	} else if (done && asked->verb == SLOT_LIST) {
		on_listed(row, asked, &reply->leases, scene);
	} else if (done && asked->verb == SLOT_CREATE) {
		for (size_t i = 0; i < reply->leases.count; i++)
			*APPEND(row->ours.items, row->ours.count) = reply->leases.items[i];
	} else if (asked->verb == SLOT_CREATE && reply->result == SLOT_OVERTAKEN) {
		row->denied |= ++row->collisions >= COLLISIONS_MAX;
	} else if (asked->verb == SLOT_DELETE &&
		   (reply->result != SLOT_FAILED || asked->lease.claim)) {
		forget(row, asked->lease.uid);
	}
	if (find_held(row))
		row->rival = (struct slot_lease){ 0 };
}

/*
 * A claim that has lapsed stays while we are hot, and tells the others that its holder is deaf. A
 * slot is surplus beside one that is held, or once the Node has no load taint and is to get none
 * from it.
 */
static bool is_surplus(const struct slot_row *row, const struct slot_lease *lease,
		       const struct slot_scene *scene)
{
	const struct slot_lease *held = find_held(row);

	if (!is_of_row(row, lease))
		return true;
	if (lease->claim && lease->slot >= row->cap)
		return !scene->wanted || held || lease != find_waiting(row);
	if (lease->claim)
		return !scene->wanted ||
		       (!has_lapsed(lease, scene) && (held || lease != find_claim(row, scene)));
	if (held && held != lease)
		return true;
	return scene->clear && (!scene->wanted || is_given(row, lease) || (row->denied && !held));
}

struct slot_request slot_row_next(struct slot_row *row, const struct slot_scene *scene)
{
	const struct slot_request planned = row->planned;
	const struct slot_lease *held = find_held(row);

	row->planned.verb = SLOT_WAIT;
	for (size_t i = 0; i < row->ours.count; i++) {
		const struct slot_lease *lease = &row->ours.items[i];

		if (!is_surplus(row, lease, scene))
			continue;
		/* A delete may land long after it has seemed to fail. */
		if (lease == held)
			row->given = *lease;
		return (struct slot_request){ .verb = SLOT_DELETE, .lease = *lease };
	}
	if (!scene->wanted || row->unused)
		return row->planned;
	row->denied |= !row->cap;
	if (planned.verb != SLOT_WAIT)
		return planned;
	if (held && !row->checked && row->others)
		return list_of(row, (struct slot_window){ 0, SLOT_WINDOW }, false);
	if (held && !row->checked)
		return list_of(row, (struct slot_window){ held->slot, held->slot + 1 }, false);
	return held || row->denied ? row->planned : begin_search(row, scene);
}

void slot_row_begin_round(struct slot_row *row)
{
	row->checked = row->denied = false;
	row->collisions = 0;
	row->planned.verb = SLOT_WAIT;
}

enum slot_state slot_row_state(const struct slot_row *row)
{
	if (find_held(row) && row->lifted)
		return SLOT_DENIED;
	if (find_held(row))
		return row->checked ? SLOT_HELD : SLOT_UNKNOWN;
	return row->denied ? SLOT_DENIED : SLOT_UNKNOWN;
}
