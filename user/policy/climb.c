#include "policy/climb.h"

#include <math.h>
#include <stdlib.h>

#include "growth/handover.h"
#include "growth/series.h"
#include "policy/groups.h"
#include "policy/pressure.h"

/* A workload piles up only if none of its pods has more than this part of the gain. */
#define PILE_PODS 8

/*
 * The shortest span. A gain within it need not be steady, as one fallocate() is not. It is a little
 * longer than the time between two decisions, so that no step falls between them.
 */
#define STEP_MS 1280

/*
 * A leap must not age out of that span while the agent that waits for it is stalled. But a series
 * knows a time only to a quarter of its age, so after longer the span would take in earlier loads.
 */
#define LATE_MOST_MS 5000

/* A smaller gain than this may be chance. */
static const double least_evidence[FS_RESOURCES] = { [FS_INODES] = 16, [FS_BYTES] = 1 << 20 };

static int gain_order(const void *left, const void *right)
{
	return ORDER(*(const double *)left, *(const double *)right);
}

/*
 * The climb over one span: a gain that was steady, with a sixteenth of it in each quarter, and has
 * not stopped, with 1/128 of it in the last sixteenth.
 */
static struct climb climb_over(const struct nt_series *series, uint64_t now_ms, double span_ms)
{
	double quarters[4], gain = 0, counted = 0, rate;

	for (int i = 0; i < 4; i++) {
		quarters[i] = series_gain(series, now_ms, span_ms * (i + 1) / 4) - gain;
		gain += quarters[i];
	}
	if (series_gain(series, now_ms, span_ms / 16) < gain / 128)
		return (struct climb){ 0 };
	rate = (quarters[0] + quarters[1]) * 2000 / span_ms;
	/* It may have begun within the first quarter. */
	if (quarters[3] < quarters[2])
		span_ms *= (3 + quarters[3] / quarters[2]) / 4;

	qsort(quarters, 4, sizeof(*quarters), gain_order);
	if (quarters[0] < gain / 16)
		return (struct climb){ 0 };
	/* Else data that was loaded once would count, in a pod that has since gained a trickle. */
	for (int i = 0; i < 4; i++)
		counted += MIN(quarters[i], 2 * quarters[1]);
	return (struct climb){ (uint64_t)llround(counted), (uint64_t)llround(span_ms), rate };
}

static struct climb greater(struct climb a, struct climb b)
{
	return b.gain > a.gain ? b : a;
}

static struct climb step_of(const struct nt_series *series, const struct gauge_verdict *verdict)
{
	double step_ms = (double)(STEP_MS + MIN(verdict->late_ms, LATE_MOST_MS) * 5 / 4);
	uint64_t now_ms = verdict->now_ms;
	double gain = series_gain(series, now_ms, step_ms), span_ms;

	if (gain < 1)
		return (struct climb){ 0 };
	/* Nearly all of it, since a trickle before it would stretch the span. */
	span_ms = fmin(series_time_for(series, now_ms, (uint64_t)(gain * 15 / 16)) * 16 / 15,
		       step_ms);
	return (struct climb){ (uint64_t)llround(gain), (uint64_t)ceil(span_ms),
			       gain * 1000 / span_ms };
}

/* The largest of any span that ends now. Spans are a twelfth apart, so one fits every even leak. */
static struct climb climb_of(const struct nt_series *series, const struct gauge_verdict *verdict)
{
	uint64_t now_ms = verdict->now_ms;
	/* A span with no change in its last sixteenth, or in its first half, cannot be one. */
	int64_t least_ms = MAX(16 * (int64_t)excess(now_ms, series->at_ms), 4 * NT_TICK_MS);
	double all = series_gain(series, now_ms, SERIES_REACH_MS);
	int64_t span_ms = SERIES_REACH_MS;
	struct climb best = { 0 };

	while (span_ms >= least_ms && series_gain(series, now_ms, (double)span_ms / 2) == all)
		span_ms /= 2;
	for (span_ms = MIN(span_ms * 4 / 3, SERIES_REACH_MS); span_ms >= least_ms;
	     span_ms -= span_ms / 12)
		if (series_gain(series, now_ms, (double)span_ms) > (double)best.gain)
			best = greater(best, climb_over(series, now_ms, (double)span_ms));
	return greater(best, step_of(series, verdict));
}

