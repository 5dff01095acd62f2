#include "growth/track_blame.h"

#include "base/util.h"

uint64_t track_blame(const struct nt_track *track)
{
	int64_t left = track->series.gained - track->blame.floor;

	return MIN((uint64_t)MAX(left, 0), track->blame.gain);
}

void track_inherit_blame(struct nt_track *to, uint64_t blame, const struct nt_track *from)
{
	bool real_only = (to->blame.real_only || !to->blame.gain) &&
			 (from->blame.real_only || !from->blame.gain);

	to->blame = (struct nt_blame){ .gain = blame,
				       .floor = to->series.gained - (int64_t)blame,
				       .span_ms = MAX(to->blame.span_ms, from->blame.span_ms),
				       .lasting = to->blame.lasting || from->blame.lasting,
				       .real_only = real_only };
}
