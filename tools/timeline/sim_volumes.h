/* The simulated ledger's volumes: what actors write to one outlasts them. */
#pragma once

#include "timeline/sim.h"

/* Call it before the actors' gains are cleared, and after the living ones have their holders. */
void sim_volumes_measure(struct sim *sim);

/* Adds the birth times of a volume that has waited long enough for them. */
void sim_volume_date(struct sim *sim, const struct holder *volume);

/* Adds to `series` when the files came that the actor had by `series->at_ms`. */
void actor_births(const struct sim *sim, const struct actor *actor, struct nt_series *series);
