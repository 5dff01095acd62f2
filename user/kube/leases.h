/*
 * The Leases behind the fleet's cap. Slot N is the Lease nodetally-taint-N: creating it takes the
 * slot, since the API server lets only one create succeed. None is ever updated or renewed.
 * The caller frees what these return. A NULL `namespace` lists all namespaces.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "policy/slots.h"

/* Where to create one. */
char *leases_path(const char *namespace);

char *leases_path_of_node(const char *namespace, const char *node_uid); /* NULL: of all nodes */

/* With `and_beyond`, also every slot after the window. */
char *leases_path_in_window(const char *namespace, struct slot_window window, bool and_beyond);

json_t *lease_new(uint64_t slot, const char *node_name, const char *node_uid);

/* These read a Lease as the server sent it. */
char *lease_path(const json_t *lease);
const char *lease_holder(const json_t *lease);
const char *lease_node_uid(const json_t *lease);
int64_t lease_slot(const json_t *lease); /* -1 if it is not one of ours */

/* DeleteOptions that spare a later Lease of the same name, which another node would hold. */
json_t *lease_delete_options(const json_t *lease);
