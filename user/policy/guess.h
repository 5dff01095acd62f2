/*
 * A past that nobody watched is a guess: a load while no agent ran looks steady, and a cache that
 * turns over has the birth times of a leak. This says whether what was seen since bears it out.
 */
#pragma once

#include "model/verdict.h"

enum guess {
	GUESS_CONFIRMED, /* or there is none */
	GUESS_PENDING,
	GUESS_REFUTED,
};

/*
 * `climb` is the member's, guess and all. It counts while the holder is seen to keep half its pace
 * and to free less than that, or once the holder has gained a sixteenth of it.
 */
enum guess guess_check(const struct member *member, struct climb climb, uint64_t now_ms);
