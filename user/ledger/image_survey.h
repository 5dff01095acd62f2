/* One look at the runtime's folder of layers. It claims those of images, and says which are used.
 */
#pragma once

#include <dirent.h>

#include "host/image_store.h"
#include "ledger/claims.h"
#include "ledger/map_room.h"

struct surveyed_layer {
	uint32_t slot;
	bool in_use;
};

/* A directory whose change calls for another survey. */
struct survey_watch {
	char *path;
	uint64_t ctime_ns;
};

/* The submitter fills in the first part. It reads the second once the job is done. */
struct image_survey {
	struct worker_job job;
	struct claims *claims;
	char *store;
	bool recent; /* the last survey missed nothing, so what is found has just appeared */
	struct map_room room; /* nothing is claimed once that is used up */
	size_t spare_slots;

	bool failed;		   /* the store could not be listed, and the rest says nothing */
	bool starved;		   /* a layer was left out for want of room */
	bool partial;		   /* one could not be read or claimed */
	enum fs_role fs, blobs_fs; /* FS_ROLES for none that is counted */
	struct store_use use;
	struct surveyed_layer *layers;
	size_t layer_count;
	struct survey_watch *watches;
	size_t watch_count;

	/* Containers' folders, as sorted hashes: those of the last survey, and of this one. */
	uint64_t *known, *containers;
	size_t known_count, container_count;
	DIR *dir;
};

/* `last` is the survey of that store before it, or NULL. */
struct image_survey *image_survey_new(const char *store, const struct image_survey *last);

/* Whether the store, or a folder that was empty, has changed since. It waits for no disk. */
bool image_survey_is_stale(const struct image_survey *survey);
