/* The simulated kernel's caps, and the services that exit when it refuses them. */
#pragma once

#include "timeline/sim.h"

/* Installs the verdict's caps, and notes who it shows as contained. */
void sim_caps_set(struct sim *sim, const struct verdict *verdict);

/* How much of a change the actor's cap lets it make. */
int64_t sim_caps_allow(const struct sim *sim, struct actor *actor, int64_t change);

/* Gives the snapshot the parent cgroup that has the files of services that exited. */
void sim_exits_measure(struct sim *sim);
