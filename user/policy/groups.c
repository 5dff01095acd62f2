#include "policy/groups.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "growth/bounds.h"
#include "growth/series.h"
#include "policy/pressure.h"
#include "policy/unused_images.h"
#include "policy/volume_blame.h"

static int group_order(const struct member *a, const struct member *b)
{
	return ORDER(a->track->workload, b->track->workload) ?: ORDER(a->part, b->part);
}

static bool is_volume(const struct member *member)
{
	return member->track->flags & NT_TRACK_VOLUME;
}

static int member_order(const void *left, const void *right)
{
	const struct member *a = left, *b = right;

	return ORDER(is_volume(a), is_volume(b)) ?: group_order(a, b) ?: ORDER(b->held, a->held) ?:
	       ORDER((uintptr_t)a->row, (uintptr_t)b->row);
}

static size_t members_list(struct gauge_verdict *verdict)
{
	const struct nt_track *unattributed = verdict->gauge->unattributed_growth.track;
	const struct nt_track *left = verdict->gauge->left_growth.track;
	size_t count = 0;

	verdict->members = xcalloc(PARTS * verdict->row_count + 2, sizeof(*verdict->members));
	if (unattributed)
		verdict->members[count++] = (struct member){ .part = PART_ELSEWHERE,
							     .track = unattributed,
							     .held = unattributed->held };
	if (left && left->held)
		verdict->members[count++] = (struct member){ .part = PART_ELSEWHERE,
							     .track = left,
							     .held = left->held };
	for (size_t i = 0; i < verdict->row_count; i++) {
		for (enum part part = 0; part < PARTS; part++) {
			const struct nt_track *track = verdict->rows[i].holding->growth[part].track;

			if (track)
				verdict->members[count++] = (struct member){
					&verdict->rows[i], part, track, .held = track->held,
					.evicted = track->flags & NT_TRACK_EVICTED ||
						   verdict->rows[i].asked
				};
		}
	}
	qsort(verdict->members, count, sizeof(*verdict->members), member_order);
	return count;
}

void groups_list(const struct policy_context *context, struct gauge_verdict *verdict)
{
	size_t count = members_list(verdict);
	struct group *group = NULL;

	verdict->groups = xcalloc(count + 1, sizeof(*verdict->groups));
	for (struct member *member = verdict->members; member < verdict->members + count;
	     member++) {
		uint64_t workload = member->track->workload;

		if (!group || !workload || group_order(group->members, member)) {
			group = &verdict->groups[verdict->group_count + verdict->volume_count];
			verdict->volume_count += is_volume(member);
			verdict->group_count += !is_volume(member);
			group->members = member;
			if (workload && member->part == PART_OWN)
				group->ended = record_ended(context->record, workload, verdict->id);
		}
		member->contained =
			verdict->contains && member->row &&
			bound_is_active(bound_find(context->record, member->row->holder->key,
						   verdict->id, member->part));
		group->count++;
		group->held += member->held;
	}
	verdict->volumes = verdict->groups + verdict->group_count;
	if (!verdict->contains || !verdict->hard)
		return;
	FOR_EACH_BOUND(bound, context->record)
		if (bound->gauge == verdict->id && bound_is_active(bound))
			groups_note_contained(verdict, bound);
}

bool group_has_files_of(const struct group *group, const struct nt_bound *bound)
{
	const struct holder_row *row = group->members->row;

	if (group_is_left_behind(group))
		return bound->volume && bound->has_ended;
	return row && row->holder->key == (bound->volume ?: bound->heir);
}

static bool has_owner_of(const struct group *group, const struct nt_bound *bound)
{
	FOR_EACH_MEMBER(member, group)
		if (member->row && member->row->holder->key == bound->owner &&
		    member->part == bound->part)
			return true;
	return false;
}

void groups_note_contained(struct gauge_verdict *verdict, const struct nt_bound *bound)
{
	verdict->contained_ms = MAX(verdict->contained_ms, bound->since_ms);
	FOR_EACH_GROUP_AND_VOLUME(group, verdict)
		if (has_owner_of(group, bound) || group_has_files_of(group, bound))
			group->contained_ms = MAX(group->contained_ms, bound->since_ms);
}

