/*
 * A fleet of slot keepers and taint rules around a model of the API server, for sizes and spans
 * that the real one cannot be run at. It fails the test whenever the tainted nodes exceed a cap.
 */
#pragma once

#include "policy/slot_keeper.h"

struct sim_node {
	double load; /* the test sets it */
	bool dead;   /* its agent; see fleet_kill */

	bool tainted;
	unsigned changes, writes, lists;
	uint64_t changed_ms, shortest_ms; /* that it kept a taint */
	struct sim_agent *agent;
};

struct fleet {
	struct taint_config config;
	struct sim_node *nodes;
	size_t count, tainted;
	size_t pool_nodes; /* the first so many are a pool, and the others are in none */
	uint64_t now_ms, step_ms;
	unsigned fault_percent; /* of the requests fail, before or after they take effect */
	struct sim_server *server;
	unsigned seed;
};

/* With a threshold of 50%, a cap of 25%, a margin of 10 and waits of two minutes. */
struct fleet *fleet_new(size_t count, uint64_t step_ms);
void fleet_free(struct fleet **fleet);

void fleet_run(struct fleet *fleet, uint64_t seconds);

/* The request that it has sent still takes effect. Clear `dead` for a new agent. */
void fleet_kill(struct fleet *fleet, size_t node);

size_t fleet_leases(const struct fleet *fleet, bool claims);
size_t fleet_tainted_in_pool(const struct fleet *fleet);
unsigned fleet_random(struct fleet *fleet, unsigned limit);
