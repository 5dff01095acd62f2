#include "act/taint_lease.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/backoff.h"
#include "kube/leases.h"

#define COLLISIONS_MAX	   6
#define COLLISION_PAUSE_MS 200

struct taint_lease {
	struct kube_client *client;
	const char *namespace;
	const char *node_name;
	struct taint_cap cap_setting;

	struct kube_call *call;
	struct backoff backoff;

	char *node_uid;
	json_t *mine;	    /* our Leases; two while we move to a lower slot */
	bool mine_known;    /* `mine` is current */
	bool maybe_created; /* a create that seemed to fail may have made one */
	size_t deleting;    /* the index in `mine` that a DELETE is under way for */

	/* A round counts the nodes, and searches if need be. The next begins at `round_end_ms`. */
	uint64_t round_end_ms;
	bool cap_known;
	uint64_t cap;
	struct slot_window window;
	uint64_t *taken; /* the slots that the search has found */
	size_t taken_count;
	bool beyond_unseen; /* the search has yet to list the slots beyond the cap */
	int64_t free_slot;  /* to try next, or -1 */
	unsigned collisions;
	bool denied;
};

struct taint_lease *taint_lease_create(struct kube_client *client, const char *namespace,
				       const char *node_name, struct taint_cap cap)
{
	struct taint_lease *lease = xcalloc(1, sizeof(*lease));

	lease->client = client;
	lease->namespace = namespace;
	lease->node_name = node_name;
	lease->cap_setting = cap;
	lease->mine = json_array();
	lease->mine_known = true; /* until there is a Node */
	lease->free_slot = -1;
	return lease;
}

void taint_lease_free(struct taint_lease *lease)
{
	if (!lease)
		return;
	kube_cancel(lease->call);
	json_decref(lease->mine);
	free(lease->node_uid);
	free(lease->taken);
	free(lease);
}

static void fail(struct taint_lease *lease, const char *doing, const struct kube_reply *reply)
{
	if (backoff_should_log(&lease->backoff))
		log_warn("cannot %s, which --max-tainted needs: %s", doing,
			 reply->error ? reply->message : "the reply is incomplete");
	backoff_fail(&lease->backoff, reply->retry_after_s);
}

/* Takes `path` and `body`. */
static void send_request(struct taint_lease *lease, const char *method, char *path, json_t *body,
			 void (*on_done)(void *, const struct kube_reply *))
{
	const struct kube_request request = {
		.method = method,
		.path = path,
		.body = body,
		.accept = method ? NULL : KUBE_METADATA_ONLY,
		.on_done = on_done,
		.context = lease,
	};

	lease->call = kube_send(lease->client, &request);
	json_decref(body);
	free(path);
}

/* Ends a call that lists. Returns the reply if it is a list, or NULL after reporting it. */
static const json_t *end_list(struct taint_lease *lease, const char *doing,
			      const struct kube_reply *reply)
{
	lease->call = NULL;
	if (!reply->error && json_object_get(reply->body, "items"))
		return reply->body;
	fail(lease, doing, reply);
	return NULL;
}

static void on_mine_listed(void *context, const struct kube_reply *reply)
{
	struct taint_lease *lease = context;
	const json_t *list = end_list(lease, "list Leases", reply);
	json_t *item;
	size_t index;

	if (!list)
		return;
	json_array_clear(lease->mine);
	json_array_foreach(json_object_get(list, "items"), index, item) {
		if (lease_slot(item) >= 0)
			json_array_append(lease->mine, item);
	}
	lease->mine_known = true;
}

static void on_nodes_counted(void *context, const struct kube_reply *reply)
{
	struct taint_lease *lease = context;
	const json_t *list = end_list(lease, "count the nodes", reply);
	const json_t *rest =
		json_object_get(json_object_get(list, "metadata"), "remainingItemCount");
	uint64_t nodes = json_array_size(json_object_get(list, "items")) +
			 (uint64_t)MAX(json_integer_value(rest), 0);
	uint32_t interval_ms = slot_check_interval_ms(nodes);

	if (!list)
		return;
	if (!rest && *metadata_text(list, "continue") && lease->cap_setting.is_share) {
		fail(lease, "count the nodes", reply);
		return;
	}
	lease->cap = taint_cap_nodes(&lease->cap_setting, nodes);
	lease->cap_known = true;
	lease->round_end_ms = clock_now_ms() + interval_ms * 4 / 5 + jitter(interval_ms * 2 / 5);
}

static void on_searched(void *context, const struct kube_reply *reply)
{
	struct taint_lease *lease = context;
	const json_t *list = end_list(lease, "list Leases", reply);
	size_t index;
	json_t *item;

	if (!list)
		return;
	json_array_foreach(json_object_get(list, "items"), index, item) {
		if (lease_slot(item) >= 0)
			*APPEND(lease->taken, lease->taken_count) = (uint64_t)lease_slot(item);
	}
	lease->free_slot =
		slot_choose(lease->window, lease->taken, lease->taken_count, jitter(UINT32_MAX));
	lease->denied = lease->free_slot < 0;
}

static void on_created(void *context, const struct kube_reply *reply)
{
	struct taint_lease *lease = context;

	lease->call = NULL;
	if (!reply->error && lease_slot(reply->body) >= 0) {
		json_array_append(lease->mine, reply->body);
		lease->denied = false;
		return;
	}
	lease->maybe_created = true;
	if (reply->status == 409) {
		lease->denied = ++lease->collisions >= COLLISIONS_MAX;
		lease->backoff.until_ms =
			clock_now_ms() + jitter(COLLISION_PAUSE_MS * lease->collisions);
		return;
	}
	lease->mine_known = false;
	fail(lease, "create a Lease", reply);
}

