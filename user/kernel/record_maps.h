/* Keeps the record in its maps. Each row is one system call, which kill -9 cannot cut in half. */
#pragma once

#include "growth/record.h"
#include "kernel/map_set.h"

/* One table and the map that keeps it. Both return the first -errno. */
int map_load_table(int fd, struct table *table);
int map_save_table(int fd, struct table *table);

/* Fills an empty record with what an earlier agent left. */
void record_load(struct record *record, const struct maps *maps);

/* Writes what has changed. Returns the first -errno; the other rows are written all the same. */
int record_save(struct record *record, const struct maps *maps);

uint64_t record_kernel_bytes(const struct record *record, const struct maps *maps);
