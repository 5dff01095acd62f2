/* Amounts of either resource, in the words that `rank`, `top` and `doctor` share. */
#pragma once

#include "base/figure.h"
#include "model/room.h"
#include "model/snapshot.h"

static inline struct figure amount_figure(enum fs_resource resource, int64_t amount)
{
	return resource == FS_BYTES ? figure_bytes(amount) : figure_count(amount);
}

static inline struct figure amount_change(enum fs_resource resource, int64_t amount)
{
	return resource == FS_BYTES ? figure_bytes_change(amount) : figure_change(amount);
}

/* As for the alert NodetallyRunFull: under a tenth of either resource is free. */
bool run_is_short(const struct room run[FS_RESOURCES]);

/* "810k of 819k inodes free, 1.5GiB of 1.6GiB free", or "" if it has no limit. The caller frees it.
 */
char *run_describe(const struct room run[FS_RESOURCES]);
