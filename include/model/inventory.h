/* What the container runtime has, at one moment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

struct runtime_image {
	const char *id;
	struct strings names; /* its tags, then its digests */
	uint64_t size;	      /* as the runtime reports it: often compressed, with shared layers */
	bool pinned;

	/* The runtime tells none of these; see policy/image_choice.h. */
	bool needed;
	uint64_t listed_ms; /* when we first saw it */
	uint64_t needed_ms; /* when we last saw it needed; or 0 */
	uint64_t tried_ms;  /* when we last asked for its removal; or 0 */
};

struct inventory {
	struct arena arena; /* owns all that the rest points to */
	struct runtime_image *images;
	size_t image_count;
	struct strings in_use; /* references to the sandbox image, and to every container's */
};

static inline void inventory_free(struct inventory *inventory)
{
	arena_free(&inventory->arena);
	*inventory = (struct inventory){ 0 };
}
