/*
 * Volumes beside the holders that write to them. A volume is measured like any holder, but is not
 * among the verdict's `groups`, since its gains are theirs too. Nothing here chooses a victim.
 */
#pragma once

#include "model/verdict.h"

bool group_is_volume(const struct group *group);

/* Whether it stands for all that ended writers have left in volumes. It is never named itself. */
bool group_is_left_behind(const struct group *group);

/* Only a pod's own directories have volumes for rivals. A writer is judged without them. */
bool group_has_volumes_for_rivals(const struct group *group);

/* How much of the volume the group's members made. */
uint64_t volume_held_by(const struct gauge_verdict *verdict, const struct group *volume,
			const struct group *group);

/*
 * The volume to name in place of a group: the one that has most of its climb, or of what it holds
 * if it has no climb. Else the group itself.
 */
const struct group *volume_standing_for(const struct gauge_verdict *verdict,
					const struct group *group);

/* Whether a group has a real part in a volume's climb. One that only mounts it has none. */
bool volume_is_filled_by(const struct gauge_verdict *verdict, const struct group *volume,
			 const struct group *group);

/* Of a volume, the living pod that fills it most; of a writer, the volume where it has most. */
void cause_link_volume(const struct gauge_verdict *verdict, struct cause *cause);
