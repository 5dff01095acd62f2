#include "kube/reflector.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/backoff.h"
#include "kube/pager.h"

#define WATCH_DEFAULT_S 300
#define LIST_TIMEOUT_MS 70000 /* the server gives up after 60 s */
#define BRIEF_WATCH_MS	1000
#define SILENCE_MS	75000 /* the server sends a bookmark about once a minute */
#define RELIST_MS	70000 /* early enough for a list to end before SILENCE_MS is up */

#define PART_DEPTH 2 /* an object, and its metadata, spec or status */

struct reflector {
	struct kube_client *client;
	struct reflector_config config;
	char *path;
	char *left_out; /* for messages */
	struct json_field event_fields[3];

	struct kube_call *call;
	struct backoff backoff;
	struct pager pager;
	struct json_split *events;
	char *version; /* to watch from; NULL: list first */
	uint64_t watch_began_ms;
	uint64_t watch_answered_ms; /* when the server accepted the watch, or 0 */
	uint64_t heard_ms;	    /* the end of the last list, or the last event */
	struct error cause;	    /* why we ended the current watch ourselves, or "" */

	struct reflector_status status;
	bool resuming; /* a watch has ended since the last list */
	bool failing;
	bool refusal_logged;
	int fault_kind; /* the last failure's HTTP status, or its -errno */
	struct error problem;
};

static void fail(struct reflector *reflector, const char *verb, const struct kube_reply *reply)
{
	const char *cause = *reflector->cause.text ? reflector->cause.text : reply->message;
	int kind = reply->status ? reply->status : reply->error;

	error_set(&reflector->problem, -EIO, "cannot %s %s: %s", verb, reflector->config.what,
		  cause);
	if (reply->status == 403 && reflector->config.if_refused) {
		if (!reflector->refusal_logged)
			log_warn("%s; %s", reflector->problem.text, reflector->config.if_refused);
		reflector->refusal_logged = reflector->failing = true;
		backoff_fail(&reflector->backoff, REFUSED_RETRY_MS / 1000);
		return;
	}
	/* An outage that turns into a refusal needs another remedy, so it gets another line. */
	if (backoff_should_log(&reflector->backoff) || !reflector->failing ||
	    kind != reflector->fault_kind)
		log_warn("%s", reflector->problem.text);
	reflector->fault_kind = kind;
	reflector->failing = true;
	backoff_fail(&reflector->backoff, reply->retry_after_s);
}

static void set_version(struct reflector *reflector, const char *version)
{
	free(reflector->version);
	reflector->version = version ? xstrdup(version) : NULL;
}

void reflector_note_skipped(struct reflector *reflector, const json_t *object, const char *how,
			    const char *why)
{
	uint64_t count = ++reflector->status.skipped;

	/* An object that stays too large is reported at each change, so thin the lines out. */
	if (count <= 10 || count % 100 == 0)
		log_warn("%s/%s is %s: %s", metadata_text(object, "namespace"),
			 metadata_text(object, "name"), how, why);
}

static int on_list_item(void *context, json_t *object, struct error *error)
{
	const struct reflector_handler *handler = &((struct reflector *)context)->config.handler;

	(void)error;
	handler->store(handler->context, object, true);
	return 0;
}

static int on_list_skipped(void *context, json_t *head, const char *why)
{
	struct reflector *reflector = context;

	reflector_note_skipped(reflector, head, reflector->left_out, why);
	return 0;
}

static void on_list_done(void *context, const struct kube_reply *reply)
{
	struct reflector *reflector = context;
	const struct reflector_handler *handler = &reflector->config.handler;

	reflector->call = NULL;
	if (!reply->error && reflector->pager.next)
		return;
	if (reply->error) {
		fail(reflector, "list", reply);
	} else {
		set_version(reflector, reflector->pager.version);
		reflector->status.synced = true;
		reflector->status.changes++;
		reflector->resuming = false;
		reflector->heard_ms = clock_now_ms();
		handler->list_end(handler->context);
	}
	pager_reset(&reflector->pager);
}

