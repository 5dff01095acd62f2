/* A fixture: the node of a million inodes, with a kernel that can contain. */
#pragma once

#include "million_node.h"

#define ON_CONTAINING_NODE(name)                                                                   \
	cmocka_unit_test_setup_teardown(name, containing_node_up, node_down)

int containing_node_up(void **state);

/* Of the verdict right now; all zero if the actor has none. */
struct cap cap_of(struct sim *sim, const struct actor *actor);
