/* A fixture: a simulated disk of which a gibibyte is a percent, with the default thresholds. */
#pragma once

#include "million_node.h"

#define GIB(n) ((uint64_t)((n) * (double)(1 << 30)))

#define ON_DISK(name) cmocka_unit_test_setup_teardown(name, disk_up, node_down)

int disk_up(void **state);
struct gauge *disk(struct sim *sim);

/* What no holder owns takes up whatever makes it so. */
void leave_free(struct sim *sim, double percent);

/* It has gained so much in a day, and goes on. */
struct actor *add_leaker(struct sim *sim, const char *name, double percent);
