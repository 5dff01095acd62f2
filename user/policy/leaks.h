/* What makes a group a leak, and what casts doubt on that. Eviction and containment both ask. */
#pragma once

#include "policy/ranking.h"

/* How long it takes for an evicted pod's room to come back: 1.2 to 4.4 s were measured. */
#define RETURN_MS 5000

/* Whether a gain is as much as a cause needs. */
bool leak_is_enough(const struct gauge_verdict *verdict, uint64_t gain);

/*
 * The blame that a replica needs beside this member, to have a part in their climb. Beside one that
 * was `stopped`, a climb of its own will do; and at the last moment a small one, such as a burst at
 * its start.
 */
uint64_t leak_least_part(const struct gauge_verdict *verdict, const struct member *member,
			 bool stopped);

/*
 * Sets `rushes`. Many replacements, or several generations of them, would take all of the room
 * before any one had the small climb that will do at the last moment, so then their sudden climbs
 * are summed.
 */
void leak_mark_rush(const struct gauge_verdict *verdict, const struct group *group);

/* It has the climb of a cause, and during it gained more than each group with greater blame. */
bool leak_is_second(const struct gauge_verdict *verdict, const struct group *group,
		    bool volumes_too);

/*
 * The climb that one needs to be contained for taking the last of the room. A contained leak keeps
 * what it has, so less than the climb of a cause may be left for good. Then as much as is left will
 * do. An eviction cannot be undone, so that always needs the climb of a cause.
 */
uint64_t leak_last_need(const struct gauge_verdict *verdict);

/*
 * Waiting, or naming a cause that has stopped, must not hand the node to the kubelet. This says
 * whether the room above the kubelet's threshold is nearly gone, and a group with a climb of `need`
 * is taking it: it still gains, and no other such group twice as much.
 */
bool leak_takes_last_room(const struct gauge_verdict *verdict, const struct group *group,
			  uint64_t need, bool volumes_too);

/* Whether leaving pods, or deletions, are about to end the shortfall. */
bool leak_room_is_returning(const struct gauge_verdict *verdict);

/* Whether counts or birth times have yet to be read. */
bool leak_past_is_unread(const struct policy_context *context, const struct gauge_verdict *verdict);

/* Whether a guess or a walk may yet show that another holder is the cause. `cause` may be NULL. */
bool leak_may_be_another(const struct policy_context *context, const struct gauge_verdict *verdict,
			 const struct group *cause, const struct holder_row *chosen);

/*
 * Whether unused images go before this cause, or for NULL before a pod that has no climb. The
 * runtime is waited for while there is time to stop a cause that is `stoppable`. The kubelet is
 * waited for to the end, unless it is known to leave them.
 */
bool leak_waits_for_images(const struct policy_context *context,
			   const struct gauge_verdict *verdict, const struct group *cause,
			   bool stoppable);
