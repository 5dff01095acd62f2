#include "cli/fleet.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "kube/backoff.h"
#include "kube/port_forward.h"

#define THROTTLE_TRIES 5
#define RESET_TRIES    2

#define FORWARD_REMEDY "you need get and create on pods/portforward in the namespace %s"

/* One node's turn. */
struct fleet_slot {
	const struct agent_pod *pod;  /* NULL if the slot is free */
	struct port_forward *forward; /* NULL while it waits to try again */
	unsigned tries;
	struct backoff backoff;
};

struct fleet_round {
	struct fleet *fleet;
	const struct agent_query *query;
	agent_reply_handler *on_reply;
	void *context;
	const struct agent_pod *next;
	struct fleet_slot slots[FLEET_CONNECTIONS];
	uint64_t paused_until_ms; /* after a 429, no new node is begun */
	bool admitted;		  /* some agent has answered */
};

int fleet_open(struct fleet *fleet, const struct options *options, struct error *error)
{
	return kube_open_for_cli(options->kubeconfig, options->context, &fleet->client, error);
}

void fleet_close(struct fleet *fleet)
{
	agent_pods_free(&fleet->pods);
	kube_close(TAKE(fleet->client));
}

/* Those that are not ready may take the whole timeout, so they start first. */
static int compare_pods(const struct agent_pod *a, const struct agent_pod *b)
{
	return ORDER(a->ready, b->ready);
}

int fleet_find(struct fleet *fleet, const struct options *options, const char *node,
	       struct error *error)
{
	const struct agent_search search = { options->agent_namespace, node, fleet->idler };
	int r;

	fleet->total = fleet->done = 0;
	r = agent_pods_find(fleet->client, &search, &fleet->pods, error);
	if (r < 0)
		agent_pods_free(&fleet->pods);
	HASH_SORT(fleet->pods.by_node, compare_pods);
	return r;
}

static void deliver(struct fleet_round *round, const struct agent_reply *reply)
{
	round->fleet->done++;
	round->on_reply(reply, round->context);
}

static void deliver_problem(struct fleet_round *round, const struct agent_pod *pod,
			    const char *problem)
{
	static const struct buffer empty;

	deliver(round, &(struct agent_reply){ pod->node, .body = &empty, .problem = problem });
}

static void deliver_result(struct fleet_round *round, const struct agent_pod *pod,
			   const struct port_forward_result *result)
{
	const char *page = round->query->page;
	AUTO(free_memory) char *problem = NULL;

	round->admitted |= !result->error;
	if (result->error == -EACCES)
		problem = xasprintf("it is refused; " FORWARD_REMEDY, pod->namespace);
	else if (result->error)
		problem = xstrdup(result->why.text);
	else if (agent_lacks_page(result->status, result->body))
		problem = xasprintf("its agent is too old to have %.*s", (int)strcspn(page, "?"),
				    page);
	if (problem)
		deliver_problem(round, pod, problem);
	else
		deliver(round,
			&(struct agent_reply){ pod->node, result->status, result->body, NULL });
}

static bool plan_retry(struct fleet_round *round, struct fleet_slot *slot,
		       const struct port_forward_result *result)
{
	bool throttled = result->error == -EAGAIN;

	if (slot->tries >= (throttled			   ? THROTTLE_TRIES
			    : result->error == -ECONNRESET ? RESET_TRIES
							   : 1))
		return false;
	if (result->retry_after_s)
		slot->backoff.step_ms = 0; /* the server sets the pace */
	backoff_fail(&slot->backoff, result->retry_after_s);
	if (throttled)
		round->paused_until_ms = MAX(round->paused_until_ms, slot->backoff.until_ms);
	return true;
}

static int slot_tick(struct fleet_round *round, struct fleet_slot *slot, struct error *error)
{
	const struct port_forward_result *result = port_forward_tick(slot->forward);

	if (!result)
		return 0;
	if (result->error == -EACCES && !round->admitted &&
	    round->fleet->pods.namespaces.count == 1)
		return error_set(error, -EACCES, "cannot reach the agents: %.340s; " FORWARD_REMEDY,
				 result->why.text, slot->pod->namespace);
	if (!plan_retry(round, slot, result))
		deliver_result(round, TAKE(slot->pod), result);
	port_forward_free(TAKE(slot->forward));
	return 0;
}