bool member_has_part(const struct group *group, const struct member *member)
{
	return member->blame.gain >= group->least_blame || member->rushes;
}

void member_series(const struct member *member, struct nt_series *out)
{
	*out = member->track->series;
	if (member->unconfirmed)
		series_flatten(out, &member->track->guess);
}

void group_series(const struct group *group, bool evicted_too, struct nt_series *out)
{
	*out = group->ended ? group->ended->series : (struct nt_series){ 0 };
	FOR_EACH_MEMBER(member, group) {
		struct nt_series series;

		if (member->evicted && !evicted_too)
			continue;
		member_series(member, &series);
		if (out->at_ms)
			series_merge(out, &series);
		else
			*out = series;
	}
}

double group_gain(const struct group *group, uint64_t now_ms, uint64_t span_ms)
{
	struct nt_series series;

	group_series(group, true, &series);
	return series_gain(&series, now_ms, (double)span_ms);
}

/* The later half only, since the record blurs the instant at which a climb ended. */
uint64_t group_time_contained_ms(const struct group *group, uint64_t now_ms)
{
	return group->contained_ms ? MAX(excess(now_ms, group->contained_ms) / 2, 1) : NEVER_MS;
}

double group_pace(const struct group *group, uint64_t now_ms)
{
	uint64_t span_ms = group_time_contained_ms(group, now_ms);

	if (span_ms >= group->climb.span_ms)
		return group->climb.rate;
	return fmin(group->climb.rate,
		    fmax(round(group_gain(group, now_ms, span_ms)), 0) * 1000 / (double)span_ms);
}

uint64_t group_time_left_ms(const struct gauge_verdict *verdict, const struct group *group,
			    bool evicted_too)
{
	struct nt_series series;

	group_series(group, evicted_too, &series);
	return pressure_time_ms(pressure_room(verdict), series_peak_rate(&series, verdict->now_ms));
}

double group_time_for(const struct group *group, uint64_t now_ms, uint64_t amount, bool guesses)
{
	struct nt_series series;
	double ms;

	if (group->held < amount)
		return INFINITY;
	group_series(group, true, &series);
	ms = series_time_for(&series, now_ms, amount);
	FOR_EACH_MEMBER(member, group)
		if (guesses && member->unconfirmed)
			ms = fmin(ms, series_time_for(&member->track->series, now_ms,
						      amount / group->count));
	return ms;
}

const struct group *group_last_to_gain(const struct gauge_verdict *verdict, uint64_t amount,
				       bool guesses)
{
	const struct group *last = NULL;
	double least_ms = INFINITY;

	FOR_EACH_GROUP_AND_VOLUME(group, verdict) {
		double ms = group_time_for(group, verdict->now_ms, amount, guesses);

		if (ms < least_ms) {
			least_ms = ms;
			last = group;
		}
	}
	return last;
}

static bool blame_counts(const struct gauge_verdict *verdict, const struct nt_blame *blame)
{
	if (blame->real_only && verdict->gauge->projected)
		return false;
	return verdict->hard || verdict->contains ||
	       (blame->lasting &&
		(verdict->pressure == PRESSURE_ACTIVE || verdict->pressure == PRESSURE_GRACE));
}

struct climb member_kept_blame(const struct gauge_verdict *verdict, const struct member *member,
			       bool spared_too)
{
	/* Only a pod has anything to be spared from. */
	bool spared = member->track->blame.spared && member->row && member->row->rank;

	if (!blame_counts(verdict, &member->track->blame) || (spared && !spared_too))
		return (struct climb){ 0 };
	return (struct climb){ .gain = MIN(track_blame(member->track), member->held),
			       .span_ms = member->track->blame.span_ms };
}

/* The one kind of track that the node without its observed pods lacks. */
static bool is_of_observed(const struct nt_track *track)
{
	return track->part == NT_PART_OWN && track->flags & NT_TRACK_OBSERVED;
}

