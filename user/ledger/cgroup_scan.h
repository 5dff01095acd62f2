/* Which cgroups there are, whose they are, and what becomes of the removed ones. */
#pragma once

#include "ledger/state.h"

/*
 * Whether cgroups have come, gone or taken a slot since the last census, or one is ready to fold.
 */
bool census_is_due(const struct ledger *ledger, uint64_t now_ms);

/* Brings the members up to date with the tree and with nt_cgroups. */
int census_take(struct ledger *ledger, uint64_t now_ms);

/* Reads CPU time and inodes created into the accounts. */
void census_read_counters(struct ledger *ledger, uint64_t now_ms);

struct member *census_find(const struct ledger *ledger, uint64_t id);

/* The slot that a removed member's inodes go to, or 0 if none can be had. */
uint32_t census_heir_slot(struct ledger *ledger, const struct member *member);

void census_close(struct ledger *ledger);
