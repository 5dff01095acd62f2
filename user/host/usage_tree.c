/*
 * A place is the deepest directory or file with a tenth of the amount or of the rate, not counting
 * the places inside it. One of several with names alike, as in a hashed cache, is left to its
 * parent unless it stands out.
 */
#include "host/usage_tree.h"

#include <math.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "host/paths.h"

#define PLACE_SHARE 0.1
/* Totals only rise, so what is under this share now cannot be a place in the end. */
#define KEPT_SHARE (1.0 / 32)

#define ALIKE_NAMES	     3
#define STANDS_OUT_BY_AMOUNT 0.5
#define STANDS_OUT_BY_RATE   0.8

/* The pattern that most names in a directory have, if there is one, by a majority vote. */
struct name_vote {
	uint64_t pattern;
	size_t lead;
};

struct usage_node {
	struct usage_node *parent, *children, *next;
	struct usage_sum sum;	   /* with all below it that has been left */
	struct name_vote votes[2]; /* by is_file */
	enum location location;
	bool is_file, is_open;
	bool is_cut; /* itself, or something below it that has been forgotten */
	char name[];
};

/* The same for names that differ only in their decimal or hexadecimal digits. */
static uint64_t name_pattern(const char *name)
{
	uint64_t pattern = HASH_START;

	while (*(name += strspn(name, "0123456789abcdefABCDEF")))
		pattern = hash_add(pattern, name++, 1);
	return pattern;
}

static void vote_for(struct name_vote *vote, const char *name)
{
	uint64_t pattern = name_pattern(name);

	if (!vote->lead)
		vote->pattern = pattern;
	vote->lead = vote->pattern == pattern ? vote->lead + 1 : vote->lead - 1;
}

static void sum_add(struct usage_sum *into, const struct usage_sum *sum)
{
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		into->amount[resource] += sum->amount[resource];
		into->rate[resource] += sum->rate[resource];
	}
}

static bool has_share(double part, double whole, double share)
{
	return part > 0 && part >= whole * share;
}

static bool is_worth_keeping(const struct usage_tree *tree, const struct usage_sum *sum,
			     enum fs_resource resource)
{
	return has_share(sum->amount[resource], tree->total.amount[resource], KEPT_SHARE) ||
	       has_share(sum->rate[resource], tree->total.rate[resource], KEPT_SHARE);
}

/* Frees those of a list, and below them, that are of no interest any more; or `all`. */
static void prune(struct usage_tree *tree, struct usage_node **list, bool all)
{
	for (struct usage_node *node; (node = *list);) {
		bool stays =
			!all && (node->is_open || is_worth_keeping(tree, &node->sum, FS_BYTES) ||
				 is_worth_keeping(tree, &node->sum, FS_INODES));

		prune(tree, &node->children, !stays);
		if (stays) {
			list = &node->next;
			continue;
		}
		if (node->parent)
			node->parent->is_cut |= node->is_cut;
		*list = node->next;
		free(node);
		tree->nodes--;
	}
}

static struct usage_node *node_add(struct usage_tree *tree, const char *name,
				   enum location location)
{
	struct usage_node **siblings = tree->current ? &tree->current->children : &tree->roots;
	struct usage_node *node = xcalloc(1, sizeof(*node) + strlen(name) + 1);

	if (tree->nodes >= tree->prune_at) {
		prune(tree, &tree->roots, false);
		tree->prune_at = 2 * tree->nodes + 256;
	}
	memcpy(node->name, name, strlen(name));
	node->parent = tree->current;
	node->location = location;
	LL_PREPEND(*siblings, node);
	tree->nodes++;
	return node;
}

void usage_tree_enter(struct usage_tree *tree, const char *name, enum location location)
{
	if (++tree->depth > USAGE_TREE_DEPTH)
		return;
	if (tree->current)
		vote_for(&tree->current->votes[false], name);
	tree->current = node_add(tree, name, location);
	tree->current->is_open = true;
}

void usage_tree_leave(struct usage_tree *tree)
{
	struct usage_node *node = tree->current;

	if (tree->depth-- > USAGE_TREE_DEPTH)
		return;
	node->is_open = false;
	tree->current = node->parent;
	if (node->parent)
		sum_add(&node->parent->sum, &node->sum);
}

