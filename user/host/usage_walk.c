/*
 * One huge directory must not hide the others. So when most of the time that was left has gone, the
 * walk gives up on the directory that took it, and goes on with the next.
 */
#include "host/usage_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "host/paths.h"

#define ENTRIES_PER_STEP 16
#define PATIENCE_PERCENT 70
#define READ_DIRECTORY	 (O_RDONLY | O_DIRECTORY | O_NOATIME)

/* A file with this part of a root's bytes is always in the sample. */
#define LARGE_FILE_PARTS 4096

static const struct usage_root *current_root(const struct usage_walk *walk)
{
	return &walk->roots[walk->begun - 1];
}

static int64_t wall_ms_of(struct statx_timestamp time)
{
	/* A program can set a time to anything. */
	return MAX(MIN(time.tv_sec, INT32_MAX * 4LL), 0) * 1000 + time.tv_nsec / 1000000;
}

/* The rate in the window of one unit that came evenly between two times. */
static double rate_of(const struct usage_walk *walk, enum fs_resource resource, int64_t from_ms,
		      int64_t to_ms)
{
	int64_t window_ms = (int64_t)walk->window_ms[resource];
	int64_t inside_ms = MIN(to_ms + 1, walk->wall_ms) - MAX(from_ms, walk->wall_ms - window_ms);

	if (inside_ms <= 0)
		return 0;
	return (double)inside_ms / (double)(to_ms + 1 - from_ms) * 1000 / (double)window_ms;
}

/* One inode, and how many others like it it stands for in the rates. */
struct weighing {
	double inodes, bytes;
	double weight[FS_RESOURCES];
	bool measured; /* if not, the disk is to say how large it is */
};

static struct weighing weigh(const struct usage_walk *walk, ino_t ino)
{
	const struct usage_root *root = current_root(walk);
	uint64_t stride = root->expected[FS_INODES] / USAGE_SAMPLES + 1, bytes = 0;
	/* Scrambled, since inode numbers come in patterns. */
	double weight = ((ino * UINT64_C(0x9e3779b97f4a7c15)) >> 32) % stride ? 0 : (double)stride;
	bool owned;

	if (!root->shared && stride == 1)
		return (struct weighing){ .inodes = 1, .weight = { 1, 1 } };
	owned = walk->weigh(walk->context, root, ino, &bytes);
	return (struct weighing){
		.inodes = owned,
		.bytes = (double)bytes,
		.weight[FS_INODES] = owned ? weight : 0,
		.weight[FS_BYTES] = bytes > root->expected[FS_BYTES] / LARGE_FILE_PARTS ? 1
				    : bytes						? weight
											: 0,
		.measured = true,
	};
}

/* Bytes are taken to have come evenly from a file's birth until its last write, as a log's do. */
static void date(const struct usage_walk *walk, const struct statx *st, const struct weighing *file,
		 struct usage_sum *sum)
{
	int64_t written_ms = MIN(wall_ms_of(st->stx_mtime), wall_ms_of(st->stx_ctime));
	int64_t born_ms = wall_ms_of(st->stx_mask & STATX_BTIME ? st->stx_btime : st->stx_ctime);
	double inodes = file->inodes * file->weight[FS_INODES];

	sum->rate[FS_INODES] = inodes * rate_of(walk, FS_INODES, born_ms, born_ms);
	sum->rate[FS_BYTES] = inodes * (double)current_root(walk)->inode_bytes *
				      rate_of(walk, FS_BYTES, born_ms, born_ms) +
			      file->bytes * file->weight[FS_BYTES] *
				      rate_of(walk, FS_BYTES, born_ms, MAX(written_ms, born_ms));
}

