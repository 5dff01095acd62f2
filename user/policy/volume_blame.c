#include "policy/volume_blame.h"

/* A writer has a real part in a volume's climb with this part of its gain, or of its speed. */
#define WRITER_PARTS 16

bool group_is_volume(const struct group *group)
{
	return group->members->track->flags & NT_TRACK_VOLUME;
}

bool group_is_left_behind(const struct group *group)
{
	return group->members->track->part == NT_PART_LEFT;
}

bool group_has_volumes_for_rivals(const struct group *group)
{
	return group->members->part == PART_OWN;
}

static uint64_t written_by(const struct gauge_verdict *verdict, const struct group *volume,
			   const struct holder_row *row)
{
	const struct volume *about = volume->members->row->holder->volume;

	for (size_t i = 0; row && row->holding->in_volumes && i < about->writer_count; i++)
		if (about->writers[i].holder == row->holder)
			return about->writers[i].amount[verdict->id];
	return 0;
}

uint64_t volume_held_by(const struct gauge_verdict *verdict, const struct group *volume,
			const struct group *group)
{
	uint64_t held = 0;

	if (group_is_left_behind(group))
		return volume_unowned(volume->members->row->holder, verdict->id);
	FOR_EACH_MEMBER(member, group)
		if (member->part == PART_ELSEWHERE)
			held += written_by(verdict, volume, member->row);
	return held;
}

/*
 * A lone writer and its volume are level, and two replicas with a volume each have twice what
 * either has. Three quarters is far from both, so neither name comes and goes.
 */
static bool is_most_of(uint64_t part, uint64_t whole)
{
	return part && part >= whole - whole / 4;
}

/* The volume that has most of the climb of ended writers; with no climb, most of their files. */
static const struct group *left_most_in(const struct gauge_verdict *verdict,
					const struct group *left)
{
	const struct group *best = verdict->volumes;

	FOR_EACH_VOLUME(volume, verdict) {
		uint64_t held = volume_held_by(verdict, volume, left);
		uint64_t most = volume_held_by(verdict, best, left);

		if ((ORDER(MIN(volume->blame.gain, held), MIN(best->blame.gain, most))
			     ?: ORDER(held, most)) > 0)
			best = volume;
	}
	return best;
}

const struct group *volume_standing_for(const struct gauge_verdict *verdict,
					const struct group *group)
{
	uint64_t gain = group->blame.gain;

	if (group_is_left_behind(group))
		return left_most_in(verdict, group);
	FOR_EACH_VOLUME(volume, verdict) {
		uint64_t held = volume_held_by(verdict, volume, group);

		if (gain ? is_most_of(MIN(volume->blame.gain, held), MIN(gain, group->held))
			 : is_most_of(held, group->held))
			return volume;
	}
	return group;
}

bool volume_is_filled_by(const struct gauge_verdict *verdict, const struct group *volume,
			 const struct group *group)
{
	uint64_t gain = MIN(group->blame.gain, volume_held_by(verdict, volume, group));

	/* Else what it gains is mostly in another place. */
	if (!gain || gain < MIN(group->blame.gain, volume->blame.gain) / 2)
		return false;
	return gain >= volume->blame.gain / WRITER_PARTS ||
	       (climb_is_significant(verdict, &group->climb) &&
		group->climb.rate >= volume->climb.rate / WRITER_PARTS);
}

static const struct holder_row *writer_find(const struct gauge_verdict *verdict,
					    const struct group *volume)
{
	FOR_EACH_GROUP(group, verdict) {
		if (!volume_is_filled_by(verdict, volume, group))
			continue;
		FOR_EACH_MEMBER(member, group)
			if (member->blame.gain >= group->least_blame &&
			    written_by(verdict, volume, member->row) && member->row->holder->pod)
				return member->row;
	}
	return NULL;
}

void cause_link_volume(const struct gauge_verdict *verdict, struct cause *cause)
{
	FOR_EACH_VOLUME(volume, verdict) {
		uint64_t held = cause->elsewhere ? written_by(verdict, volume, cause->row) : 0;

		if (volume == cause->group)
			cause->writer = writer_find(verdict, volume);
		if (held > cause->in_volume) {
			cause->volume = volume->members->row;
			cause->in_volume = held;
		}
	}
}
