/* A fixture: a simulated node of a million inodes, with the default thresholds. */
#pragma once

#include "inode_sim.h"

#define ON_NODE(name) cmocka_unit_test_setup_teardown(name, node_up, node_down)

int node_up(void **state);
int node_down(void **state);

/* Images take up whatever makes it so. */
void set_free(struct sim *sim, uint64_t free);

struct actor *add_suspect(struct sim *sim, const char *name, uint64_t inodes);
