/*
 * The Leases behind the caps. Slot N is nodetally-taint-N, or nodetally-taint-pool-ID-N in a pool,
 * and a claim on it ends in -claim. Creating one takes it, since the API server lets only one
 * create succeed. None is ever renewed. The caller frees what these return. A NULL `namespace`
 * lists all namespaces.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "policy/slots.h"

/* Where to create one. */
char *leases_path(const char *namespace);

char *leases_path_of_node(const char *namespace, const char *node_uid); /* NULL: of all nodes */

struct pool_id lease_pool_id(const char *selector);

/* With `and_beyond`, also every slot after the window. */
char *leases_path_in_window(const char *namespace, const struct pool_id *pool,
			    struct slot_window window, bool and_beyond);

char *lease_path(const char *namespace, const struct slot_lease *lease);

json_t *lease_new(const struct slot_lease *lease, const char *node_name, const char *node_uid);

/* These two spare a later Lease of the same name, which another node would hold. */
json_t *lease_heat_patch(const struct slot_lease *lease);
json_t *lease_delete_options(const struct slot_lease *lease);

/* Whose Leases are `ours`, and the two clocks at the time of the reply. */
struct lease_reader {
	const char *node_uid;
	time_t server_time;
	uint64_t now_ms;
};

/* Needs only the object's metadata. False if it is not one of nodetally's Leases. */
bool lease_from_json(const json_t *object, const struct lease_reader *reader,
		     struct slot_lease *out);

const char *lease_holder(const json_t *object);
