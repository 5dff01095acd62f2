/*
 * Takes in what images' layers or volumes already have, one after the other, in one pass. Nothing
 * moves about in a layer, and what a rename hides in a volume keeps the holder that it had. A
 * failure is no lost event: it must not start a repair of the pods' counts.
 */
#pragma once

#include "host/tree_walk.h"
#include "ledger/claims.h"
#include "ledger/map_room.h"
#include "ledger/take_batch.h"

struct walked_root {
	char *path;
	uint64_t root_ino;
	uint32_t slot;
	enum fs_role fs;
	bool is_whole; /* the result */
};

/* The submitter fills in the first part. */
struct plain_walk {
	struct worker_job job;
	const struct claims *claims;
	struct map_room room;  /* it ends once that is used up */
	size_t *batched_bytes; /* see struct tree_walk */
	struct walked_root *roots;
	size_t root_count;

	bool recent;
	size_t ended;
	struct tree_walk tree;
	struct take_batch files;
};

/* For `recent`, see call_take(). If it is not, the walk gives way to every other job. */
struct plain_walk *plain_walk_new(bool recent);

/* How many of the roots have their result. It can be asked at any time. */
size_t plain_walk_progress(const struct plain_walk *walk);