static struct climb at_most(struct climb climb, uint64_t most)
{
	if (climb.gain <= most)
		return climb;
	return (struct climb){ most, climb.span_ms,
			       climb.rate * (double)most / (double)climb.gain };
}

static struct climb together(struct climb a, struct climb b)
{
	return (struct climb){ a.gain + b.gain, greater(a, b).span_ms, a.rate + b.rate };
}

/*
 * Sets a member's climb, which is no more than it holds: the rest has passed to another owner.
 *
 * A past that no agent watched is a guess. Data loaded meanwhile looks like a steady gain, and a
 * cache that turns over has the birth times of a leak. So a guessed climb counts only while the
 * holder is seen to gain at half its pace or more and to free less than that, or once it has gained
 * a sixteenth of the climb. While it is too early to tell, this returns how much the guess would
 * add; else 0.
 */
static uint64_t member_measure(const struct gauge_verdict *verdict, struct member *member)
{
	enum fs_resource resource = gauge_resource(verdict->id);
	uint64_t now_ms = verdict->now_ms;
	const struct nt_guess *guess = &member->track->guess;
	struct climb guessed = at_most(climb_of(&member->track->series, verdict), member->held);
	double seen = (double)(member->track->series.gained - guess->gained);
	/* A volume has no tasks, so what is made in it is not known. */
	double made = member->row && !member->row->holder->volume
			      ? (double)excess(member->row->holding->created, guess->created)
			      : 0;
	double freed = resource == FS_BYTES ? (double)guess->freed : made - seen;
	double evidence = MAX((double)guessed.gain / 1024, least_evidence[resource]);
	double half_pace = (double)guessed.gain * (double)excess(now_ms, guess->until_ms) /
			   (double)MAX(guessed.span_ms, 1) / 2;
	bool confirmed = seen >= MAX((double)guessed.gain / 16, evidence) ||
			 (seen >= MAX(half_pace, evidence) && freed <= half_pace);
	bool too_early = half_pace < evidence && freed <= MAX(half_pace, least_evidence[resource]);
	struct nt_series watched;

	member->climb = guessed;
	member->unconfirmed = guess_is_open(guess, now_ms) && !(guessed.gain && confirmed);
	if (!member->unconfirmed)
		return 0;
	member_series(member, &watched);
	member->climb = at_most(climb_of(&watched, verdict), member->held);
	return too_early ? excess(guessed.gain, member->climb.gain) : 0;
}

/*
 * XFS sets aside up to twice the size of a file that is appended to. That is part of the climb of a
 * holder that wrote the file during it, and not of one that added a line to an old file.
 */
static void member_add_spare(struct member *member)
{
	if (member->row)
		member->climb.gain +=
			MIN(member->row->holding->spare[member->part], 2 * member->climb.gain);
}

static void member_drop_kept(const struct gauge_verdict *verdict, struct member *member)
{
	uint64_t doubt = member->row ? kept_doubt(verdict->gauge, member->row->holding,
						  member->part, verdict->now_ms)
				     : 0;

	if (doubt)
		member->climb = doubt < member->climb.gain
					? at_most(member->climb, member->climb.gain - doubt)
					: (struct climb){ 0 };
}

static uint64_t member_gain(const struct member *member, uint64_t now_ms, uint64_t span_ms)
{
	struct nt_series series;

	member_series(member, &series);
	return MIN((uint64_t)fmax(series_gain(&series, now_ms, (double)span_ms), 0), member->held);
}

/*
 * A workload also leaks if its pods pile up, as jobs that hang do. Then what each has gained is its
 * climb. A few replicas that loaded their data one after the other are no such pile.
 */
static void pile_measure(const struct gauge_verdict *verdict, const struct group *group,
			 const struct nt_series *sum)
{
	struct climb pile = climb_of(sum, verdict);
	uint64_t now_ms = verdict->now_ms, climbs = 0;

	FOR_EACH_MEMBER(member, group) {
		if (member_gain(member, now_ms, pile.span_ms) > pile.gain / PILE_PODS)
			return;
		climbs += member->climb.gain;
	}
	FOR_EACH_MEMBER(member, group)
		if (climbs < pile.gain / 2)
			member->climb =
				greater(member->climb,
					at_most(pile, member_gain(member, now_ms, pile.span_ms)));
}

