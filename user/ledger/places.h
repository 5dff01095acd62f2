/* Where one holder's files are, as far as that is known with no walk. */
#pragma once

#include "host/container_paths.h"
#include "model/snapshot.h"

/* A file that the kernel picked as it was made or grew, and that has not been freed. */
struct place_sample {
	enum gauge_id gauge;
	enum part part;
	const char *host_path;	 /* inodes: the file's directory; bytes: the file */
	const char *command;	 /* NULL if only the kernel's writeback was seen */
	uint64_t cgroup_id;	 /* of that command, for container_paths_find() */
	uint64_t amount;	 /* about how many inodes or bytes of growth it stands for */
	uint64_t from_ms, to_ms; /* when those came, by the snapshot's clock */
};

/* A copy, which any thread may use. All is empty for a holder that is not known. */
struct places {
	struct arena arena;
	struct container_paths containers;
	struct place_sample *samples;
	size_t sample_count;
};

static inline void places_free(struct places *places)
{
	container_paths_free(&places->containers);
	arena_free(&places->arena);
}
