/*
 * A node's slots under both caps, and the pace of its requests for them: which comes next, and what
 * its answer means. It gets its pool's slot first, and then the fleet's. Pure.
 */
#pragma once

#include "policy/slot_row.h"
#include "policy/taint.h"

struct slot_need {
	bool wanted; /* see taint_needs_slot */
	bool clear;  /* the Node certainly has none */
	int heat;
	uint64_t writes; /* how many patches and Events its taints have cost so far */
};

/* Set `config`, and zero the rest. Only slot_keeper.c writes to it after that. */
struct slot_keeper {
	const struct taint_config *config;

	bool has_node;
	struct slot_need need;	   /* the last that it was told */
	struct slot_request asked; /* what is under way */
	struct slot_row pool, fleet;
	bool ours_stale;
	bool ours_in_doubt; /* a write that seemed to fail may have taken effect */
	uint64_t held_ms;   /* when we last gained a slot */

	/* A round counts the nodes, and gives each row its turn. */
	uint64_t round_end_ms, pause_end_ms;
	bool counted, pool_due;
	uint64_t nodes;
	uint64_t pool_nodes;		 /* 0 until they are counted */
	uint64_t pool_ms, nodes_of_then; /* of that count */

	uint64_t paid_ms;  /* when the writes so far will have come down to their pace */
	uint64_t spent_ms; /* until then, no write that can wait */
};

void slot_keeper_free(struct slot_keeper *keeper);

/*
 * The Node is another one, or in another pool. NULL: it is gone. The request that is under way is
 * not to be answered.
 */
void slot_keeper_set_node(struct slot_keeper *keeper, const struct pool_id *pool);

/*
 * The request to send now, if any. Call it again once that is answered, and within a second.
 * `dice` is a random number.
 */
struct slot_request slot_keeper_next(struct slot_keeper *keeper, const struct slot_need *need,
				     uint32_t dice, uint64_t now_ms);

void slot_keeper_answer(struct slot_keeper *keeper, const struct slot_reply *reply, uint32_t dice,
			uint64_t now_ms);

/* Whether the caps are kept without this request, so that its failure need hold up no other. */
bool slot_request_can_wait(const struct slot_request *request);

enum slot_state slot_keeper_state(const struct slot_keeper *keeper);

/* Appends the cap that has no slot for it, and then who has its slot. */
void slot_keeper_explain_cap(const struct slot_keeper *keeper, struct buffer *out);
void slot_keeper_explain_loss(const struct slot_keeper *keeper, struct buffer *out);

/* Of the taints that are `wanted`, those that a Node which has `carried` may have. */
unsigned slot_permits(enum slot_state state, unsigned wanted, unsigned carried);
