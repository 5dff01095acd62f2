#include "policy/guess.h"

#include "base/util.h"
#include "growth/record.h"

/* Fewer gains than this may be chance. */
#define LEAST_SEEN 16

enum guess guess_check(const struct member *member, struct climb climb, uint64_t now_ms)
{
	const struct nt_guess *guess = &member->track->guess;
	double seen = (double)(member->track->series.gained - guess->gained);
	double made = member->standing
			      ? (double)excess(member->standing->holding->created, guess->created)
			      : 0;
	double telling = MAX((double)climb.gain / 1024, LEAST_SEEN);
	double half_pace = (double)climb.gain * (double)excess(now_ms, guess->until_ms) /
			   (double)MAX(climb.span_ms, 1) / 2;

	if (!guess_is_open(guess, now_ms))
		return GUESS_CONFIRMED;
	if (!climb.gain)
		return GUESS_REFUTED;
	if (seen >= MAX((double)climb.gain / 16, telling) ||
	    (seen >= MAX(half_pace, telling) && made - seen <= half_pace))
		return GUESS_CONFIRMED;
	return half_pace < telling && made - seen <= MAX(half_pace, LEAST_SEEN) ? GUESS_PENDING
										: GUESS_REFUTED;
}
