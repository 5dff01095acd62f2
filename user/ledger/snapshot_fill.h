/* From the ledger's state to a snapshot. */
#pragma once

#include "ledger/state.h"

/* Fills in ledger->snapshot. */
void report_build(struct ledger *ledger, uint64_t now_ms);
