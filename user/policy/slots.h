/*
 * A cap on taints is a row of numbered slots. A node holds one through a Lease, on which it also
 * says how hot it is. A hotter node asks for that slot with a second Lease, its claim. These are
 * the rules for one look at some slots, which is equally cheap in any size of cluster. Pure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SLOT_WINDOW 32

/* A node's heat is in whole percent. */
#define HEAT_UNKNOWN (-1)
#define HEAT_MAX     1000

/* Names the row of a pool. Empty for that of the fleet. */
struct pool_id {
	char text[17];
};

struct slot_lease {
	uint64_t slot;
	int64_t made_ms; /* by our clock, so it may be before that began */
	int heat;	 /* of its node, as that last said. A holder that says none stays */
	bool claim;
	bool ours;
	struct pool_id pool;
	char uid[48];
	char node[254];
};

struct slot_leases {
	struct slot_lease *items;
	size_t count;
};

/* The slots from `first` up to, and without, `end`. */
struct slot_window {
	uint64_t first;
	uint64_t end;
};

static inline bool slot_is_in(struct slot_window window, uint64_t slot)
{
	return slot >= window.first && slot < window.end;
}

/*
 * One of the runs of at most SLOT_WINDOW slots that the `cap` slots divide into. They are of one
 * size, give or take a slot, so that none is full long before the others. `dice` is a random
 * number.
 */
struct slot_window slot_window(uint64_t cap, uint32_t dice);

/* The one that has `slot`, which is under the cap. */
struct slot_window slot_window_of(uint64_t cap, uint64_t slot);

/* The mean time between two looks at the cap by one hot node. It bounds the fleet's total rate. */
uint32_t slot_check_interval_ms(uint64_t nodes);

enum claim_stage {
	CLAIM_FRESH,   /* the holder may still give way */
	CLAIM_WAITING, /* it may not, but a slot that is free stays reserved */
	CLAIM_LAPSED,  /* one of the two agents must be gone */
};

enum claim_stage claim_stage(const struct slot_lease *claim, uint64_t nodes, uint64_t now_ms);

/* The holder's Lease of that slot, or the claim on it. NULL if there is none. */
const struct slot_lease *slot_lease_of(const struct slot_leases *leases, uint64_t slot, bool claim);

/*
 * Returns a slot of `window` that is neither held nor reserved for another node, or -1. Holders
 * beyond it are left over from a higher cap. They are still tainted, so each uses up a slot.
 */
int64_t slot_choose(struct slot_window window, const struct slot_leases *seen, uint64_t nodes,
		    uint32_t dice, uint64_t now_ms);

/* Whether a node of that heat is to have the slot of one with `holder_heat`. */
bool slot_outranks(int heat, int holder_heat, int margin);

/*
 * The coolest holder of `window` that `heat` outranks, or NULL. One with a claim on it is passed
 * over, however old that is: an agent that is alive clears lapsed claims away.
 */
const struct slot_lease *slot_coolest(struct slot_window window, const struct slot_leases *seen,
				      int heat, int margin, uint32_t dice);

/*
 * Whether a node of that heat would shed its pods onto nodes that are about as hot. A pool has
 * `others` nodes without a slot, and the hot ones say their heat in a claim beyond the `cap`. It
 * takes more of them, and closer in heat, to lift a taint than to keep one off.
 */
bool slot_others_are_as_hot(const struct slot_leases *seen, uint64_t cap, uint64_t others, int heat,
			    int margin, bool tainted);
