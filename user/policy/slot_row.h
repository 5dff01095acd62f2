/*
 * How one node gets, keeps and gives up a slot in one row of them: the fleet's, or its pool's.
 * Pure.
 *
 * A node gains a load taint only while it holds a slot, and deletes that Lease only when the taint
 * is certainly gone. No node touches another's taint or slot: a claim only asks. So tainted nodes
 * never outnumber the slots, at whatever point an agent dies.
 */
#pragma once

#include "policy/slots.h"

enum slot_state {
	SLOT_UNKNOWN, /* gain no load taint, and lose none on this account */
	SLOT_HELD,
	SLOT_DENIED, /* the cap is reached without us, or our taint would not help */
};

enum slot_verb {
	SLOT_WAIT,
	SLOT_COUNT_NODES,
	SLOT_COUNT_POOL,
	SLOT_LIST_OURS,
	SLOT_LIST,
	SLOT_CREATE, /* from here on, writes */
	SLOT_SAY_HEAT,
	SLOT_DELETE,
};

struct slot_request {
	enum slot_verb verb;
	struct slot_window window; /* to list */
	bool and_beyond;	   /* also every slot after it */
	struct slot_lease lease;   /* to write. Of a list, only its `pool` */
};

enum slot_result {
	SLOT_DONE,
	SLOT_OVERTAKEN, /* the Lease to create exists, or the one to change is gone */
	SLOT_FAILED,	/* it may yet take effect */
};

struct slot_reply {
	enum slot_result result;
	uint64_t nodes;		   /* that were counted */
	struct slot_leases leases; /* that were listed, or the one that was created */
};

/* The node at this moment. */
struct slot_scene {
	bool wanted; /* it is to have a slot in this row */
	bool clear;  /* it certainly has no load taint */
	int heat, margin;
	bool tenured;	/* it has held its slots for long enough to lose one */
	bool idle;	/* a slot in this row gives it no taint, since it has none in the next */
	bool may_write; /* a write that can wait is due */
	uint64_t nodes; /* of the fleet */
	uint32_t dice;	/* a random number */
	uint64_t now_ms;
};

/* Start from { 0 }. The caller sets the first four. */
struct slot_row {
	struct pool_id pool;
	uint64_t cap;
	uint64_t others; /* nodes beyond the cap, in a pool that one list can show. Else 0 */
	bool unused;	 /* every Lease of it is to go */

	struct slot_leases ours; /* claims too. Two slots while we move to a lower one */
	struct slot_lease given; /* the slot that we have begun to give up, and never use again */
	struct slot_lease rival; /* the claim that it went to, until we have another */

	bool checked; /* our slot has been seen in this round */
	bool denied;
	bool lifted; /* our slot is to give no taint: see slot_others_are_as_hot */
	unsigned collisions;
	struct slot_window window;   /* of the search */
	struct slot_leases seen;     /* by the search */
	bool beyond_unseen;	     /* it has yet to list the slots beyond the cap */
	struct slot_request planned; /* what the last list calls for */
};

void slot_row_free(struct slot_row *row);

/* A round looks at our slot once, or searches for one. */
void slot_row_begin_round(struct slot_row *row);

/* SLOT_WAIT once the round's work is done. */
struct slot_request slot_row_next(struct slot_row *row, const struct slot_scene *scene);

/* Also takes the answer to SLOT_LIST_OURS, of which it keeps its own part. */
void slot_row_answer(struct slot_row *row, const struct slot_request *asked,
		     const struct slot_reply *reply, const struct slot_scene *scene);

enum slot_state slot_row_state(const struct slot_row *row);

/* How many slots we have, of use or not. */
size_t slot_row_count(const struct slot_row *row);