static void on_deleted(void *context, const struct kube_reply *reply)
{
	struct taint_lease *lease = context;

	lease->call = NULL;
	/* 409: that name is another node's by now. */
	if (!reply->error || reply->status == 404 || reply->status == 409) {
		json_array_remove(lease->mine, lease->deleting);
		lease->mine_known = true;
	} else {
		lease->mine_known = !lease->node_uid;
		fail(lease, "delete a Lease", reply);
	}
}

static bool is_of_this_node(const struct taint_lease *lease, const json_t *item)
{
	return lease->node_uid && streq(lease_node_uid(item), lease->node_uid);
}

/* The first of our Leases that is under the cap, or NULL. */
static const json_t *find_valid(const struct taint_lease *lease)
{
	json_t *item;
	size_t index;

	json_array_foreach(lease->mine, index, item) {
		if (is_of_this_node(lease, item) && (uint64_t)lease_slot(item) < lease->cap)
			return item;
	}
	return NULL;
}

/*
 * Starts to delete one Lease that we do not need, if there is one: that of an earlier Node, a
 * second one beside a valid one, or any once the Node has no load taint and is to get none.
 */
static bool delete_surplus(struct taint_lease *lease, const struct lease_need *need)
{
	const json_t *valid = find_valid(lease);
	json_t *item;
	size_t index;

	json_array_foreach(lease->mine, index, item) {
		bool unneeded = need->clear && (!need->wanted || (lease->denied && !valid));

		if (!unneeded && is_of_this_node(lease, item) && (!valid || valid == item))
			continue;
		lease->deleting = index;
		lease->mine_known = false;
		send_request(lease, "DELETE", lease_path(item), lease_delete_options(item),
			     on_deleted);
		return true;
	}
	return false;
}

static void search(struct taint_lease *lease, struct slot_window window, bool and_beyond)
{
	lease->free_slot = -1;
	send_request(lease, NULL, leases_path_in_window(lease->namespace, window, and_beyond), NULL,
		     on_searched);
}

/* Leases beyond the cap count against it. They get a list of their own only if a slot is free. */
static void search_begin(struct taint_lease *lease)
{
	/* A node that only moves down from a slot beyond the cap adds no taint. */
	bool adds_taint = json_array_size(lease->mine) == 0;

	free(TAKE(lease->taken));
	lease->taken_count = 0;
	lease->window = slot_window(lease->cap, jitter(UINT32_MAX));
	lease->beyond_unseen = adds_taint && lease->window.end < lease->cap;
	search(lease, lease->window, adds_taint && !lease->beyond_unseen);
}

/* Takes the next step towards a Lease: search a window, search beyond the cap, create. */
static void acquire(struct taint_lease *lease, const struct lease_need *need)
{
	if (lease->cap == 0) {
		lease->denied = true;
	} else if (lease->free_slot < 0) {
		search_begin(lease);
	} else if (lease->beyond_unseen) {
		lease->beyond_unseen = false;
		search(lease, (struct slot_window){ lease->cap, lease->cap }, true);
	} else {
		send_request(
			lease, "POST", leases_path(lease->namespace),
			lease_new((uint64_t)lease->free_slot, lease->node_name, need->node_uid),
			on_created);
		lease->free_slot = -1;
	}
}

/* The cap follows the number of nodes, and someone may have deleted our Lease. */
static void begin_round(struct taint_lease *lease)
{
	if (json_array_size(lease->mine) || lease->maybe_created)
		lease->mine_known = false;
	lease->maybe_created = lease->cap_known = lease->denied = false;
	lease->free_slot = -1;
	lease->collisions = 0;
	lease->round_end_ms = UINT64_MAX; /* until the nodes are counted */
}

static void follow_node(struct taint_lease *lease, const char *uid)
{
	if (streq(uid ? uid : "", lease->node_uid ? lease->node_uid : ""))
		return;
	kube_cancel(TAKE(lease->call));
	free(lease->node_uid);
	lease->node_uid = uid ? xstrdup(uid) : NULL;
	begin_round(lease);
	/* What the old Node held is deleted below, or else by the garbage collector. */
	lease->mine_known = !uid;
}

static void send_next(struct taint_lease *lease, const struct lease_need *need)
{
	if (!lease->mine_known)
		send_request(lease, NULL, leases_path_of_node(lease->namespace, need->node_uid),
			     NULL, on_mine_listed);
	else if (need->node_uid && need->wanted && !lease->cap_known)
		send_request(lease, NULL, xstrdup("/api/v1/nodes?limit=1"), NULL, on_nodes_counted);
	else if (delete_surplus(lease, need))
		return;
	else if (need->node_uid && need->wanted && !lease->denied && !find_valid(lease))
		acquire(lease, need);
}

unsigned taint_lease_tick(struct taint_lease *lease, const struct lease_need *need, uint64_t now_ms)
{
	follow_node(lease, need->node_uid);
	if (!need->wanted)
		lease->free_slot = -1;
	if (!lease->call && now_ms >= lease->round_end_ms && need->node_uid &&
	    (need->wanted || lease->maybe_created))
		begin_round(lease);
	if (now_ms < lease->backoff.until_ms)
		return time_until(lease->backoff.until_ms, now_ms);
	if (!lease->call)
		send_next(lease, need);
	return time_until(UINT64_MAX, now_ms);
}

enum lease_state taint_lease_state(const struct taint_lease *lease)
{
	if (!lease->mine_known || !lease->cap_known)
		return LEASE_UNKNOWN;
	if (find_valid(lease))
		return LEASE_HELD;
	return lease->denied ? LEASE_DENIED : LEASE_UNKNOWN;
}

uint64_t taint_lease_cap(const struct taint_lease *lease)
{
	return lease->cap;
}
