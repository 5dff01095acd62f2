/* Pod directories as owners: their slots, their first walks, and their end. */
#pragma once

#include "ledger/state.h"

/* Reads nt_dirs, as an earlier agent left it. */
int dirs_load(struct ledger *ledger);

struct owned_dir *dirs_find(const struct ledger *ledger, uint32_t slot);

/* Takes in the claims that the workers have made. */
void dirs_collect(struct ledger *ledger);

/* Starts and collects walks, and frees the slots of directories that are gone. */
void dirs_tick(struct ledger *ledger, uint64_t now_ms);

/*
 * Has every directory walked again. With `from_nothing` each gets a new slot, and what the walk
 * leaves in the old one does not exist: a sweep drops it.
 */
void dirs_walk_again(struct ledger *ledger, bool from_nothing);

/*
 * A volume's directory can outlast its pod, or be another's too. It stops being an owner once
 * others may write there, and what is made in it counts for its maker again.
 */
void dirs_review_volumes(struct ledger *ledger);

/* Has the birth times read for the holders of the last snapshot that are undated. */
void dirs_date(struct ledger *ledger);

bool dir_is_walking(const struct owned_dir *dir);

void dirs_forget_filesystem(struct ledger *ledger, enum fs_role fs);

/* Once the workers have been stopped. */
void dirs_close(struct ledger *ledger);

/* Whether it is a generic ephemeral volume. */
bool dir_is_volume(const struct owned_dir *dir);
