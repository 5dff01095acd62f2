/*
 * Sums up a directory tree as it is read depth first, and picks the few places in it that matter.
 * It forgets whatever has too small a share to be one, so its memory does not grow with the tree.
 */
#pragma once

#include "base/arena.h"
#include "model/usage.h"

/* What lies deeper below a root counts for its ancestor at this depth. */
#define USAGE_TREE_DEPTH 24

struct usage_sum {
	double amount[FS_RESOURCES];
	double rate[FS_RESOURCES];
};

struct usage_node;

/* Start from { 0 }. */
struct usage_tree {
	struct usage_node *roots, *current;
	size_t depth; /* of `current`; 1 for a root */
	struct usage_sum total;
	size_t nodes, prune_at;
};

/* Goes into a directory. At depth 0 it is a root, and `name` is its path. */
void usage_tree_enter(struct usage_tree *tree, const char *name, enum location location);
void usage_tree_leave(struct usage_tree *tree);

/* Adds to the current directory: one file, or with a NULL `name` what is not to be named. */
void usage_tree_add(struct usage_tree *tree, const char *name, const struct usage_sum *sum);

/* The current directory will not be read to its end. */
void usage_tree_cut(struct usage_tree *tree);

/* Once every root has been left, fills in the places of `out`, from the arena. */
void usage_tree_pick(const struct usage_tree *tree, struct arena *arena, struct usage *out);

void usage_tree_free(struct usage_tree *tree);

/* The deepest of `places` that holds `host_path`, or NULL. */
struct usage_place *place_around(struct usage_place *places, size_t count, const char *host_path);
