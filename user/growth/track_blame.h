/* The part of a climb that still counts against a holder. */
#pragma once

#include <stdint.h>

#include "abi/record_rows.h"

/* What is left of the blame that a track keeps: what it has freed since is forgiven. */
uint64_t track_blame(const struct nt_track *track);

/* Sets what `to` keeps, once it has taken over some of the blame of `from`. */
void track_inherit_blame(struct nt_track *to, uint64_t blame, const struct nt_track *from);