/* With no resourceVersion, so never from a cache that is behind what we have already seen. */
static void send_list(struct reflector *reflector)
{
	const struct kube_request request = {
		.path = reflector->config.list_path ?: reflector->path,
		.accept = reflector->config.metadata_only ? KUBE_METADATA_ONLY : NULL,
		.timeout_ms = LIST_TIMEOUT_MS,
		.on_done = on_list_done,
		.context = reflector,
	};

	if (!reflector->pager.next && reflector->config.handler.list_begin)
		reflector->config.handler.list_begin(reflector->config.handler.context);
	reflector->call = pager_send(&reflector->pager, reflector->client, &request);
}

static int on_event(void *context, json_t *event)
{
	struct reflector *reflector = context;
	const struct reflector_handler *handler = &reflector->config.handler;
	const char *type = member_text(event, "type");
	json_t *object = json_object_get(event, "object");
	const char *version = metadata_text(object, "resourceVersion");

	if (streq(type, "ERROR")) {
		json_int_t code = json_integer_value(json_object_get(object, "code"));
		AUTO(free_memory)
		char *said = kube_redact(reflector->call, member_text(object, "message"));

		if (code != 429)
			set_version(reflector, NULL);
		return error_set(&reflector->cause, -ESTALE,
				 "the API server ended it with %lld: %s", code, said);
	}
	if (!*version) {
		set_version(reflector, NULL);
		return error_set(&reflector->cause, -EBADMSG, "the reply is not a watch event");
	}
	if (streq(type, "ADDED") || streq(type, "MODIFIED"))
		handler->store(handler->context, object, false);
	else if (streq(type, "DELETED"))
		handler->remove(handler->context, object);
	reflector->status.changes += !streq(type, "BOOKMARK");
	set_version(reflector, version);
	reflector->heard_ms = clock_now_ms();
	return 0;
}

/* What we knew of the object is out of date now, and is better dropped than acted on. */
static int on_event_skipped(void *context, json_t *head, const char *why)
{
	struct reflector *reflector = context;
	json_t *object = json_object_get(head, "object");
	const char *version = metadata_text(object, "resourceVersion");

	reflector_note_skipped(reflector, object, reflector->left_out, why);
	if (!*metadata_text(object, "uid") || !*version) {
		set_version(reflector, NULL);
		return error_set(&reflector->cause, -EFBIG, "an event cannot be read: %s", why);
	}
	reflector->config.handler.remove(reflector->config.handler.context, object);
	reflector->status.changes++;
	set_version(reflector, version);
	return 0;
}

static void on_watch_open(void *context)
{
	struct reflector *reflector = context;

	reflector->watch_answered_ms = clock_now_ms();
}

static int on_watch_data(void *context, const char *data, size_t size)
{
	struct reflector *reflector = context;
	int r = json_split_feed(reflector->events, data, size, &reflector->cause);

	/* Resuming would only replay the bytes that we could not read. */
	if (r == -EBADMSG)
		set_version(reflector, NULL);
	return r;
}

static bool version_is_unusable(const struct kube_reply *reply)
{
	const json_t *details = json_object_get(reply->body, "details");
	const json_t *cause = json_array_get(json_object_get(details, "causes"), 0);

	return reply->status == 410 || reply->status == 400 ||
	       streq(member_text(cause, "reason"), "ResourceVersionTooLarge");
}

static void watch_forget(struct reflector *reflector)
{
	reflector->call = NULL;
	reflector->watch_answered_ms = 0;
	json_split_free(&reflector->events);
}

static void on_watch_done(void *context, const struct kube_reply *reply)
{
	struct reflector *reflector = context;
	int r = reply->error;

	if (version_is_unusable(reply))
		set_version(reflector, NULL);
	if (r == 0)
		r = json_split_finish(reflector->events, &reflector->cause);
	if (r == 0 && clock_now_ms() < reflector->watch_began_ms + BRIEF_WATCH_MS)
		r = error_set(&reflector->cause, -EPIPE, "the API server ended it at once");
	/* The server is back and wants a list. The outage has spread the fleet out already. */
	if (!reflector->version && reflector->resuming)
		reflector->backoff.step_ms = 0;
	reflector->resuming = true;
	if (r < 0)
		fail(reflector, "watch", reply);
	watch_forget(reflector);
}

