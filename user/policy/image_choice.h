/*
 * Which unused image goes next.
 *
 * A runtime does not tell when an image was pulled or last used. So an image is as old as our first
 * sight of it, which never overstates its age, and as long unused as we have seen it to be.
 */
#pragma once

#include "model/inventory.h"
#include "model/verdict.h"

/* How long an image is passed over if it is still there after a removal. */
#define IMAGE_RETRY_MS 60000

/* Dates the images of a new inventory, from the last one. */
void inventory_follow(struct inventory *inventory, const struct inventory *last, uint64_t now_ms);

/* Works out which images are needed. `of_pods` has the references in the node's pods. */
void inventory_mark_needed(struct inventory *inventory, const struct strings *of_pods,
			   uint64_t now_ms);

struct image_choice {
	struct runtime_image *image; /* NULL if none may go now */
	uint64_t due_ms;	     /* from when one may; NEVER_MS if all are needed */
};

struct image_choice image_choose(const struct inventory *inventory, uint64_t minimum_age_ms,
				 uint64_t now_ms);