/* `fd` is negative for a file that is not in the sample. `name` is NULL for a directory. */
static void count(struct usage_walk *walk, int fd, const char *name, struct weighing file)
{
	const unsigned wanted =
		STATX_BTIME | STATX_MTIME | STATX_CTIME | STATX_BLOCKS | STATX_NLINK;
	const struct usage_root *root = current_root(walk);
	enum part part = root->location == LOCATION_ELSEWHERE ? PART_ELSEWHERE : PART_OWN;
	struct usage_sum sum = { 0 };
	struct statx st;

	if (fd >= 0 && statx(fd, "", AT_EMPTY_PATH, wanted, &st) == 0) {
		if (!file.measured) {
			/* Each hard link has its part, so that together they count once. */
			file.inodes = name ? 1.0 / MAX(st.stx_nlink, 1) : 1;
			file.bytes = file.inodes * 512 * (double)st.stx_blocks;
		}
		date(walk, &st, &file, &sum);
	}
	sum.amount[FS_INODES] = file.inodes;
	sum.amount[FS_BYTES] = file.bytes + file.inodes * (double)root->inode_bytes;
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		walk->found[resource][part] += sum.amount[resource];
	usage_tree_add(&walk->sums, name, &sum);
}

static void note_cut(struct usage_walk *walk)
{
	usage_tree_cut(&walk->sums);
	walk->result.partial = true;
}

/* Takes `fd`. */
static void enter(struct usage_walk *walk, int fd, const char *name, ino_t ino, uint64_t now_ms)
{
	if (walk->sums.depth < USAGE_TREE_DEPTH)
		walk->entered_ms[walk->sums.depth] = now_ms;
	usage_tree_enter(&walk->sums, name, current_root(walk)->location);
	count(walk, fd, NULL, weigh(walk, ino));
	if (walk->tree.depth < USAGE_WALK_DEPTH) {
		tree_walk_enter(&walk->tree, fd);
		return;
	}
	close(fd);
	note_cut(walk);
}

/* An emptyDir lies inside its pod's directory. */
static bool is_another_root(const struct usage_walk *walk, ino_t ino)
{
	for (size_t i = 0; i < walk->root_count; i++)
		if (walk->roots[i].ino == ino && walk->roots[i].fs == current_root(walk)->fs)
			return true;
	return false;
}

static void take_entry(struct usage_walk *walk, int dir_fd, const struct dirent *entry,
		       uint64_t now_ms)
{
	AUTO(close_fd) int fd = -ENOTDIR;
	struct weighing file;

	walk->result.entries++;
	if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) {
		if (is_another_root(walk, entry->d_ino))
			return;
		fd = path_open_here(dir_fd, entry->d_name, READ_DIRECTORY);
	}
	if (fd >= 0) {
		enter(walk, TAKE_FD(fd), entry->d_name, entry->d_ino, now_ms);
		return;
	}
	if (fd == -ENOENT)
		return;
	if (fd != -ENOTDIR && fd != -ELOOP && fd != -EXDEV)
		note_cut(walk);
	file = weigh(walk, entry->d_ino);
	/* By descriptor: what is mounted there is never touched. */
	if (file.weight[FS_INODES] > 0 || file.weight[FS_BYTES] > 0)
		fd = path_open_here(dir_fd, entry->d_name, O_PATH);
	if (fd != -ENOENT)
		count(walk, fd, entry->d_name, file);
}

static int root_open(const struct usage_walk *walk, const struct usage_root *root, int flags)
{
	return root->untrusted ? path_open_literally(walk->host_fd, root->path, flags)
			       : path_open_on_host(walk->host_fd, root->path, flags);
}

static bool lies_in_another(const struct usage_walk *walk, const struct usage_root *root)
{
	for (const struct usage_root *other = walk->roots; other < walk->roots + walk->root_count;
	     other++) {
		const char *rest = path_below(other->path, root->path);

		if (other->shared && other->fs == root->fs && rest && (*rest || other < root))
			return true;
	}
	return false;
}

static void begin_root(struct usage_walk *walk, uint64_t now_ms)
{
	const struct usage_root *root = &walk->roots[walk->begun++];
	AUTO(close_fd) int fd = -ENOENT;
	struct stat st;

	if (!root->shared || !lies_in_another(walk, root))
		fd = root_open(walk, root, READ_DIRECTORY);
	if (fd < 0 || fstat(fd, &st) < 0) {
		walk->result.partial |= fd != -ENOENT && fd != -ENOTDIR && fd != -ELOOP;
		return;
	}
	if (!root->ino || st.st_ino == root->ino)
		enter(walk, TAKE_FD(fd), root->path, st.st_ino, now_ms);
}

