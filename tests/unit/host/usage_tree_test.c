#include "host/usage_tree.h"

#include "check.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"

/* `copies` directories at `path`, whose %x is their number; the amounts are of each. */
struct branch {
	const char *path;
	unsigned copies;
	double amount, rate;
	const char *file; /* that has those amounts; else they are the directory's own */
};

static const struct pick_case {
	const char *name;
	enum fs_resource resource;
	struct branch branches[4];
	const char *want;
} cases[] = {
	{ "the deepest directory that holds most",
	  FS_INODES,
	  { { "var/lib/php/sessions", 1, .amount = 26000 }, { "etc", 1, .amount = 40 } },
	  "/r/var/lib/php/sessions 26000 +0;" },
	{ "the parent of many hashed directories",
	  FS_INODES,
	  { { "cache/%02x/data", 256, 100, .rate = 1 } },
	  "/r/cache 25600 +256;" },
	{ "the parent of a few hashed directories",
	  FS_INODES,
	  { { "cache/%x", 4, .amount = 100 } },
	  "/r/cache 400 +0;" },
	{ "directories of one size with names of their own",
	  FS_INODES,
	  { { "tmp", 1, .amount = 100 },
	    { "var", 1, .amount = 100 },
	    { "opt", 1, .amount = 100 },
	    { "usr", 1, .amount = 100 } },
	  "/r/usr 100 +0;/r/opt 100 +0;/r/var 100 +0;/r/tmp 100 +0;" },
	{ "one that grows beside a far larger one",
	  FS_INODES,
	  { { "assets", 1, .amount = 900000 }, { "tmp/up", 1, 50, .rate = 3 } },
	  "/r/tmp/up 50 +3;/r/assets 900000 +0;" },
	{ "the one of many alike that grows",
	  FS_INODES,
	  { { "days/day-%x", 400, .amount = 10 }, { "days/day-999", 1, 5, .rate = 2 } },
	  "/r/days/day-999 5 +2;/r/days 4000 +0 rest;" },
	{ "a small one that grows is not forgotten among many",
	  FS_INODES,
	  { { "first", 1, 5, .rate = 2 }, { "job-%x/out", 20000, .amount = 10 } },
	  "/r/first 5 +2;/r 200000 +0 rest;" },
	{ "a large file for bytes",
	  FS_BYTES,
	  { { "log", 1, 9e9, .file = "app.log" }, { "lib/%x", 100, .amount = 1e6 } },
	  "/r/log/app.log 9000000000 +0;" },
	{ "never a file for inodes",
	  FS_INODES,
	  { { "log", 1, 1, .file = "app.log" } },
	  "/r/log 1 +0;" },
};

/* Branches come in order, so a directory is left for good. `open` is the path that it is in. */
static void move_to(struct usage_tree *tree, struct buffer *open, const char *path)
{
	while (!skip_prefix(path, buffer_text(open))) {
		usage_tree_leave(tree);
		do
			buffer_truncate(open, open->length - 1);
		while (open->length && open->data[open->length - 1] != '/');
	}
	while (path[open->length]) {
		AUTO(free_memory)
		char *name = xstrndup(path + open->length, strcspn(path + open->length, "/"));

		usage_tree_enter(tree, name, LOCATION_LAYER);
		buffer_printf(open, "%s/", name);
	}
}

static char *numbered(const char *path, unsigned number)
{
	const char *mark = strchr(path, '%');

	return mark ? xasprintf("%.*s%02x%s/", (int)(mark - path), path, number,
				strchr(mark, 'x') + 1)
		    : xasprintf("%s/", path);
}

static void check_case(void **state)
{
	const struct pick_case *row = *state;
	AUTO(buffer_free) struct buffer open = { 0 }, got = { 0 };
	AUTO(usage_tree_free) struct usage_tree tree = { 0 };
	AUTO(arena_free) struct arena arena = { 0 };
	struct usage usage = { 0 };

	usage_tree_enter(&tree, "/r", LOCATION_LAYER);
	for (size_t i = 0; i < ARRAY_SIZE(row->branches); i++) {
		const struct branch *branch = &row->branches[i];
		struct usage_sum sum = { 0 };

		sum.amount[row->resource] = branch->amount;
		sum.rate[row->resource] = branch->rate;
		for (unsigned copy = 0; copy < branch->copies; copy++) {
			AUTO(free_memory) char *path = numbered(branch->path, copy);

			move_to(&tree, &open, path);
			usage_tree_add(&tree, branch->file, &sum);
			assert_in_range(tree.nodes, 1, 1000);
		}
	}
	move_to(&tree, &open, "");
	usage_tree_leave(&tree);
	usage_tree_pick(&tree, &arena, &usage);
	for (size_t i = 0; i < usage.place_count[row->resource]; i++) {
		const struct usage_place *place = &usage.places[row->resource][i];

		buffer_printf(&got, "%s %llu +%.0f%s;", place->host_path,
			      (unsigned long long)place->amount, place->rate,
			      place->is_rest ? " rest" : "");
	}
	assert_string_equal(buffer_text(&got), row->want);
}

int main(void)
{
	return RUN_TABLE(cases, check_case);
}
