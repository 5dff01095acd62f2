/*
 * It reads every process for deleted files of another holder. Then it reads those holders'
 * processes again, and moves the files that none of them has open. A holder's own deleted files
 * take no memory here, however many they are.
 */
#include "ledger/keep_job.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <uthash.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "growth/series.h"
#include "host/cgroups.h"
#include "host/unlinked_files.h"

/* So many files are checked and moved at a time, in 3 MiB. */
#define BATCH_FILES 65536

struct known_slot {
	UT_hash_handle hh;
	struct slot_facts facts;
	bool concerned; /* it has a file of this batch */
};

struct living_cgroup {
	UT_hash_handle hh;
	uint64_t id, holder;
	bool is_pod;
};

struct opener {
	pid_t pid;
	const struct living_cgroup *cgroup;
};

/* A deleted file that is open outside its holder. */
struct sighting {
	struct file_link link;
	uint64_t keeper;
	uint64_t ino;
	uint16_t owner, fs;
	bool stays;
};

/* A place in the list of processes. */
struct cursor {
	size_t begun;
	struct unlinked_scan scan;
};

struct keep_job {
	struct worker_job job;
	const struct maps *maps;
	int cgroups_fd;
	struct kept_news *news;
	uint64_t inode_bytes[FS_ROLES];
	struct known_slot *slots;
	struct living_cgroup *cgroups;

	enum {
		LISTING,
		LOOKING,
		CHECKING,
		MOVING,
		ENDED,
	} phase;
	bool failed;
	struct opener *openers;
	size_t opener_count;
	const struct living_cgroup *listed; /* whose processes are being added */
	struct cursor looking, checking;
	struct sighting *batch;
	size_t batch_count, moved_count;
	const struct known_slot *last_pair;
};

static struct known_slot *known_slot(const struct keep_job *keep, uint32_t index)
{
	struct known_slot *slot;

	HASH_FIND(hh, keep->slots, &index, sizeof(index), slot);
	return slot;
}

/* The agent has each file open for a moment itself. */
static bool note_opener(pid_t pid, void *context)
{
	struct keep_job *keep = context;

	if (pid && pid != getpid())
		*APPEND(keep->openers, keep->opener_count) = (struct opener){ pid, keep->listed };
	return true;
}

static bool note_cgroup(const struct cgroup_node *node, void *context)
{
	struct keep_job *keep = context;

	HASH_FIND(hh, keep->cgroups, &node->id, sizeof(node->id), keep->listed);
	return !keep->listed || cgroup_own_processes(keep->cgroups_fd, node, note_opener, keep);
}

/* Returns a descriptor if the link is to a deleted file on a counted filesystem; else -1. */
static int link_inspect(const struct keep_job *keep, const struct file_link *link,
			struct nt_unlinked *file)
{
	int fd = file_link_open(link);

	if (fd >= 0 && !call_inspect(keep->maps, fd, file))
		close_fd(&fd);
	return fd;
}

/* Moves on by one descriptor or mapping, and returns whether that is a deleted file. */
static bool cursor_next(const struct keep_job *keep, struct cursor *cursor, struct file_link *link,
			struct nt_unlinked *file)
{
	AUTO(close_fd) int fd = -1;

	if (unlinked_scan_next(&cursor->scan, link))
		fd = link_inspect(keep, link, file);
	return fd >= 0;
}

/* Outside pod directories a file's bytes may count for another than its inode does. */
static uint32_t owner_of(const struct nt_unlinked *file)
{
	return file->size_owner ?: file->inode_owner;
}

static int sighting_file_order(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return ORDER(a->ino, b->ino) ?: ORDER(a->fs, b->fs);
}

/* The first sighting of a file decides. */
static int sighting_order(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	return sighting_file_order(a, b) ?: ORDER(b->stays, a->stays) ?:
	       ORDER(a->link.pid, b->link.pid);
}

static void batch_begin(struct keep_job *keep)
{
	size_t count = 0;

	if (keep->batch_count)
		qsort(keep->batch, keep->batch_count, sizeof(*keep->batch), sighting_order);
	for (size_t i = 0; i < keep->batch_count; i++)
		if (!count || sighting_file_order(&keep->batch[count - 1], &keep->batch[i]))
			keep->batch[count++] = keep->batch[i];
	keep->batch_count = count;
	keep->checking.begun = keep->moved_count = 0;
	keep->phase = count ? CHECKING : ENDED;
}

