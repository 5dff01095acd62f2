/* Which directory a holder's samples point to. */
#pragma once

#include "growth/sample_set.h"

struct spot_vote {
	const struct file_sample *sample;
	double gain;
	uint32_t root; /* votes with different roots are never named by a common parent */
};

struct spot_choice {
	const struct file_sample
		*sample; /* one that is there, and has the command that wrote most */
	size_t length;	 /* of the spot, which its path starts with */
};

/*
 * Finds the span in which the holder gained most at a steady pace, and names the deepest path that
 * has most of the last quarter of it. A gain of under `least` is too small to displace an earlier
 * one. Returns false if nothing has been gained. It reorders `votes`, and uses up their gains.
 */
bool spot_choose(struct spot_vote *votes, size_t count, double least, struct spot_choice *out);
