#include "host/tree_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "host/paths.h"

#define OPEN_LEVELS 8

/*
 * Entries of one directory, read ahead and sorted by inode number. ext4 lists a directory in hash
 * order, and opening a million files in that order reads the inode table at random. Once the table
 * outgrows what the pod may cache, nearly every file costs a read from the disk.
 */
struct dir_batch {
	struct buffer records;
	uint32_t *order; /* offsets into `records` */
	size_t count, next;
};

struct tree_level {
	DIR *dir; /* NULL while closed */
	ino_t ino;
	long position;
	nlink_t subdirs; /* listed so far */
	struct dir_batch batch;
};

static const struct dirent *batch_entry(const struct dir_batch *batch, const uint32_t *offset)
{
	return (const void *)(batch->records.data + *offset);
}

static int by_inode(const void *left, const void *right, void *batch)
{
	return ORDER(batch_entry(batch, left)->d_ino, batch_entry(batch, right)->d_ino);
}

static void batch_free(struct tree_walk *walk, struct dir_batch *batch)
{
	if (walk->batched_bytes)
		*walk->batched_bytes -= batch->records.length;
	buffer_free(&batch->records);
	free(batch->order);
	*batch = (struct dir_batch){ 0 };
}

/* As readdir. A new batch has at least one entry, however little room is left. */
static const struct dirent *batch_next(struct tree_walk *walk, struct dir_batch *batch, DIR *dir)
{
	const struct dirent *entry;
	size_t room;

	if (batch->next == batch->count) {
		batch_free(walk, batch);
		room = excess(TREE_WALK_BATCH_BYTES, *walk->batched_bytes) / 2;
		do {
			errno = 0;
			entry = readdir(dir);
			if (!entry && (errno || !batch->count))
				return NULL;
			if (!entry)
				break;
			*APPEND(batch->order, batch->count) = (uint32_t)batch->records.length;
			buffer_append(&batch->records, (const char *)entry, entry->d_reclen);
			*walk->batched_bytes += entry->d_reclen;
		} while (batch->records.length < room);
		qsort_r(batch->order, batch->count, sizeof(*batch->order), by_inode, batch);
	}
	return batch_entry(batch, &batch->order[batch->next++]);
}

static void level_close(struct tree_level *level)
{
	struct stat st;

	if (!level->dir)
		return;
	level->ino = fstat(dirfd(level->dir), &st) == 0 ? st.st_ino : 0;
	level->position = telldir(level->dir);
	closedir(TAKE(level->dir));
}

/* ext4 and XFS keep a position valid from one open of a directory to the next. */
static bool level_reopen(struct tree_level *level, int child_fd)
{
	AUTO(close_fd) int fd = path_open_here(child_fd, "..", O_RDONLY | O_DIRECTORY);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || st.st_ino != level->ino)
		return false;
	level->dir = fdopendir(fd);
	if (!level->dir)
		return false;
	fd = -1;
	seekdir(level->dir, level->position);
	return true;
}

void tree_walk_enter(struct tree_walk *walk, int fd)
{
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);

	if (!dir) {
		walk->error = walk->error ?: (fd < 0 ? fd : -errno);
		close_fd(&fd);
		return;
	}
	if (walk->depth >= OPEN_LEVELS)
		level_close(&walk->levels[walk->depth - OPEN_LEVELS]);
	APPEND(walk->levels, walk->depth)->dir = dir;
}

/* The caller closes what it returns, which may be NULL. */
static DIR *level_pop(struct tree_walk *walk)
{
	struct tree_level *level = &walk->levels[--walk->depth];

	batch_free(walk, &level->batch);
	return level->dir;
}

static void leave_all(struct tree_walk *walk)
{
	while (walk->depth) {
		DIR *dir = level_pop(walk);

		close_dir(&dir);
	}
}

void tree_walk_leave(struct tree_walk *walk)
{
	nlink_t subdirs = walk->levels[walk->depth - 1].subdirs;
	AUTO(close_dir) DIR *dir = level_pop(walk);
	struct tree_level *parent = walk->depth ? &walk->levels[walk->depth - 1] : NULL;
	struct stat st;

	if (fstat(dirfd(dir), &st) == 0) {
		walk->last_change = MAX(walk->last_change, st.st_ctime);
		walk->miscounted |= st.st_nlink > subdirs + 2;
	}
	if (parent && !parent->dir && !level_reopen(parent, dirfd(dir))) {
		walk->astray = true;
		leave_all(walk);
	}
}

const struct dirent *tree_walk_next(struct tree_walk *walk, int *dir_fd)
{
	while (walk->depth) {
		struct tree_level *level = &walk->levels[walk->depth - 1];
		const struct dirent *entry;

		errno = 0;
		entry = walk->batched_bytes ? batch_next(walk, &level->batch, level->dir)
					    : readdir(level->dir);
		if (!entry) {
			if (errno && errno != ENOENT)
				walk->error = walk->error ?: -errno;
			tree_walk_leave(walk);
		} else if (!streq(entry->d_name, ".") && !streq(entry->d_name, "..")) {
			level->subdirs += entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
			*dir_fd = dirfd(level->dir);
			return entry;
		}
	}
	return NULL;
}

void tree_walk_park(struct tree_walk *walk)
{
	for (size_t up = 2; up <= MIN(walk->depth, OPEN_LEVELS); up++)
		level_close(&walk->levels[walk->depth - up]);
}

void tree_walk_end(struct tree_walk *walk)
{
	leave_all(walk);
	free(walk->levels);
	*walk = (struct tree_walk){};
}
