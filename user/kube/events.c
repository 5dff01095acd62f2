#include "kube/events.h"

#include <inttypes.h>
#include <utlist.h>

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

struct queued_event {
	char *path;
	json_t *body;
	unsigned tries;
	struct queued_event *prev, *next;
};

/* One request at a time: Events keep their order, and a burst opens no further connections. */
struct kube_events {
	struct kube_client *client;
	char *node_name;
	struct queued_event *queue;
	size_t count;
	struct kube_call *call; /* for the head of the queue */
	struct backoff backoff;
};

struct kube_events *events_create(struct kube_client *client, const char *node_name)
{
	struct kube_events *events = xcalloc(1, sizeof(*events));

	events->client = client;
	events->node_name = text_to_utf8(node_name);
	return events;
}

static void drop_head(struct kube_events *events)
{
	struct queued_event *event = events->queue;

	DL_DELETE(events->queue, event);
	events->count--;
	json_decref(event->body);
	free(event->path);
	free(event);
}

void events_free(struct kube_events *events)
{
	if (!events)
		return;
	kube_cancel(events->call);
	while (events->queue)
		drop_head(events);
	free(events->node_name);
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
	struct queued_event *event = events->queue;
	bool failed = reply->error && reply->status != 409; /* 409: an earlier try got through */
	bool passing = reply->status == 0 || reply->status == 401 || reply->status == 429 ||
		       reply->status >= 500;

	events->call = NULL;
	if (failed && passing && ++event->tries < TRIES_MAX) {
		backoff_fail(&events->backoff, reply->retry_after_s);
		return;
	}
	if (failed)
		log_warn("cannot record the Event %s: %s", member_text(event->body, "reason"),
			 reply->message);
	drop_head(events);
}

unsigned events_tick(struct kube_events *events, uint64_t now_ms)
{
	if (events && events->queue && !events->call) {
		const struct kube_request request = {
			.method = "POST",
			.path = events->queue->path,
			.body = events->queue->body,
			.on_done = on_sent,
			.context = events,
		};

		if (now_ms < events->backoff.until_ms)
			return time_until(events->backoff.until_ms, now_ms);
		events->call = kube_send(events->client, &request);
	}
	return time_until(UINT64_MAX, now_ms);
}

void events_emit(struct kube_events *events, const struct event_object *object,
		 enum event_type type, const char *reason, const char *message)
{
	struct queued_event *event;

	if (!events)
		return;
	if (events->count == QUEUE_MAX) {
		log_warn("cannot record the Event %s: %d are waiting already", reason, QUEUE_MAX);
		return;
	}
	event = xcalloc(1, sizeof(*event));
	event->path = kube_path("/api/v1/namespaces/%s/events", object->namespace ?: "default");
	event->body = event_json(events, object, type, reason, message);
	DL_APPEND(events->queue, event);
	events->count++;
	events_tick(events, clock_now_ms());
}

void events_flush(struct kube_events *events, unsigned timeout_ms)
{
	uint64_t now_ms = clock_now_ms(), deadline_ms = now_ms + timeout_ms;

	for (; events && events->queue && now_ms < deadline_ms; now_ms = clock_now_ms()) {
		unsigned due_ms = events_tick(events, now_ms);

		kube_wait(events->client, MIN(due_ms, time_until(deadline_ms, now_ms)));
	}
}
