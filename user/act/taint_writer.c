#include "act/taint_writer.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"
#include "kube/decode.h"
#include "kube/taints.h"
#include "policy/pool.h"

#define PATCH_TIMEOUT	"10s" /* the server abandons the write after that */
#define FENCE_MS	15000 /* so by this time a patch has landed or never will */
#define QUICK_CONFLICTS 8

static void fail(struct taint_writer *writer, const char *cause, unsigned retry_after_s)
{
	if (backoff_should_log(&writer->backoff))
		log_warn("cannot manage the taints of the Node %s: %s", writer->node_name, cause);
	writer->stale = true;
	backoff_fail(&writer->backoff, retry_after_s);
}

/* `node` is NULL if there is none. Returns the taints that something else has changed. */
static unsigned take_node(struct taint_writer *writer, const struct node *node)
{
	unsigned carried = node ? taints_carried(node, writer->prefix) : 0;
	bool same_node = node && writer->uid && streq(writer->uid, node->uid);
	unsigned changed = same_node ? carried ^ writer->carried : 0;
	unsigned ours = changed & writer->unconfirmed;

	/* An agent that was killed before us may have left a patch on its way. */
	if (!writer->known)
		writer->fenced_ms = clock_now_ms() + FENCE_MS;
	free(writer->uid);
	writer->uid = node ? xstrdup(node->uid) : NULL;
	free(writer->pool);
	writer->pool = node ? pool_selector(node, writer->pool_label) : NULL;
	writer->carried = carried;
	writer->known = true;
	writer->stale = false;
	writer->unconfirmed &= ~ours;
	if (ours)
		writer->on_change(writer->context, ours & carried, ours & ~carried);
	return changed & ~ours;
}

static void on_read(void *context, const struct kube_reply *reply)
{
	struct taint_writer *writer = context;
	struct error error;

	writer->call = NULL;
	if (reply->status == 404) {
		take_node(writer, NULL);
	} else if (reply->error) {
		fail(writer, reply->message, reply->retry_after_s);
	} else if (node_from_json(reply->body, &writer->just_read, &error) < 0) {
		fail(writer, error.text, 0);
	} else if (take_node(writer, &writer->just_read)) {
		/* A controller may undo all that we do. Back off, or we flood the API server. */
		log_warn("something else changed our taints on the Node %s", writer->node_name);
		backoff_fail(&writer->backoff, 0);
	}
}

static void on_patched(void *context, const struct kube_reply *reply)
{
	struct taint_writer *writer = context;
	AUTO(node_free) struct node node = { 0 };
	struct error error;

	writer->call = NULL;
	if (reply->status / 100 == 4) /* refused for certain */
		writer->unconfirmed = 0;
	if (reply->status == 409 && ++writer->conflicts % QUICK_CONFLICTS != 0) {
		writer->stale = true;
	} else if (reply->error || node_from_json(reply->body, &node, &error) < 0) {
		if (writer->unconfirmed)
			writer->fenced_ms = clock_now_ms() + FENCE_MS;
		fail(writer, reply->error ? reply->message : error.text, reply->retry_after_s);
	} else {
		take_node(writer, &node);
		if (writer->unconfirmed) {
			fail(writer, "the patch had no effect; look for a mutating webhook", 0);
			return;
		}
		/* This patch raised the resourceVersion, so no earlier one can land. */
		writer->fenced_ms = 0;
		writer->conflicts = 0;
	}
}

static void send_read(struct taint_writer *writer)
{
	AUTO(free_memory) char *path = kube_path("/api/v1/nodes/%s", writer->node_name);
	const struct kube_request request = { .path = path, .on_done = on_read, .context = writer };

	writer->call = kube_send(writer->client, &request);
}

static void send_patch(struct taint_writer *writer, const struct node *node, unsigned wanted)
{
	json_auto_t *patch = taints_patch(node, writer->prefix, wanted);
	AUTO(free_memory)
	char *path = kube_path("/api/v1/nodes/%s?timeout=" PATCH_TIMEOUT, writer->node_name);
	const struct kube_request request = {
		.method = "PATCH",
		.path = path,
		.body = patch,
		.on_done = on_patched,
		.context = writer,
	};

	if (!patch) {
		fail(writer, "its other taints could not be kept as they are", 0);
		return;
	}
	writer->unconfirmed = wanted ^ writer->carried;
	writer->call = kube_send(writer->client, &request);
}

void taint_writer_observe(struct taint_writer *writer, const struct node *watched)
{
	const char *version = watched ? watched->resource_version : "";
	AUTO(free_memory) char *pool = NULL;

	/* While a request is under way, wait and compare with its answer. */
	if (writer->call || (writer->watched_version && streq(writer->watched_version, version)))
		return;
	free(writer->watched_version);
	writer->watched_version = xstrdup(version);
	if (!watched || !writer->uid) {
		writer->stale |= watched || writer->uid;
		return;
	}
	pool = pool_selector(watched, writer->pool_label);
	writer->stale |= !streq(watched->uid, writer->uid) || !streq(pool, writer->pool) ||
			 taints_carried(watched, writer->prefix) != writer->carried;
}

unsigned taint_writer_tick(struct taint_writer *writer, unsigned wanted, uint64_t now_ms)
{
	AUTO(node_free) struct node node = writer->just_read;
	bool differs = writer->uid && wanted != writer->carried;

	writer->just_read = (struct node){ 0 };
	if (writer->call || (writer->known && !writer->stale && !differs))
		return time_until(UINT64_MAX, now_ms);
	if (now_ms >= writer->backoff.until_ms) {
		if (node.name && differs)
			send_patch(writer, &node, wanted);
		else
			send_read(writer);
	}
	return time_until(writer->call ? UINT64_MAX : writer->backoff.until_ms, now_ms);
}

bool taint_writer_is_clear(const struct taint_writer *writer, uint64_t now_ms)
{
	if (writer->known && !writer->uid)
		return true;
	return writer->known && !writer->stale && !writer->call && now_ms >= writer->fenced_ms &&
	       !(writer->carried & TAINT_LOAD_BITS);
}

void taint_writer_stop(struct taint_writer *writer)
{
	kube_cancel(TAKE(writer->call));
	node_free(&writer->just_read);
	free(TAKE(writer->uid));
	free(TAKE(writer->pool));
	free(TAKE(writer->watched_version));
}