void usage_tree_add(struct usage_tree *tree, const char *name, const struct usage_sum *sum)
{
	struct usage_node *dir = tree->current, *file;

	sum_add(&tree->total, sum);
	sum_add(&dir->sum, sum);
	if (!name || tree->depth > USAGE_TREE_DEPTH)
		return;
	vote_for(&dir->votes[true], name);
	if (!is_worth_keeping(tree, sum, FS_BYTES))
		return;
	file = node_add(tree, name, dir->location);
	file->is_file = true;
	file->sum = *sum;
}

void usage_tree_cut(struct usage_tree *tree)
{
	tree->current->is_cut = true;
}

struct picker {
	const struct usage_tree *tree;
	enum fs_resource resource;
	struct arena *arena;
	struct usage *out;
};

/* What is left of a node for its parent, once the places in it are taken out. */
struct remainder {
	double amount, rate;
	bool partial, has_places;
};

static bool is_one_of_many(const struct usage_node *node, enum fs_resource resource)
{
	const struct usage_node *parent = node->parent;
	const struct name_vote *vote = parent ? &parent->votes[node->is_file] : NULL;

	return vote && vote->lead >= ALIKE_NAMES && vote->pattern == name_pattern(node->name) &&
	       !has_share(node->sum.amount[resource], parent->sum.amount[resource],
			  STANDS_OUT_BY_AMOUNT) &&
	       !has_share(node->sum.rate[resource], parent->sum.rate[resource], STANDS_OUT_BY_RATE);
}

static const char *path_of(const struct usage_node *node, struct arena *arena)
{
	const char *parent = node->parent ? path_of(node->parent, arena) : NULL;

	return parent ? arena_printf(arena, "%s/%s", streq(parent, "/") ? "" : parent, node->name)
		      : arena_strdup(arena, node->name);
}

static struct remainder pick(const struct picker *picker, const struct usage_node *node,
			     bool may_name)
{
	const struct usage_sum *total = &picker->tree->total;
	enum fs_resource resource = picker->resource;
	struct remainder left = { node->sum.amount[resource], node->sum.rate[resource],
				  .partial = node->is_cut };
	/* A root has no parent to speak for it. */
	double share = node->parent ? PLACE_SHARE : PLACE_SHARE / 2;
	const struct usage_node *child;

	may_name = may_name && !is_one_of_many(node, resource) &&
		   (!node->is_file || resource == FS_BYTES);
	LL_FOREACH(node->children, child) {
		struct remainder below = pick(picker, child, may_name);

		left.amount -= child->sum.amount[resource] - below.amount;
		left.rate -= child->sum.rate[resource] - below.rate;
		left.partial |= below.partial;
		left.has_places |= below.has_places;
	}
	if (!may_name || !(has_share(left.amount, total->amount[resource], share) ||
			   has_share(left.rate, total->rate[resource], share)))
		return left;
	*ARENA_APPEND(picker->arena, picker->out->places[resource],
		      picker->out->place_count[resource]) = (struct usage_place){
		.host_path = path_of(node, picker->arena),
		.location = node->location,
		.amount = (uint64_t)llround(fmax(left.amount, 0)),
		.rate = has_share(left.rate, total->rate[resource], 1e-6) ? left.rate : 0,
		.is_file = node->is_file,
		.is_rest = left.has_places,
		.partial = left.partial,
	};
	return (struct remainder){ .has_places = true };
}

void usage_tree_pick(const struct usage_tree *tree, struct arena *arena, struct usage *out)
{
	const struct usage_node *root;

	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		LL_FOREACH(tree->roots, root)
			pick(&(struct picker){ tree, resource, arena, out }, root, true);
}

void usage_tree_free(struct usage_tree *tree)
{
	prune(tree, &tree->roots, true);
	*tree = (struct usage_tree){ 0 };
}

struct usage_place *place_around(struct usage_place *places, size_t count, const char *host_path)
{
	struct usage_place *found = NULL;

	for (size_t i = 0; i < count; i++)
		if (path_below(places[i].host_path, host_path) &&
		    (!found || path_below(found->host_path, places[i].host_path)))
			found = &places[i];
	return found;
}