static int by_size(const void *left, const void *right)
{
	const struct usage_root *a = left, *b = right;

	return ORDER(a->expected[FS_INODES], b->expected[FS_INODES]);
}

static void begin(struct usage_walk *walk, uint64_t now_ms)
{
	struct timespec wall;

	clock_gettime(CLOCK_REALTIME, &wall);
	walk->wall_ms = wall.tv_sec * 1000 + wall.tv_nsec / 1000000 + 1;
	walk->started_ms = walk->resumed_ms = now_ms;
	for (size_t i = 0; i < walk->root_count; i++) {
		struct usage_root *root = &walk->roots[i];
		AUTO(close_fd)
		int fd = root->shared ? root_open(walk, root, O_PATH | O_DIRECTORY) : -1;

		if (fd == -ENOTDIR)
			root->path = arena_take(walk->arena, path_parent(root->path));
	}
	/* The small ones are then sure to be read whole. */
	if (walk->root_count)
		qsort(walk->roots, walk->root_count, sizeof(*walk->roots), by_size);
}

/* Leaves in the sums the directories that the reading has left. */
static void catch_up(struct usage_walk *walk)
{
	if (walk->sums.depth && (walk->tree.error || walk->tree.astray))
		note_cut(walk);
	walk->tree.error = 0;
	walk->tree.astray = false;
	while (walk->sums.depth > walk->tree.depth)
		usage_tree_leave(&walk->sums);
}

/* Goes back up to `depth`, whatever is left to read below it. */
static void give_up(struct usage_walk *walk, size_t depth)
{
	while (walk->tree.depth > depth) {
		note_cut(walk);
		tree_walk_leave(&walk->tree);
		catch_up(walk);
	}
}

/* Gives up on the deepest directory that has taken most of the time since the last one. */
static void move_on(struct usage_walk *walk, uint64_t now_ms)
{
	size_t depth = MIN(walk->tree.depth, USAGE_TREE_DEPTH);

	while (depth > 1 && walk->entered_ms[depth - 1] > (walk->resumed_ms + now_ms) / 2)
		depth--;
	if (depth)
		give_up(walk, depth - 1);
	walk->resumed_ms = now_ms;
}

static bool finish(struct usage_walk *walk, uint64_t now_ms)
{
	give_up(walk, 0);
	walk->result.partial |= walk->begun < walk->root_count;
	walk->result.took_ms = now_ms - walk->started_ms;
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++)
		for (enum part part = 0; part < PARTS; part++)
			walk->result.found[resource][part] =
				(uint64_t)llround(walk->found[resource][part]);
	usage_tree_pick(&walk->sums, walk->arena, &walk->result);
	usage_walk_end(walk);
	return true;
}

bool usage_walk_step(struct usage_walk *walk, uint64_t now_ms)
{
	uint64_t end_ms;

	if (!walk->wall_ms)
		begin(walk, now_ms);
	end_ms = walk->started_ms + walk->limit_ms;
	if (now_ms >= end_ms)
		return finish(walk, now_ms);
	if ((now_ms - walk->resumed_ms) * 100 >= (end_ms - walk->resumed_ms) * PATIENCE_PERCENT)
		move_on(walk, now_ms);

	for (unsigned i = 0; i < ENTRIES_PER_STEP; i++) {
		int dir_fd;
		const struct dirent *entry = tree_walk_next(&walk->tree, &dir_fd);

		catch_up(walk);
		if (entry)
			take_entry(walk, dir_fd, entry, now_ms);
		else if (walk->begun < walk->root_count)
			begin_root(walk, now_ms);
		else
			return finish(walk, now_ms);
		catch_up(walk);
	}
	return false;
}

void usage_walk_end(struct usage_walk *walk)
{
	tree_walk_end(&walk->tree);
	usage_tree_free(&walk->sums);
}