/* A track has room for one blame. If the projection keeps one, that stands for both verdicts. */
static void member_keep(const struct gauge_verdict *verdict, bool has_projection,
			const struct member *member, struct climb blame, bool spared)
{
	bool projected = verdict->gauge->projected, observed = is_of_observed(member->track);
	bool real_only = has_projection && !projected && !observed;
	struct nt_track *track;

	if ((projected && observed) ||
	    (real_only && member->track->blame.gain && !member->track->blame.real_only))
		return;
	track = table_edit(member->track);
	track->blame =
		(struct nt_blame){ .gain = blame.gain,
				   .floor = track->series.gained - (int64_t)blame.gain,
				   .span_ms = (uint32_t)blame.span_ms,
				   .lasting = track->blame.lasting ||
					      track->flags & (NT_TRACK_EVICTED | NT_TRACK_OBSERVED),
				   .spared = spared,
				   .real_only = real_only };
}

/* The climb is shared out by the members' own, so that each takes its part with it when it goes. */
static void group_keep(const struct gauge_verdict *verdict, const struct group *group,
		       bool has_projection)
{
	bool is_cause =
		group == verdict->groups || group == verdict->cause.group ||
		(group == verdict->volumes && group->blame.gain >= verdict->groups->blame.gain);
	uint64_t kept = 0, climbs = 0;

	FOR_EACH_MEMBER(member, group) {
		is_cause |= member->contained;
		if (member->evicted) {
			member_keep(verdict, has_projection, member, member->blame, false);
			continue;
		}
		kept += member_kept_blame(verdict, member, group->spared).gain;
		climbs += member->climb.gain;
	}
	if (!verdict->hard || !is_cause || !climbs || group->climb.gain <= kept)
		return;
	FOR_EACH_MEMBER(member, group) {
		double share = (double)member->climb.gain / (double)climbs;
		struct climb blame = { (uint64_t)(share * (double)group->climb.gain + 0.999),
				       .span_ms = group->climb.span_ms };

		if (!member->evicted)
			member_keep(verdict, has_projection, member, blame, group->spared);
	}
}

/*
 * The kubelet may leave images for days. Who crossed the threshold then must not go for it now, and
 * neither must a bystander.
 */
static bool is_forgiven(const struct gauge_verdict *verdict, const struct nt_track *track)
{
	return !track->blame.lasting && !track->blame.spared &&
	       images_excuse(verdict, track->blame.gain) &&
	       series_gain(&track->series, verdict->now_ms, IMAGES_PATIENCE_MS) <
		       (double)track->blame.gain / 2;
}

/* What becomes of a blame that is kept already. */
static struct nt_blame blame_review(const struct gauge_verdict *real,
				    const struct gauge_verdict *projection,
				    const struct nt_track *track)
{
	struct nt_blame blame = track->blame;
	bool is_shared = projection && !is_of_observed(track);
	const struct gauge_verdict *keeper =
		is_shared && blame_counts(projection, &blame) ? projection : real;

	if (!blame_counts(keeper, &blame))
		return (struct nt_blame){ 0 };
	blame.real_only = is_shared && keeper == real;
	blame.spared |= is_forgiven(keeper, track);
	return blame;
}

void groups_keep_blame(struct record *record, const struct gauge_verdict *real,
		       const struct gauge_verdict *projection)
{
	if (projection)
		FOR_EACH_GROUP_AND_VOLUME(group, projection)
			group_keep(projection, group, true);
	FOR_EACH_GROUP_AND_VOLUME(group, real)
		group_keep(real, group, projection);
	TABLE_EACH(struct nt_track, track, &record->tables[RECORD_TRACKS]) {
		struct nt_blame blame;

		if (track->gauge != real->id || !track->blame.gain)
			continue;
		blame = blame_review(real, projection, track);
		if (!blame.gain || blame.spared != track->blame.spared ||
		    blame.real_only != track->blame.real_only)
			((struct nt_track *)table_edit(track))->blame = blame;
	}
}

void groups_share_blame(struct record *record)
{
	TABLE_EACH(struct nt_track, track, &record->tables[RECORD_TRACKS])
		if (track->blame.real_only)
			((struct nt_track *)table_edit(track))->blame.real_only = false;
}