/* Puts the slot to work if it can. Returns when it is next due. */
static uint64_t slot_fill(struct fleet_round *round, struct fleet_slot *slot, uint64_t now_ms)
{
	const struct agent_query *query = round->query;

	while (!slot->pod && round->next) {
		const struct agent_pod *pod = round->next;

		if (now_ms < round->paused_until_ms)
			return round->paused_until_ms;
		round->next = pod->hh.next;
		if (pod->problem)
			deliver_problem(round, pod, pod->problem);
		else
			*slot = (struct fleet_slot){ .pod = pod };
	}
	if (!slot->pod)
		return UINT64_MAX;
	if (!slot->forward && now_ms < slot->backoff.until_ms)
		return slot->backoff.until_ms;
	if (!slot->forward) {
		const struct port_forward_request request = {
			.namespace = slot->pod->namespace,
			.pod = slot->pod->name,
			.port = slot->pod->port,
			.page = query->page,
			.timeout_ms = query->timeout_ms ?: AGENT_TIMEOUT_MS,
			.max_bytes = AGENT_PAGE_MAX_BYTES,
		};

		slot->tries++;
		slot->forward = port_forward_start(round->fleet->client, &request);
	}
	return port_forward_due_ms(slot->forward);
}

static int turn(struct fleet_round *round, struct error *error)
{
	struct fleet *fleet = round->fleet;
	struct pollfd fds[1 + FLEET_CONNECTIONS] = { { kube_fd(fleet->client), .events = POLLIN } };
	uint64_t now_ms = clock_now_ms(), due_ms = UINT64_MAX;
	size_t count = 1;
	int r;

	for (size_t i = 0; i < FLEET_CONNECTIONS; i++) {
		uint64_t slot_due_ms = slot_fill(round, &round->slots[i], now_ms);

		due_ms = MIN(due_ms, slot_due_ms);
		if (round->slots[i].forward)
			fds[count++] = port_forward_pollfd(round->slots[i].forward);
	}
	if (fleet->done == fleet->total)
		return 0;
	r = kube_idle(fleet->idler, fds, count,
		      time_until(MIN(due_ms, kube_due_ms(fleet->client)), now_ms), error);
	kube_tick(fleet->client);
	for (size_t i = 0; i < FLEET_CONNECTIONS && r == 0; i++)
		if (round->slots[i].forward)
			r = slot_tick(round, &round->slots[i], error);
	return r;
}

int fleet_ask(struct fleet *fleet, const struct agent_query *query, agent_reply_handler *on_reply,
	      void *context, struct error *error)
{
	struct fleet_round round = { fleet, query, on_reply, context, .next = fleet->pods.by_node };
	int r = 0;

	fleet->total = HASH_COUNT(fleet->pods.by_node);
	fleet->done = 0;
	while (r == 0 && fleet->done < fleet->total)
		r = turn(&round, error);
	for (size_t i = 0; i < FLEET_CONNECTIONS; i++)
		port_forward_free(round.slots[i].forward);
	kube_tick(fleet->client); /* closes their connections */
	return r;
}

struct fleet_single {
	agent_reply_handler *on_reply;
	void *context;
	struct error *error;
	int result;
};

static void on_single_reply(const struct agent_reply *reply, void *context)
{
	struct fleet_single *single = context;

	if (reply->problem)
		single->result = error_set(single->error, -EIO, "no answer from the node %s: %s",
					   reply->node, reply->problem);
	else
		single->on_reply(reply, single->context);
}

int fleet_ask_one(struct fleet *fleet, const struct agent_query *query,
		  agent_reply_handler *on_reply, void *context, struct error *error)
{
	struct fleet_single single = { on_reply, context, error, 0 };

	return fleet_ask(fleet, query, on_single_reply, &single, error) ?: single.result;
}

char *fleet_describe_progress(const struct fleet *fleet)
{
	if (!fleet->total)
		return xasprintf("Finding the agents: %u nodes", HASH_COUNT(fleet->pods.by_node));
	return xasprintf("Asking the agents: %zu of %zu nodes", fleet->done, fleet->total);
}

void fleet_print_notes(const struct fleet *fleet)
{
	for (size_t i = 0; i < fleet->pods.notes.count; i++)
		fprintf(stderr, "nodetally: warning: %s\n", fleet->pods.notes.items[i]);
}
