#include "kube/events.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/backoff.h"

#define QUEUE_MAX	  128
#define TRIES_MAX	  6
#define MESSAGE_MAX_BYTES 1024
#define NAME_STEM_MAX	  200

/* One request at a time: Events keep their order, and a burst opens no further connections. */
struct kube_events {
	struct kube_client *client;
	const char *node_name;
	json_t *queue;		/* of Events */
	struct kube_call *call; /* for the head of the queue */
	unsigned tries;		/* likewise */
	struct backoff backoff;
};

struct kube_events *events_create(struct kube_client *client, const char *node_name)
{
	struct kube_events *events = xcalloc(1, sizeof(*events));

	events->client = client;
	events->queue = json_array();
	events->node_name = node_name;
	return events;
}

void events_free(struct kube_events *events)
{
	if (!events)
		return;
	kube_cancel(events->call);
	json_decref(events->queue);
	free(events);
}

static char *fit_message(const char *message)
{
	char *text = text_to_utf8(message);
	size_t end = strnlen(text, MESSAGE_MAX_BYTES);

	while (end > 0 && (text[end] & 0xc0) == 0x80) /* do not cut a character in two */
		end--;
	text[end] = '\0';
	return text;
}

static json_t *event_json(const struct kube_events *events, const struct event_object *object,
			  enum event_type type, const char *reason, const char *message)
{
	AUTO(free_memory) char *text = fit_message(message);
	AUTO(free_memory) char *name = NULL;
	size_t stem = strnlen(object->name, NAME_STEM_MAX);
	time_t now = time(NULL);
	char stamp[32];
	struct tm tm;

	while (stem > 0 && strchr(".-", object->name[stem - 1]))
		stem--;
	/* Named by us, so that sending it twice cannot make two. */
	name = xasprintf("%.*s.%" PRIx64 "%08" PRIx32, (int)stem, object->name, (uint64_t)now,
			 jitter(UINT32_MAX));
	strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &tm));
	return json_pack("{s:s, s:s, s:{s:s}, s:{s:s, s:s, s:s*, s:s, s:s*}, s:s, s:s, s:s,"
			 " s:{s:s, s:s}, s:s, s:s, s:s, s:s, s:i}",
			 "apiVersion", "v1", "kind", "Event", "metadata", "name", name,
			 "involvedObject", "apiVersion", object->api_version, "kind", object->kind,
			 "namespace", object->namespace, "name", object->name, "uid", object->uid,
			 "type", type == EVENT_WARNING ? "Warning" : "Normal", "reason", reason,
			 "message", text, "source", "component", "nodetally", "host",
			 events->node_name, "reportingComponent", "nodetally", "reportingInstance",
			 events->node_name, "firstTimestamp", stamp, "lastTimestamp", stamp,
			 "count", 1);
}

static void on_sent(void *context, const struct kube_reply *reply)
{
	struct kube_events *events = context;
	const json_t *event = json_array_get(events->queue, 0);
	bool failed = reply->error && reply->status != 409; /* 409: an earlier try got through */
	bool transient = reply->status == 0 || reply->status == 401 || reply->status == 429 ||
			 reply->status >= 500;

	events->call = NULL;
	if (failed && transient && ++events->tries < TRIES_MAX) {
		backoff_fail(&events->backoff, reply->retry_after_s);
		return;
	}
	if (failed)
		log_warn("cannot record the Event %s: %s", member_text(event, "reason"),
			 reply->message);
	json_array_remove(events->queue, 0);
	events->tries = 0;
}

static void send_event(struct kube_events *events, const json_t *event)
{
	const char *namespace = member_text(json_object_get(event, "involvedObject"), "namespace");
	AUTO(free_memory)
	char *path = kube_path("/api/v1/namespaces/%s/events", *namespace ? namespace : "default");
	const struct kube_request request = {
		.method = "POST", .path = path, .body = event, .on_done = on_sent, .context = events
	};

	events->call = kube_send(events->client, &request);
}

unsigned events_tick(struct kube_events *events, uint64_t now_ms)
{
	if (events && json_array_size(events->queue) && !events->call) {
		if (now_ms < events->backoff.until_ms)
			return time_until(events->backoff.until_ms, now_ms);
		send_event(events, json_array_get(events->queue, 0));
	}
	return time_until(UINT64_MAX, now_ms);
}

void events_emit(struct kube_events *events, const struct event_object *object,
		 enum event_type type, const char *reason, const char *message)
{
	if (!events)
		return;
	if (json_array_size(events->queue) == QUEUE_MAX)
		log_warn("cannot record the Event %s: %d are waiting already", reason, QUEUE_MAX);
	else if (json_array_append_new(events->queue,
				       event_json(events, object, type, reason, message)) < 0)
		log_warn("cannot record the Event %s: a name is not UTF-8", reason);
	events_tick(events, clock_now_ms());
}

size_t events_waiting(const struct kube_events *events)
{
	return events ? json_array_size(events->queue) : 0;
}

void events_flush(struct kube_events *events, unsigned timeout_ms)
{
	uint64_t now_ms = clock_now_ms(), deadline_ms = now_ms + timeout_ms;

	for (; events && json_array_size(events->queue) && now_ms < deadline_ms;
	     now_ms = clock_now_ms()) {
		unsigned due_ms = events_tick(events, now_ms);

		kube_wait(events->client, MIN(due_ms, time_until(deadline_ms, now_ms)));
	}
}
