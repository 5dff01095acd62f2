#include "fleet_sim.h"

#include <stdio.h>

#include "base/alloc.h"
#include "check.h"

/* Agents take turns to send and to be answered, so that what they have seen goes out of date. */
#define TURNS_PER_STEP 8

struct sim_agent {
	struct taint_state rules;
	struct slot_keeper keeper;
	struct slot_request sent;
	uint64_t writes;
	bool patching; /* it takes effect in the next turn */
};

struct stored_lease {
	struct slot_lease lease;
	const struct sim_node *node; /* NULL: there is none */
};

struct sim_server {
	struct stored_lease (
		*slots)[2]; /* holder and claim: the fleet's row, and then the pool's */
	size_t cap;
	size_t size; /* of the two rows */
	unsigned uids;
};

unsigned fleet_random(struct fleet *fleet, unsigned limit)
{
	return (unsigned)rand_r(&fleet->seed) % limit;
}

struct fleet *fleet_new(size_t count, uint64_t step_ms)
{
	struct fleet *fleet = xcalloc(1, sizeof(*fleet));

	*fleet = (struct fleet){
		.config = { .high = { { { "requests.cpu", 50 } }, 1 },
			    .after_ms = 120000,
			    .clear_after_ms = 120000,
			    .margin = 10,
			    .cap = { true, 2500 } },
		.nodes = xcalloc(count, sizeof(*fleet->nodes)),
		.count = count,
		.now_ms = 1000,
		.step_ms = step_ms,
		.server = xcalloc(1, sizeof(*fleet->server)),
		.seed = 17,
	};
	fleet->server->cap = taint_cap_nodes(&fleet->config.cap, count);
	fleet->server->size = fleet->server->cap + SLOT_WINDOW;
	fleet->server->slots = xcalloc(fleet->server->size, sizeof(*fleet->server->slots));
	for (size_t i = 0; i < count; i++)
		fleet->nodes[i].shortest_ms = UINT64_MAX;
	return fleet;
}

static void agent_free(struct sim_node *node)
{
	if (node->agent)
		slot_keeper_free(&node->agent->keeper);
	free(node->agent);
	node->agent = NULL;
}

void fleet_free(struct fleet **fleet)
{
	for (size_t i = 0; i < (*fleet)->count; i++)
		agent_free(&(*fleet)->nodes[i]);
	free((*fleet)->server->slots);
	free((*fleet)->server);
	free((*fleet)->nodes);
	free(*fleet);
}

size_t fleet_leases(const struct fleet *fleet, bool claims)
{
	size_t count = 0;

	for (size_t slot = 0; slot < fleet->server->size; slot++)
		count += fleet->server->slots[slot][claims].node != NULL;
	return count;
}

size_t fleet_tainted_in_pool(const struct fleet *fleet)
{
	size_t count = 0;

	for (size_t i = 0; i < fleet->pool_nodes; i++)
		count += fleet->nodes[i].tainted;
	return count;
}

static bool is_in_pool(const struct fleet *fleet, const struct sim_node *node)
{
	return node < fleet->nodes + fleet->pool_nodes;
}

static size_t row_of(const struct fleet *fleet, const struct slot_request *request)
{
	return *request->lease.pool.text ? fleet->server->cap : 0;
}

static size_t row_length(const struct fleet *fleet, const struct slot_request *request)
{
	return *request->lease.pool.text ? SLOT_WINDOW : fleet->server->cap;
}

static void add_to_reply(struct slot_reply *reply, const struct stored_lease *stored,
			 const struct sim_node *asker)
{
	struct slot_lease *lease = APPEND(reply->leases.items, reply->leases.count);

	*lease = stored->lease;
	lease->ours = stored->node == asker;
}

static void list(struct fleet *fleet, const struct sim_node *node, struct slot_reply *reply)
{
	const struct slot_request *request = &node->agent->sent;
	bool own = request->verb == SLOT_LIST_OURS;
	uint64_t end = request->and_beyond ? row_length(fleet, request) : request->window.end;
	size_t row = row_of(fleet, request);

	for (uint64_t slot = row + request->window.first;
	     slot < (own ? fleet->server->size : row + end); slot++) {
		for (int claim = 0; claim < 2; claim++) {
			const struct stored_lease *stored = &fleet->server->slots[slot][claim];

			if (own ? stored->node == node : stored->node != NULL)
				add_to_reply(reply, stored, node);
		}
	}
}

static void write_lease(struct fleet *fleet, const struct sim_node *node, struct slot_reply *reply)
{
	const struct slot_request *request = &node->agent->sent;
	struct stored_lease *stored;

	assert_true(request->lease.slot < row_length(fleet, request));
	stored = &fleet->server->slots[row_of(fleet, request) + request->lease.slot]
				      [request->lease.claim];
	if (request->verb == SLOT_CREATE
		    ? stored->node != NULL
		    : !stored->node || !streq(stored->lease.uid, request->lease.uid)) {
		reply->result = SLOT_OVERTAKEN;
		return;
	}
	if (request->verb == SLOT_CREATE) {
		*stored = (struct stored_lease){ request->lease, node };
		stored->lease.made_ms = (int64_t)fleet->now_ms;
		snprintf(stored->lease.uid, sizeof(stored->lease.uid), "%u", ++fleet->server->uids);
		add_to_reply(reply, stored, node);
		return;
	}
	/* As the chart's admission policy has it. */
	assert_true(stored->node == node || (request->verb == SLOT_DELETE && stored->lease.claim));
	if (request->verb == SLOT_SAY_HEAT) {
		stored->lease.heat = request->lease.heat;
	} else {
		assert_true(stored->lease.claim || !node->tainted);
		stored->node = NULL;
	}
}

