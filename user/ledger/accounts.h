/* Accounts: the pods, and the cgroups outside pods. */
#pragma once

#include "ledger/state.h"

struct account *account_find(struct ledger *ledger, const char *id);

/* Finds or makes one. It lasts until accounts_prune() finds nothing pointing at it. */
struct account *account_get(struct ledger *ledger, enum holder_kind kind, const char *id);

/* Points `*holder` at `account`, either of which may be NULL, and keeps the reference counts. */
void account_assign(struct account **holder, struct account *account);

/* What `from` has gained elsewhere passes to `to`, or for NULL to nobody. */
void account_bequeath(struct ledger *ledger, struct account *from, struct account *to);

void accounts_prune(struct ledger *ledger);

/* After the counts of a filesystem were dropped. */
void accounts_forget_filesystem(struct ledger *ledger, enum fs_role fs);