static void send_watch(struct reflector *reflector)
{
	const struct json_split_handler handler = {
		.document = on_event,
		.skipped = on_event_skipped,
		.context = reflector,
		.fields = reflector->event_fields,
		.part_depth = reflector->config.sheds ? PART_DEPTH + 1 : 0, /* under "object" */
	};
	unsigned seconds = reflector->config.watch_s + jitter(reflector->config.watch_s);
	AUTO(free_memory) char *version = kube_path("%s", reflector->version);
	AUTO(free_memory)
	char *path = xasprintf(
		"%s%cwatch=true&allowWatchBookmarks=true&resourceVersion=%s&timeoutSeconds=%u",
		reflector->path, strchr(reflector->path, '?') ? '&' : '?', version, seconds);
	const struct kube_request request = {
		.path = path,
		.accept = reflector->config.metadata_only ? KUBE_METADATA_OF_ONE : NULL,
		.timeout_ms = seconds * 1050 + 1000, /* our own, for a peer that falls silent */
		.on_open = on_watch_open,
		.on_data = on_watch_data,
		.on_done = on_watch_done,
		.context = reflector,
	};

	reflector->events = json_split_new(&handler);
	reflector->watch_began_ms = clock_now_ms();
	reflector->call = kube_send(reflector->client, &request);
}

struct reflector *reflector_create(struct kube_client *client,
				   const struct reflector_config *config)
{
	struct reflector *reflector = xcalloc(1, sizeof(*reflector));

	reflector->client = client;
	reflector->config = *config;
	reflector->config.watch_s = config->watch_s ? config->watch_s : WATCH_DEFAULT_S;
	reflector->path = xstrdup(config->path);
	reflector->left_out = xasprintf("left out of %s", config->what);
	reflector->event_fields[0] = (struct json_field){ "type", NULL };
	reflector->event_fields[1] = (struct json_field){ "object", config->fields };
	reflector->pager.handler = (struct kube_list_handler){
		.on_item = on_list_item,
		.on_skipped = on_list_skipped,
		.context = reflector,
		.fields = config->fields,
	};
	reflector->pager.part_depth = config->sheds ? PART_DEPTH : 0;
	error_set(&reflector->problem, -EAGAIN, "waiting for the API server to list %s",
		  config->what);
	return reflector;
}

void reflector_free(struct reflector *reflector)
{
	kube_cancel(reflector->call);
	pager_reset(&reflector->pager);
	json_split_free(&reflector->events);
	free(reflector->version);
	free(reflector->path);
	free(reflector->left_out);
	free(reflector);
}

unsigned reflector_tick(struct reflector *reflector, uint64_t now_ms)
{
	/* A watch is accepted first, and only then replays what we missed or fails with 410. */
	if (reflector->failing && reflector->watch_answered_ms) {
		uint64_t caught_up_ms = reflector->watch_answered_ms + BRIEF_WATCH_MS;

		if (now_ms < caught_up_ms)
			return time_until(caught_up_ms, now_ms);
		log_info("following %s again", reflector->config.what);
		reflector->failing = false;
	}
	if (!reflector->call) {
		if (now_ms < reflector->backoff.until_ms)
			return time_until(reflector->backoff.until_ms, now_ms);
		reflector->cause.text[0] = '\0';
		if (reflector->version)
			send_watch(reflector);
		else
			send_list(reflector);
	}
	return time_until(UINT64_MAX, now_ms);
}

struct reflector_status reflector_status(const struct reflector *reflector)
{
	struct reflector_status status = reflector->status;

	status.problem = status.synced && !reflector->failing ? NULL : reflector->problem.text;
	return status;
}

bool reflector_fresh(const struct reflector *reflector, uint64_t now_ms)
{
	return !reflector_status(reflector).problem && now_ms < reflector->heard_ms + SILENCE_MS;
}

void reflector_keep_fresh(struct reflector *reflector, uint64_t now_ms)
{
	if (!reflector->events || reflector->failing || now_ms < reflector->heard_ms + RELIST_MS)
		return;
	kube_cancel(reflector->call);
	watch_forget(reflector);
	set_version(reflector, NULL);
	reflector_tick(reflector, now_ms);
}
