/* Inodes for which nt_inodes had no room still count for their makers, as far as that is certain.
 */
#pragma once

#include "ledger/state.h"

/* Reads nt_overflow into the stakes, and adds what has changed to the accounts' gains. */
void overflow_sample(struct ledger *ledger);