static void file_note(struct keep_job *keep, const struct living_cgroup *opener,
		      const struct file_link *link, const struct nt_unlinked *file)
{
	struct known_slot *owner = known_slot(keep, owner_of(file));
	const struct known_slot *home = known_slot(keep, file->directory_owner);
	/* The runtime writes a pod's log, and closes it when the pod ends. */
	bool for_pod =
		home && home->facts.is_live_log && !opener->is_pod && file_link_is_writable(link);
	uint64_t keeper = for_pod ? home->facts.holder : opener->holder;

	if (!owner || (owner->facts.holder == keeper && !for_pod))
		return;
	/* Whoever else has it open, a pod's own open file is that pod's. It takes it back. */
	if (owner->facts.is_kept && home && home->facts.holder == keeper)
		keeper = 0;
	else
		owner->concerned |= !for_pod;
	*APPEND(keep->batch, keep->batch_count) = (struct sighting){ *link,
								     keeper,
								     file->ino,
								     (uint16_t)owner->facts.index,
								     (uint16_t)file->fs,
								     .stays = keeper && for_pod };
}

static void look(struct keep_job *keep)
{
	struct cursor *cursor = &keep->looking;
	struct nt_unlinked file;
	struct file_link link;

	if (keep->batch_count == BATCH_FILES ||
	    (!cursor->scan.pid && cursor->begun == keep->opener_count))
		batch_begin(keep);
	else if (!cursor->scan.pid)
		unlinked_scan_begin(&cursor->scan, keep->openers[cursor->begun++].pid);
	else if (cursor_next(keep, cursor, &link, &file))
		file_note(keep, keep->openers[cursor->begun - 1].cgroup, &link, &file);
}

static bool is_concerned(const struct keep_job *keep, uint64_t holder)
{
	for (const struct known_slot *slot = keep->slots; slot; slot = slot->hh.next)
		if (slot->concerned && slot->facts.holder == holder)
			return true;
	return false;
}

static void file_check(struct keep_job *keep, uint64_t opener, const struct nt_unlinked *file)
{
	const struct sighting key = { .ino = file->ino, .fs = (uint16_t)file->fs };
	struct sighting *found =
		bsearch(&key, keep->batch, keep->batch_count, sizeof(key), sighting_file_order);

	if (found && found->keeper && known_slot(keep, found->owner)->facts.holder == opener)
		found->stays = true;
}

/* Starts on the next process. Those of one cgroup are together, and are passed over as one. */
static void check_begin_next(struct keep_job *keep)
{
	struct cursor *cursor = &keep->checking;
	const struct opener *next = &keep->openers[cursor->begun++];

	if (is_concerned(keep, next->cgroup->holder)) {
		unlinked_scan_begin(&cursor->scan, next->pid);
		return;
	}
	while (cursor->begun < keep->opener_count &&
	       keep->openers[cursor->begun].cgroup == next->cgroup)
		cursor->begun++;
}

static void check(struct keep_job *keep)
{
	struct cursor *cursor = &keep->checking;
	struct nt_unlinked file;
	struct file_link link;

	if (!cursor->scan.pid && cursor->begun == keep->opener_count)
		keep->phase = MOVING;
	else if (!cursor->scan.pid)
		check_begin_next(keep);
	else if (cursor_next(keep, cursor, &link, &file))
		file_check(keep, keep->openers[cursor->begun - 1].cgroup->holder, &file);
}

static bool is_pair(const struct known_slot *slot, const struct nt_keeping *pair)
{
	return slot && memcmp(&slot->facts.keeping, pair, sizeof(*pair)) == 0;
}

/* Finds or makes one. 0 if there is no room. */
static uint32_t pair_slot(struct keep_job *keep, const struct nt_keeping *pair)
{
	uint32_t index;

	if (!is_pair(keep->last_pair, pair))
		for (keep->last_pair = keep->slots;
		     keep->last_pair && !is_pair(keep->last_pair, pair);)
			keep->last_pair = keep->last_pair->hh.next;
	if (keep->last_pair)
		return keep->last_pair->facts.index;
	index = call_claim_for_keeping(keep->maps, pair);
	if (index)
		keep_job_add_slot(&keep->job, &(struct slot_facts){ index, pair->keeper, *pair,
								    .is_kept = true });
	return index;
}

static void move_note(struct kept_news *news, struct kept_move place, uint64_t amount,
		      int64_t age_ms)
{
	struct kept_move *move = news->moves + news->move_count;
	int64_t deleted_ms = (int64_t)place.deleted.at_ms - age_ms;

	while (move > news->moves && (move[-1].from != place.from || move[-1].to != place.to ||
				      move[-1].gauge != place.gauge))
		move--;
	if (move-- == news->moves) {
		move = APPEND(news->moves, news->move_count);
		*move = place;
	}
	deleted_ms = MIN(deleted_ms, (int64_t)move->deleted.at_ms);
	series_backdate(&move->deleted, (int64_t)amount, deleted_ms, deleted_ms);
}