static uint64_t group_kept_by_others(const struct group *group)
{
	uint64_t kept = 0;

	FOR_EACH_MEMBER(member, group)
		kept += member->row ? member->row->holding->kept_by_others[member->part] : 0;
	return kept;
}

/* Then its peak is where we stopped it, and not where it ends by itself. */
static bool was_capped(const struct group *group)
{
	FOR_EACH_MEMBER(member, group)
		if (member->track->flags & NT_TRACK_CAPPED)
			return true;
	return group->ended && group->ended->flags & NT_TRACK_CAPPED;
}

/*
 * A spool that fills again, or a file that is replaced, is likely to end where it did before, which
 * does no harm while there is room for that. A swing that is small beside the climb explains none
 * of it. The climb's span is of no use here: the instants that are kept of a swing can look steady.
 */
static bool only_regains(const struct gauge_verdict *verdict, const struct group *group)
{
	uint64_t gain = group->climb.gain, small = pressure_small_gain(verdict);
	uint64_t allowed = pressure_is_last_moment(verdict) ? small : MIN(verdict->need, gain / 4);
	struct nt_series sum;
	double beyond;

	group_series(group, false, &sum);
	beyond = series_gain_over_peak(&sum, gain / 3);
	/* It would have the room, if others did not keep the files that it replaces. */
	if (group_kept_by_others(group) >= 2 * gain && beyond < (double)gain / 4)
		return true;
	return beyond < (double)allowed && !was_capped(group) &&
	       fmax(-beyond, 0) + (double)small <
		       (double)excess(verdict->free, verdict->kubelet_threshold);
}

/* Whether it has the blame of a cause only by what is spared, or by regaining. */
static bool is_spared(const struct gauge_verdict *verdict, const struct group *group)
{
	uint64_t kept = 0, all = 0;

	FOR_EACH_MEMBER(member, group) {
		if (member->evicted)
			return false;
		kept += member_kept_blame(verdict, member, false).gain;
		all += member_kept_blame(verdict, member, true).gain;
	}
	if (kept >= verdict->need)
		return false;
	return group->climb.gain >= verdict->need ? only_regains(verdict, group)
						  : all >= verdict->need;
}

/*
 * Replicas' climbs are summed, up to what the workload has gained meanwhile with its ended pods:
 * runners that replace each other gain nothing. A pod that we evicted leaves the sum, but its
 * blame stays with the group until its room is back.
 */
void climb_measure(const struct gauge_verdict *verdict, struct group *group)
{
	struct climb top = { 0 }, kept = { 0 }, evicted = { 0 };
	struct nt_series sum;

	FOR_EACH_MEMBER(member, group) {
		group->pending += member_measure(verdict, member);
		member_drop_kept(verdict, member);
		member_add_spare(member);
	}
	if (group->count > 1)
		group_series(group, false, &sum);
	if (group->count >= PILE_PODS)
		pile_measure(verdict, group, &sum);

	FOR_EACH_MEMBER(member, group) {
		if (member->evicted)
			continue;
		top = greater(top, member->climb);
		group->climb = together(group->climb, member->climb);
	}
	group->climb.span_ms = top.span_ms;
	if (group->count > 1) {
		double net = series_gain(&sum, verdict->now_ms, 1.1 * (double)top.span_ms);

		group->climb = at_most(group->climb, MAX((uint64_t)fmax(net, 0), top.gain));
	}

	group->spared = is_spared(verdict, group);
	FOR_EACH_MEMBER(member, group) {
		struct climb own = member_kept_blame(verdict, member, group->spared);

		member->blame = greater(member->climb, own);
		if (member->evicted)
			evicted = together(evicted, member->blame);
		else
			kept = together(kept, own);
	}
	group->evicted = evicted.gain;
	group->blame = together(greater(group->climb, kept), evicted);
}