static void set_taint(struct fleet *fleet, struct sim_node *node)
{
	if (node->tainted)
		node->shortest_ms = MIN(node->shortest_ms, fleet->now_ms - node->changed_ms);
	node->tainted = !node->tainted;
	node->changed_ms = fleet->now_ms;
	node->changes++;
	node->writes += 2; /* the patch, and its Event */
	node->agent->writes += 2;
	node->agent->patching = false;
	fleet->tainted = node->tainted ? fleet->tainted + 1 : fleet->tainted - 1;
	if (fleet->pool_nodes && node->tainted)
		assert_in_range(fleet_tainted_in_pool(fleet), 0, MAX(fleet->pool_nodes / 3, 1));
	assert_in_range(fleet->tainted, 0, fleet->server->cap);
}

static void serve(struct fleet *fleet, struct sim_node *node)
{
	struct sim_agent *agent = node->agent;
	struct slot_reply reply = { .nodes = fleet->count };
	bool fails;

	if (agent->patching)
		set_taint(fleet, node);
	if (agent->sent.verb == SLOT_WAIT)
		return;
	if (agent->sent.verb == SLOT_COUNT_POOL && is_in_pool(fleet, node))
		reply.nodes = fleet->pool_nodes;
	fails = fleet_random(fleet, 100) < fleet->fault_percent;
	node->writes += agent->sent.verb >= SLOT_CREATE;
	node->lists += agent->sent.verb < SLOT_CREATE;
	if (agent->sent.verb >= SLOT_CREATE && (!fails || fleet_random(fleet, 2)))
		write_lease(fleet, node, &reply);
	else if (agent->sent.verb == SLOT_LIST || agent->sent.verb == SLOT_LIST_OURS)
		list(fleet, node, &reply);
	slot_keeper_answer(&agent->keeper,
			   fails ? &(struct slot_reply){ .result = SLOT_FAILED } : &reply,
			   fleet_random(fleet, UINT32_MAX), fleet->now_ms);
	free(reply.leases.items);
	agent->sent.verb = SLOT_WAIT;
}

void fleet_kill(struct fleet *fleet, size_t node)
{
	if (fleet->nodes[node].agent)
		serve(fleet, &fleet->nodes[node]);
	agent_free(&fleet->nodes[node]);
	fleet->nodes[node].dead = true;
}

static unsigned carried_by(const struct sim_node *node)
{
	return node->tainted ? TAINT_BIT(TAINT_HIGH) : 0;
}

static void sample(struct fleet *fleet, struct sim_node *node)
{
	const struct taint_reading reading = { "requests.cpu", true, node->load };

	if (!node->agent) {
		node->agent = xcalloc(1, sizeof(*node->agent));
		node->agent->keeper.config = &fleet->config;
		slot_keeper_set_node(&node->agent->keeper, &(struct pool_id){ "a" });
		taint_adopt(&node->agent->rules, &fleet->config, carried_by(node));
	}
	taint_step(&node->agent->rules, &fleet->config, &reading, 1, fleet->now_ms);
}

/* Returns whether it has sent something. */
static bool take_turn(struct fleet *fleet, struct sim_node *node)
{
	struct sim_agent *agent = node->agent;
	unsigned wanted;

	serve(fleet, node);
	wanted = taint_wanted(&agent->rules, &fleet->config, carried_by(node));
	agent->sent = slot_keeper_next(
		&agent->keeper,
		&(struct slot_need){ taint_needs_slot(&agent->rules, &fleet->config,
						      carried_by(node), fleet->now_ms),
				     !node->tainted, taint_heat(&agent->rules, &fleet->config),
				     agent->writes },
		fleet_random(fleet, UINT32_MAX), fleet->now_ms);
	agent->patching = slot_permits(slot_keeper_state(&agent->keeper), wanted,
				       carried_by(node)) != carried_by(node);
	return agent->patching || agent->sent.verb != SLOT_WAIT;
}

void fleet_run(struct fleet *fleet, uint64_t seconds)
{
	struct sim_node **busy = xcalloc(fleet->count, sizeof(struct sim_node *));

	for (uint64_t end_ms = fleet->now_ms + seconds * 1000; fleet->now_ms < end_ms;
	     fleet->now_ms += fleet->step_ms) {
		/* With faults, a step can end in the middle of anything, for a kill to come then.
		 */
		unsigned turns = fleet->fault_percent ? 1 + fleet_random(fleet, 3) : TURNS_PER_STEP;
		size_t count = 0;

		for (size_t i = 0; i < fleet->count; i++) {
			if (fleet->nodes[i].dead)
				continue;
			sample(fleet, &fleet->nodes[i]);
			busy[count++] = &fleet->nodes[i];
		}
		while (turns--) {
			size_t still = 0;

			for (size_t i = 0; i < count; i++)
				if (take_turn(fleet, busy[i]))
					busy[still++] = busy[i];
			count = still;
		}
	}
	free(busy);
}
