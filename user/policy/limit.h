/* The limit trigger: a pod that holds more than it may goes, whatever the node has free. */
#pragma once

#include "policy/ranking.h"

/* Whether the trigger can fire. It needs no ranking. */
bool limit_is_exceeded(const struct inquiry *inquiry);

/* Puts a pod that is over its limit in the place of the verdict's victim, if there is one. */
void limit_judge(struct fs_verdict *verdict);
