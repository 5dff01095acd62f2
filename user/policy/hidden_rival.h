/* The doubt that a full map casts on a verdict. */
#pragma once

#include "model/verdict.h"

/*
 * A full map hides some of what holders create, which must never leave another with the blame. This
 * finds a group whose climb, if all were seen, may be greater than that of `cause`, or for NULL
 * enough for a cause. Of several it takes the one that is known to have gained most.
 */
const struct group *hidden_rival(const struct gauge_verdict *verdict, const struct group *cause);
