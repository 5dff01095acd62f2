/* The simulated node in even ticks, with a kubelet that takes its time. */
#pragma once

#include "timeline/sim.h"

#define SIM_TICK_MS 50

/* Its pods stop a second after SIGTERM, and 20,000 of their files are deleted a second. */
struct sim *sim_node(uint64_t inodes, uint64_t images);

/* The policy looks as often as it asks to, and its victims are put to the API server. */
void sim_run(struct sim *sim, uint64_t ms);

/* The verdict on nodefs right now, with no action taken. */
const struct gauge_verdict *sim_verdict(struct sim *sim);
const struct holder_row *sim_row(struct sim *sim, const char *name);
