#include "act/taint_lease.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/backoff.h"
#include "kube/leases.h"
#include "policy/pool.h"

struct taint_lease {
	struct kube_client *client;
	const char *namespace;
	const char *node_name;
	char *node_uid, *pool_selector;

	struct slot_keeper keeper;
	struct kube_call *call;
	struct backoff backoff;

	/* The keeper takes it at the next tick, so that it has one clock. */
	bool answered;
	struct slot_reply answer;
	json_t *objects;
	time_t server_time;
};

struct taint_lease *taint_lease_create(struct kube_client *client, const char *namespace,
				       const char *node_name, const struct taint_config *config)
{
	struct taint_lease *lease = xcalloc(1, sizeof(*lease));

	lease->client = client;
	lease->namespace = namespace;
	lease->node_name = node_name;
	lease->keeper.config = config;
	lease->objects = json_array();
	return lease;
}

void taint_lease_free(struct taint_lease *lease)
{
	if (!lease)
		return;
	kube_cancel(lease->call);
	slot_keeper_free(&lease->keeper);
	json_decref(lease->objects);
	free(lease->node_uid);
	free(lease->pool_selector);
	free(lease);
}

static void fail(struct taint_lease *lease, const struct kube_reply *reply)
{
	static const char *const doing[] = {
		[SLOT_COUNT_NODES] = "count the nodes",
		[SLOT_COUNT_POOL] = "count the nodes of this pool",
		[SLOT_LIST_OURS] = "list Leases",
		[SLOT_LIST] = "list Leases",
		[SLOT_CREATE] = "create a Lease",
		[SLOT_SAY_HEAT] = "patch a Lease",
		[SLOT_DELETE] = "delete a Lease",
	};

	if (backoff_should_log(&lease->backoff))
		log_warn("cannot %s, which --max-tainted needs: %s",
			 doing[lease->keeper.asked.verb],
			 reply->error ? reply->message : "the reply is incomplete");
	if (!slot_request_can_wait(&lease->keeper.asked))
		backoff_fail(&lease->backoff, reply->retry_after_s);
}

/* False if the server does not say how many there are, and that matters. */
static bool read_count(struct taint_lease *lease, const json_t *list)
{
	const json_t *rest =
		json_object_get(json_object_get(list, "metadata"), "remainingItemCount");

	lease->answer.nodes = json_array_size(json_object_get(list, "items")) +
			      (uint64_t)MAX(json_integer_value(rest), 0);
	return rest || !*metadata_text(list, "continue") || !lease->keeper.config->cap.is_share;
}

static enum slot_result read_result(struct taint_lease *lease, const struct kube_reply *reply)
{
	enum slot_verb verb = lease->keeper.asked.verb;
	json_t *items = json_object_get(reply->body, verb == SLOT_COUNT_POOL ? "rows" : "items");

	if (reply->status == 409 || (reply->status == 404 && verb != SLOT_CREATE))
		return verb >= SLOT_CREATE ? SLOT_OVERTAKEN : SLOT_FAILED;
	if (reply->error || (verb < SLOT_CREATE && !items) ||
	    (verb == SLOT_CREATE && !*metadata_text(reply->body, "uid")))
		return SLOT_FAILED;
	if (verb == SLOT_COUNT_NODES)
		return read_count(lease, reply->body) ? SLOT_DONE : SLOT_FAILED;
	if (verb == SLOT_COUNT_POOL)
		lease->answer.nodes = json_array_size(items);
	else if (verb == SLOT_CREATE)
		json_array_append(lease->objects, reply->body);
	else
		json_array_extend(lease->objects, items);
	return SLOT_DONE;
}

static void on_reply(void *context, const struct kube_reply *reply)
{
	struct taint_lease *lease = context;

	lease->call = NULL;
	lease->answered = true;
	lease->server_time = reply->server_time;
	lease->answer.result = read_result(lease, reply);
	if (lease->answer.result == SLOT_FAILED)
		fail(lease, reply);
}

