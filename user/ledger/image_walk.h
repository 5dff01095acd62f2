/*
 * Takes in what images' layers already have, one after the other. Nothing moves about in a layer,
 * so one pass does. A failure is no lost event: it must not start a repair of the pods' counts.
 */
#pragma once

#include "host/tree_walk.h"
#include "ledger/claims.h"
#include "ledger/image_room.h"

struct walked_layer {
	char *path;
	uint64_t root_ino;
	uint32_t slot;
	enum fs_role fs;
	bool is_whole; /* the result */
};

/* The submitter fills in the first part. */
struct image_walk {
	struct worker_job job;
	const struct claims *claims;
	bool recent;		/* see call_take(). If not, it gives way to every other job */
	struct image_room room; /* it ends once that is used up */
	size_t *batched_bytes;	/* see struct tree_walk */
	struct walked_layer *layers;
	size_t layer_count;

	size_t ended;
	struct tree_walk tree;
};

struct image_walk *image_walk_new(void);

/* How many of the layers have their result. It can be asked at any time. */
size_t image_walk_progress(const struct image_walk *walk);
