/* The maps of the caps: taken over from the pin directory if they fit, else made anew. */
#pragma once

#include "abi/cap_rows.h"
#include "kernel/objects.h"
#include "kernel/pins.h"

/* In the order of pinning. The last has the version, so it marks a complete set. */
enum cap_map_id {
	CAP_MAP_CAPS,
	CAP_MAP_REFUSALS,
	CAP_MAP_CONTROL,
	CAP_MAPS,
};

/* Starts zeroed. */
struct cap_maps {
	int fd[CAP_MAPS];
	volatile struct nt_cap_control *control; /* NULL while there are no maps */
};

/* Takes over the pinned maps, if there are any that an object like this one can use. */
void cap_maps_resume(struct cap_maps *maps, const struct pins *pins,
		     const struct bpf_object *object);

/* Has an object that is not loaded yet use these maps, if there are any. */
int cap_maps_lend(const struct cap_maps *maps, struct bpf_object *object);

/* If there are none yet, takes and pins those of a loaded object. */
int cap_maps_adopt(struct cap_maps *maps, const struct pins *pins, const struct bpf_object *object);

void cap_maps_close(struct cap_maps *maps);

/* Whether the pinned maps have any cap that has not lapsed. It needs no lock. */
bool cap_maps_in_force(const struct pins *pins);

/* Ends the pinned caps at once, whoever has the programs attached. It needs no lock. */
void cap_maps_lapse(const struct pins *pins);

void cap_maps_unpin(const struct pins *pins);