/* Unlinking a file sets its ctime, and so does a write after that. */
static int64_t deleted_ago_ms(int fd)
{
	struct timespec now;
	struct stat st;

	if (fstat(fd, &st) < 0 || clock_gettime(CLOCK_REALTIME, &now) < 0)
		return 0;
	return (now.tv_sec - st.st_ctim.tv_sec) * 1000 +
	       (now.tv_nsec - st.st_ctim.tv_nsec) / 1000000;
}

static void file_move(struct keep_job *keep, const struct sighting *sighting)
{
	struct nt_keeping pair = known_slot(keep, sighting->owner)->facts.keeping;
	struct nt_unlinked file;
	AUTO(close_fd) int fd = link_inspect(keep, &sighting->link, &file);
	struct kept_move place = { .deleted.at_ms = clock_now_ms() };
	int64_t age_ms;

	if (fd < 0 || file.ino != sighting->ino || file.fs != sighting->fs ||
	    owner_of(&file) != sighting->owner)
		return;
	age_ms = deleted_ago_ms(fd);
	pair.keeper = sighting->keeper;

	pthread_mutex_lock(&keep->news->lock);
	if (!job_is_dropped(&keep->job))
		place.to = pair.keeper ? pair_slot(keep, &pair) : file.directory_owner;
	if (place.to) {
		/* The loop must learn of a new slot even if that fails. */
		uint64_t moved = call_keep(keep->maps, fd, place.to) >= 0;

		place.from = file.inode_owner;
		place.gauge = gauge_of(FS_INODES, file.fs);
		move_note(keep->news, place, moved, age_ms);
		place.gauge = gauge_of(FS_BYTES, file.fs);
		move_note(keep->news, place, moved * keep->inode_bytes[file.fs], age_ms);
		place.from = owner_of(&file);
		move_note(keep->news, place, moved * file.kib * 1024, age_ms);
	}
	pthread_mutex_unlock(&keep->news->lock);
}

static void move(struct keep_job *keep)
{
	if (keep->moved_count < keep->batch_count) {
		const struct sighting *sighting = &keep->batch[keep->moved_count++];

		if (!sighting->stays)
			file_move(keep, sighting);
		return;
	}
	free(TAKE(keep->batch));
	keep->batch_count = 0;
	for (struct known_slot *slot = keep->slots; slot; slot = slot->hh.next)
		slot->concerned = false;
	keep->phase = LOOKING;
}

static bool keep_step(struct worker_job *job, uint64_t deadline_ms)
{
	struct keep_job *keep = (struct keep_job *)job;

	if (keep->phase == LISTING) {
		keep->failed = cgroups_scan(keep->cgroups_fd, "/", note_cgroup, keep) < 0;
		keep->phase = keep->failed ? ENDED : LOOKING;
	}
	while (keep->phase != ENDED && clock_now_ms() < deadline_ms)
		(keep->phase == LOOKING ? look : keep->phase == CHECKING ? check : move)(keep);
	return keep->phase == ENDED;
}

static void keep_release(struct worker_job *job)
{
	struct keep_job *keep = (struct keep_job *)job;

	unlinked_scan_end(&keep->looking.scan);
	unlinked_scan_end(&keep->checking.scan);
	HASH_CLEAR(hh, keep->slots);
	HASH_CLEAR(hh, keep->cgroups);
	free(keep->openers);
	free(keep->batch);
}

struct worker_job *keep_job_new(const struct maps *maps, int cgroups_fd, struct kept_news *news,
				const uint64_t inode_bytes[FS_ROLES])
{
	struct keep_job *keep = xcalloc(1, sizeof(*keep));

	*keep = (struct keep_job){
		{ .step = keep_step, .release = keep_release }, maps, cgroups_fd, .news = news
	};
	memcpy(keep->inode_bytes, inode_bytes, sizeof(keep->inode_bytes));
	keep_job_add_slot(&keep->job, &(struct slot_facts){ .keeping.part = PART_ELSEWHERE });
	return &keep->job;
}

void keep_job_add_slot(struct worker_job *job, const struct slot_facts *facts)
{
	struct keep_job *keep = (struct keep_job *)job;
	struct known_slot *slot = arena_alloc(&job->arena, sizeof(*slot));

	slot->facts = *facts;
	HASH_ADD(hh, keep->slots, facts.index, sizeof(facts->index), slot);
}

void keep_job_add_cgroup(struct worker_job *job, uint64_t id, uint64_t holder, bool is_pod)
{
	struct keep_job *keep = (struct keep_job *)job;
	struct living_cgroup *cgroup = arena_alloc(&job->arena, sizeof(*cgroup));

	*cgroup = (struct living_cgroup){ .id = id, .holder = holder, .is_pod = is_pod };
	HASH_ADD(hh, keep->cgroups, id, sizeof(id), cgroup);
}

bool keep_job_succeeded(const struct worker_job *job)
{
	return !((const struct keep_job *)job)->failed;
}
