/* Carries out the slot keeper's requests for this node's Leases. */
#pragma once

#include "kube/client.h"
#include "policy/slot_keeper.h"

struct taint_lease;

/* What the arguments point at must outlive it. */
struct taint_lease *taint_lease_create(struct kube_client *client, const char *namespace,
				       const char *node_name, const struct taint_config *config);

/* Leaves the Leases in place. Takes NULL. */
void taint_lease_free(struct taint_lease *lease);

/* `node_uid` is NULL while there is no Node, and `pool` selects its pool. Returns the milliseconds
 * until it has more to do. */
unsigned taint_lease_tick(struct taint_lease *lease, const char *node_uid, const char *pool,
			  const struct slot_need *need, uint64_t now_ms);

const struct slot_keeper *taint_lease_keeper(const struct taint_lease *lease);
