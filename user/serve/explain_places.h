/* Holds what a walk found against what the kernel counted and sampled, for /v1/explain. */
#pragma once

#include <jansson.h>

#include "model/usage.h"

/* What the kernel says of one resource of the holder that is walked. */
struct kernel_account {
	uint64_t counted[PARTS];
	double rate;	    /* a second, over the window */
	struct spot *spots; /* the one of the part that gains most comes first */
	size_t spot_count;
};

/* Rounded to what an estimate is worth. */
json_t *rate_json(double rate);

/* Adds `places` to a resource of a holder and, unless `usage` is NULL, `found` and `not_found`. */
void places_describe(json_t *json, enum fs_resource resource, const struct kernel_account *kernel,
		     const struct usage *usage);
