/* Stakes, through which the counts in the kernel's owner slots reach accounts. */
#pragma once

#include "ledger/state.h"

/* What the slot has gained so far counts as growth only if it is `fresh`. Slot 0 unbinds. */
void stake_bind(struct ledger *ledger, struct stake *stake, uint32_t slot, bool fresh);

uint64_t stake_live(const struct ledger *ledger, const struct stake *stake, enum fs_role fs);
bool stake_is_empty(const struct ledger *ledger, const struct stake *stake);

/* The inodes of all stakes, on both filesystems. */
uint64_t stakes_total(const struct ledger *ledger);

/* Adds what has changed since the last sample to the accounts' gains. */
void stakes_sample(struct ledger *ledger, uint64_t now_ms);

/* After the counts of a filesystem were dropped. */
void stakes_forget_filesystem(struct ledger *ledger, enum fs_role fs);
