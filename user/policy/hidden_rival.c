#include "policy/hidden_rival.h"

#include <math.h>

#include "growth/series.h"
#include "policy/groups.h"

/* A climb has stopped without 1/128 of its gain. Hiding an eighth of that seldom changes it. */
#define NEGLIGIBLE_PARTS 1024

const struct group *hidden_rival(const struct gauge_verdict *verdict, const struct group *cause)
{
	uint64_t to_beat = cause ? cause->blame.gain : verdict->need, best = 0;
	const struct group *rival = NULL;

	FOR_EACH_GROUP(group, verdict) {
		uint64_t workload = group->members->track->workload, hidden = 0, gain;

		/* The other part of the same pod or workload is no rival. */
		if (cause && (group->members->row == cause->members->row ||
			      (workload && workload == cause->members->track->workload)))
			continue;
		FOR_EACH_MEMBER(member, group)
			hidden += member->row ? member->row->holding->hidden[member->part] : 0;
		if (!hidden)
			continue;
		gain = (uint64_t)fmax(group_gain(group, verdict->now_ms, SERIES_REACH_MS), 0);
		/* Its climb may only seem to have stopped, and then all that it gained counts. */
		if (hidden + (hidden > gain / NEGLIGIBLE_PARTS ? gain : group->blame.gain) >
			    to_beat &&
		    (!rival || gain > best)) {
			rival = group;
			best = gain;
		}
	}
	return rival;
}
