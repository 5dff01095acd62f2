/*
 * This node's slot under the fleet's cap. A node gains a load taint only while it holds a Lease,
 * and gives the Lease up only when the taint is certainly gone. So tainted nodes never outnumber
 * Leases, at whatever point an agent dies.
 */
#pragma once

#include "kube/client.h"
#include "policy/taint.h"

enum lease_state {
	LEASE_UNKNOWN, /* gain no load taint, and lose none on this account */
	LEASE_HELD,
	LEASE_DENIED, /* the cap is reached without us */
};

struct lease_need {
	const char *node_uid; /* NULL while there is no Node */
	bool wanted;	      /* the signals call for a load taint */
	bool clear;	      /* the Node certainly has none */
};

struct taint_lease;

/* The strings must outlive it. */
struct taint_lease *taint_lease_create(struct kube_client *client, const char *namespace,
				       const char *node_name, struct taint_cap cap);

/* Leaves the Lease in place. Takes NULL. */
void taint_lease_free(struct taint_lease *lease);

/* Returns the milliseconds until it has something to do. */
unsigned taint_lease_tick(struct taint_lease *lease, const struct lease_need *need,
			  uint64_t now_ms);

enum lease_state taint_lease_state(const struct taint_lease *lease);

/* In nodes, as last worked out. */
uint64_t taint_lease_cap(const struct taint_lease *lease);
