#include "policy/slots.h"

#include "base/util.h"

#define CHECK_MIN_MS	  10000
#define CHECK_MAX_MS	  250000
#define CHECK_MS_PER_NODE 50

/* Each side of a claim has this many intervals to do its part. The longest round takes 2.2. */
#define CLAIM_CHECKS 3

struct slot_window slot_window(uint64_t cap, uint32_t dice)
{
	uint64_t windows = MAX((cap + SLOT_WINDOW - 1) / SLOT_WINDOW, 1);
	uint64_t size = cap / windows, larger = cap % windows, index = dice % windows;
	uint64_t first = index * size + MIN(index, larger);

	return (struct slot_window){ first, first + size + (index < larger) };
}

struct slot_window slot_window_of(uint64_t cap, uint64_t slot)
{
	uint32_t index = (uint32_t)(slot / SLOT_WINDOW);

	while (slot_window(cap, index).end <= slot)
		index++;
	return slot_window(cap, index);
}

uint32_t slot_check_interval_ms(uint64_t nodes)
{
	return (uint32_t)MIN(MAX(nodes * CHECK_MS_PER_NODE, CHECK_MIN_MS), CHECK_MAX_MS);
}

enum claim_stage claim_stage(const struct slot_lease *claim, uint64_t nodes, uint64_t now_ms)
{
	int64_t turn_ms = CLAIM_CHECKS * (int64_t)slot_check_interval_ms(nodes);
	int64_t age_ms = (int64_t)now_ms - claim->made_ms;

	if (age_ms < turn_ms)
		return CLAIM_FRESH;
	return age_ms < 2 * turn_ms ? CLAIM_WAITING : CLAIM_LAPSED;
}

const struct slot_lease *slot_lease_of(const struct slot_leases *leases, uint64_t slot, bool claim)
{
	for (size_t i = 0; i < leases->count; i++)
		if (leases->items[i].slot == slot && leases->items[i].claim == claim)
			return &leases->items[i];
	return NULL;
}

int64_t slot_choose(struct slot_window window, const struct slot_leases *seen, uint64_t nodes,
		    uint32_t dice, uint64_t now_ms)
{
	bool used[SLOT_WINDOW] = { 0 };
	uint64_t vacant[SLOT_WINDOW];
	size_t vacancies = 0, beyond = 0;
	int64_t claimed = -1;

	for (size_t i = 0; i < seen->count; i++) {
		const struct slot_lease *lease = &seen->items[i];

		if (!slot_is_in(window, lease->slot))
			beyond += !lease->claim && lease->slot >= window.end;
		else if (lease->claim && claim_stage(lease, nodes, now_ms) == CLAIM_LAPSED)
			continue;
		else if (lease->claim && lease->ours)
			claimed = (int64_t)lease->slot;
		else
			used[lease->slot - window.first] = true;
	}
	for (uint64_t slot = window.first; slot < window.end; slot++)
		if (!used[slot - window.first])
			vacant[vacancies++] = slot;
	if (vacancies <= beyond)
		return -1;
	if (claimed >= 0 && !beyond && !used[(uint64_t)claimed - window.first])
		return claimed;
	/* Racers pick among the same few, so no more of them win than there are places. */
	return (int64_t)vacant[dice % (vacancies - beyond)];
}

bool slot_outranks(int heat, int holder_heat, int margin)
{
	return heat != HEAT_UNKNOWN && holder_heat != HEAT_UNKNOWN &&
	       heat - holder_heat >= MAX(margin, 1);
}

const struct slot_lease *slot_coolest(struct slot_window window, const struct slot_leases *seen,
				      int heat, int margin, uint32_t dice)
{
	const struct slot_lease *coolest = NULL;

	/* From a random start, so that racers pick different ones among equals. */
	for (size_t i = 0; i < seen->count; i++) {
		const struct slot_lease *holder = &seen->items[(i + dice) % seen->count];

		if (!holder->claim && slot_is_in(window, holder->slot) &&
		    slot_outranks(heat, holder->heat, margin) &&
		    (!coolest || holder->heat < coolest->heat) &&
		    !slot_lease_of(seen, holder->slot, true))
			coolest = holder;
	}
	return coolest;
}

bool slot_others_are_as_hot(const struct slot_leases *seen, uint64_t cap, uint64_t others, int heat,
			    int margin, bool tainted)
{
	uint64_t as_hot = 0;

	if (!others || heat == HEAT_UNKNOWN)
		return false;
	for (size_t i = 0; i < seen->count; i++) {
		const struct slot_lease *lease = &seen->items[i];

		as_hot += lease->claim && lease->slot >= cap && !lease->ours &&
			  lease->heat != HEAT_UNKNOWN &&
			  !slot_outranks(heat, lease->heat, tainted ? margin / 2 : margin);
	}
	/* One such node is not enough: the taint still sends most pods to cooler ones. */
	return tainted ? 2 * as_hot > others : 2 * as_hot >= others;
}
