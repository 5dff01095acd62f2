#include "ledger/repair.h"

#include <inttypes.h>

#include "base/log.h"

/* A cause that lasts, such as a full map, must not keep the disk busy with walks. */
#define FIRST_BACKOFF_MS 2000
#define LAST_BACKOFF_MS	 600000

/* Other hooks see a file being emptied before it is freed, so a lost free leaves a block or two. */
#define LOST_FREE_BYTES 8192

static const struct {
	size_t offset;
	const char *cause;
} reasons[LOSS_REASONS] = {
	[LOSS_RECURSION] = { offsetof(struct nt_losses, recursion),
			     "the kernel skipped a preempted program" },
	[LOSS_INODES_FULL] = { offsetof(struct nt_losses, inodes_full),
			       "nt_inodes or nt_sizes is full or out of memory; raise --max-inodes, if it is set, or the memory limit" },
	[LOSS_OWNERS_FULL] = { offsetof(struct nt_losses, owners_full),
			       "every owner slot is taken" },
	[LOSS_CGROUPS_FULL] = { offsetof(struct nt_losses, cgroups_full),
				"nt_cgroups is full or out of memory" },
	[LOSS_CONTENTION] = { offsetof(struct nt_losses, contention),
			      "a program ran out of retries" },
	[LOSS_WALK] = { offsetof(struct nt_losses, walk),
			"a pod directory could not be read to its end; see --log-level=debug" },
};

static uint64_t count_of(const struct nt_losses *losses, enum loss_reason reason)
{
	return *(const __u64 *)((const char *)losses + reasons[reason].offset);
}

/* Events that may have been frees. The other losses can only leave a count too low. */
static uint64_t possible_frees(const struct nt_losses *lost, const struct nt_losses *repaired)
{
	return lost->recursion - repaired->recursion + lost->contention - repaired->contention;
}

static bool same(const struct nt_losses *a, const struct nt_losses *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static void log_new_reasons(struct repair *repair, const struct nt_losses *lost,
			    const struct nt_losses *repaired)
{
	for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++) {
		uint64_t count = count_of(lost, reason) - count_of(repaired, reason);

		if (!count || repair->logged & 1U << reason)
			continue;
		repair->logged |= 1U << reason;
		log_warn("lost %" PRIu64
			 " events (%s): %s. Counts are degraded until the repair ends",
			 count, loss_reason_name(reason), reasons[reason].cause);
	}
}

static void repair_start(struct repair *repair, const struct nt_losses *lost,
			 const struct nt_losses *repaired)
{
	bool frees_lost = possible_frees(lost, repaired) > 0;

	repair->running = true;
	repair->target = *lost;
	if (frees_lost)
		sweep_request_verify(repair->sweep);
	dirs_walk_again(repair->dirs, frees_lost);
	discovery_restart(repair->discovery);
}

static bool repair_has_ended(const struct repair *repair)
{
	for (const struct owned_dir *dir = repair->dirs->table; dir; dir = dir->hh.next) {
		if (dir->rewalk || (dir->phase < DIR_SETTLED && !dir->recent) ||
		    (dir->phase == DIR_SUPERSEDED && slot_total(&dir->slot)))
			return false;
	}
	return !repair->sweep->verify_wanted && !repair->discovery->searching;
}

static void repair_finish(struct repair *repair, const struct nt_losses *lost, uint64_t now_ms)
{
	repair->hooks->maps->control->repaired = repair->target;
	repair->running = false;
	repair->ended_ms = now_ms;
	repair->backoff_ms = MIN(MAX(2 * repair->backoff_ms, FIRST_BACKOFF_MS), LAST_BACKOFF_MS);
	if (same(lost, &repair->target))
		log_info("the counts of pod directories are repaired");
}

void repair_tick(struct repair *repair, uint64_t now_ms)
{
	struct nt_losses lost = repair->hooks->maps->control->lost,
			 repaired = repair->hooks->maps->control->repaired;

	if (same(&lost, &repaired)) {
		if (now_ms > repair->ended_ms + LAST_BACKOFF_MS)
			repair->backoff_ms = repair->logged = 0;
		return;
	}
	log_new_reasons(repair, &lost, &repaired);
	if (repair->running) {
		if (repair_has_ended(repair))
			repair_finish(repair, &lost, now_ms);
	} else if (now_ms >= repair->ended_ms + repair->backoff_ms &&
		   !repair->dirs->old_unsettled) {
		repair_start(repair, &lost, &repaired);
	}
}

void repair_report(const struct repair *repair, struct snapshot *snapshot)
{
	struct nt_losses lost = repair->hooks->maps->control->lost,
			 repaired = repair->hooks->maps->control->repaired;

	snapshot->degraded = !same(&lost, &repaired);
	for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++)
		snapshot->lost_events[reason] = count_of(&lost, reason);
	for (enum gauge_id id = 0; id < GAUGES; id++)
		snapshot->gauges[id].error_bound +=
			(possible_frees(&lost, &repaired) + hooks_unanswered(repair->hooks)) *
			(gauge_resource(id) == FS_BYTES ? LOST_FREE_BYTES : 1);
}