static void hand_over_answer(struct taint_lease *lease, uint64_t now_ms)
{
	const struct lease_reader reader = { lease->node_uid, lease->server_time, now_ms };
	struct slot_reply answer = lease->answer;
	uint64_t pool_nodes = lease->keeper.pool_nodes;
	struct slot_lease read;
	json_t *object;
	size_t index;

	json_array_foreach(lease->objects, index, object) {
		if (lease_from_json(object, &reader, &read))
			*APPEND(answer.leases.items, answer.leases.count) = read;
	}
	slot_keeper_answer(&lease->keeper, &answer, jitter(UINT32_MAX), now_ms);
	if (lease->keeper.pool_nodes != pool_nodes)
		log_info("this node's pool has %" PRIu64 " nodes%s: %s", lease->keeper.pool_nodes,
			 lease->keeper.pool.unused ? ", and no cap of its own" : "",
			 lease->pool_selector);
	free(answer.leases.items);
	json_array_clear(lease->objects);
	lease->answered = false;
}

/*
 * Any cached version is far cheaper for a server that would else read all Nodes from etcd. But it
 * takes no limit, so that is only for a pool that is known to be small.
 */
static char *pool_path(const struct taint_lease *lease)
{
	uint64_t known = lease->keeper.pool_nodes;
	AUTO(free_memory)
	char *path = kube_path("/api/v1/nodes?labelSelector=%s&fieldSelector=%s&includeObject=None",
			       lease->pool_selector, "spec.unschedulable=false");

	if (known && known <= POOL_NODES_MAX)
		return xasprintf("%s&resourceVersion=0", path);
	return xasprintf("%s&limit=%d", path, POOL_NODES_MAX + 1);
}

static void send_request(struct taint_lease *lease, const struct slot_request *asked)
{
	struct kube_request request = { .on_done = on_reply, .context = lease };
	AUTO(free_memory) char *path = NULL;
	json_auto_t *body = NULL;

	switch (asked->verb) {
	case SLOT_WAIT:
		return;
	case SLOT_COUNT_NODES:
		path = xstrdup("/api/v1/nodes?limit=1");
		break;
	case SLOT_COUNT_POOL:
		/* A list with a selector does not say how many items remain. */
		request.accept = KUBE_TABLE;
		path = pool_path(lease);
		break;
	case SLOT_LIST_OURS:
		path = leases_path_of_node(lease->namespace, lease->node_uid);
		break;
	case SLOT_LIST:
		path = leases_path_in_window(lease->namespace, &asked->lease.pool, asked->window,
					     asked->and_beyond);
		break;
	case SLOT_CREATE:
		request.method = "POST";
		path = leases_path(lease->namespace);
		body = lease_new(&asked->lease, lease->node_name, lease->node_uid);
		break;
	case SLOT_SAY_HEAT:
		request.method = "PATCH";
		path = lease_path(lease->namespace, &asked->lease);
		body = lease_heat_patch(&asked->lease);
		break;
	case SLOT_DELETE:
		request.method = "DELETE";
		path = lease_path(lease->namespace, &asked->lease);
		body = lease_delete_options(&asked->lease);
		break;
	}
	request.path = path;
	request.body = body;
	if (!request.method && !request.accept)
		request.accept = KUBE_METADATA_ONLY;
	lease->call = kube_send(lease->client, &request);
}

static void follow_node(struct taint_lease *lease, const char *uid, const char *selector)
{
	struct pool_id pool;

	if (uid ? lease->node_uid && streq(uid, lease->node_uid) &&
			    streq(selector, lease->pool_selector)
		: !lease->node_uid)
		return;
	kube_cancel(TAKE(lease->call));
	free(TAKE(lease->node_uid));
	free(TAKE(lease->pool_selector));
	if (uid) {
		lease->node_uid = xstrdup(uid);
		lease->pool_selector = xstrdup(selector);
		pool = lease_pool_id(selector);
	}
	slot_keeper_set_node(&lease->keeper, uid ? &pool : NULL);
}

unsigned taint_lease_tick(struct taint_lease *lease, const char *node_uid, const char *pool,
			  const struct slot_need *need, uint64_t now_ms)
{
	struct slot_request request;

	if (lease->answered)
		hand_over_answer(lease, now_ms);
	follow_node(lease, node_uid, pool);
	if (now_ms < lease->backoff.until_ms)
		return time_until(lease->backoff.until_ms, now_ms);
	request = slot_keeper_next(&lease->keeper, need, jitter(UINT32_MAX), now_ms);
	send_request(lease, &request);
	return time_until(lease->keeper.pause_end_ms > now_ms ? lease->keeper.pause_end_ms
							      : UINT64_MAX,
			  now_ms);
}

const struct slot_keeper *taint_lease_keeper(const struct taint_lease *lease)
{
	return &lease->keeper;
}
