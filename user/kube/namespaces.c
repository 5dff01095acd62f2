#include "kube/namespaces.h"

#include <uthash.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/backoff.h"
#include "kube/fields.h"
#include "policy/protection.h"

#define REQUESTS_AT_ONCE 4

/* After its last pod has left, so that short jobs do not each cost a request. */
#define KEEP_MS 600000

#define REFUSAL "limits on Namespaces are ignored; let the agent get, list and watch namespaces"

struct namespace_entry {
	struct kube_namespaces *namespaces;
	char *name;
	struct namespace_limits limits;
	char *faults[FS_RESOURCES];
	uint64_t needed_ms;	   /* when it last had a pod here */
	uint64_t current_until_ms; /* 0 after a change that only the watch has shown */
	bool wanted;		   /* it is to be read */
	struct kube_call *call;
	uint64_t sent_ms;
	struct backoff backoff;
	UT_hash_handle hh;
};

struct kube_namespaces {
	struct kube_client *client;
	const struct kube_view *view;
	struct reflector *reflector;
	struct namespace_entry *entries;
	uint64_t view_changes, changes;
	bool warned;
	struct backoff log_pace;
};

/* clang-format off */
static const struct json_field namespace_fields[] = {
	SOME("metadata", ALL("name"), ALL("uid"), ALL("resourceVersion"),
	     SOME("annotations", ALL(INODE_LIMIT_ANNOTATION), ALL(BYTES_LIMIT_ANNOTATION))),
	ALL("code"), ALL("message"), /* of a Status */
	{ NULL, NULL },
};
/* clang-format on */

static struct namespace_entry *entry_find(const struct kube_namespaces *namespaces,
					  const char *name)
{
	struct namespace_entry *entry;

	HASH_FIND_STR(namespaces->entries, name, entry);
	return entry;
}

/* NULL stands for a Namespace that is gone, or may not be read. */
static void entry_set(struct namespace_entry *entry, const json_t *object)
{
	const json_t *annotations =
		json_object_get(json_object_get(object, "metadata"), "annotations");

	entry->limits = (struct namespace_limits){ 0 };
	for (enum fs_resource resource = 0; resource < FS_RESOURCES; resource++) {
		const char *text =
			json_string_value(json_object_get(annotations, limit_annotation(resource)));
		struct error error;

		free(TAKE(entry->faults[resource]));
		if (text && limit_parse(text, resource, &entry->limits.limit[resource], &error) < 0)
			entry->limits.fault[resource] = entry->faults[resource] =
				xstrdup(error.text);
	}
	entry->current_until_ms = 0;
	entry->wanted = false;
	entry->namespaces->changes++;
}

static void entry_free(struct kube_namespaces *namespaces, struct namespace_entry *entry)
{
	HASH_DEL(namespaces->entries, entry);
	kube_cancel(entry->call);
	entry_set(entry, NULL);
	free(entry->name);
	free(entry);
}

static void on_read(void *context, const struct kube_reply *reply)
{
	struct namespace_entry *entry = context;
	struct kube_namespaces *namespaces = entry->namespaces;

	entry->call = NULL;
	if (reply->status == 404 ||
	    (!reply->error && streq(metadata_text(reply->body, "name"), entry->name))) {
		entry_set(entry, reply->error ? NULL : reply->body);
		entry->current_until_ms = entry->sent_ms + NAMESPACE_CURRENT_MS;
	} else if (reply->status == 403) {
		if (!namespaces->warned)
			log_warn("cannot read a Namespace: %s; " REFUSAL, reply->message);
		namespaces->warned = entry->wanted = true;
		entry->backoff.until_ms = entry->sent_ms + REFUSED_RETRY_MS;
	} else {
		if (backoff_should_log(&namespaces->log_pace))
			log_warn("cannot read the Namespace %s, so no pod goes for its limits: %s",
				 entry->name,
				 reply->error ? reply->message : "that is no Namespace");
		backoff_fail(&entry->backoff, reply->retry_after_s);
	}
}

/* With no resourceVersion, so never from a cache that is behind. */
static void entry_read(struct namespace_entry *entry, uint64_t now_ms)
{
	AUTO(free_memory) char *path = kube_path("/api/v1/namespaces/%s", entry->name);
	const struct kube_request request = {
		.path = path, .accept = KUBE_METADATA_OF_ONE, .on_done = on_read, .context = entry
	};

	entry->sent_ms = now_ms;
	entry->call = kube_send(entry->namespaces->client, &request);
}

/* A reply that is under way may be older than this. Whatever is newer, the watch brings. */
static void event_take(struct kube_namespaces *namespaces, const json_t *object, bool exists)
{
	struct namespace_entry *entry = entry_find(namespaces, metadata_text(object, "name"));

	if (!entry)
		return;
	kube_cancel(TAKE(entry->call));
	entry_set(entry, exists ? object : NULL);
}

static void on_namespace(void *context, json_t *object, bool listed)
{
	if (!listed)
		event_take(context, object, true);
}

static void on_namespace_removed(void *context, json_t *object)
{
	event_take(context, object, false);
}

/* The watch starts anew from here, so what was read before may have changed unseen. */
static void on_watch_restarted(void *context)
{
	const struct kube_namespaces *namespaces = context;

	for (struct namespace_entry *entry = namespaces->entries; entry; entry = entry->hh.next) {
		kube_cancel(TAKE(entry->call));
		entry->wanted = true;
	}
}

struct kube_namespaces *namespaces_create(struct kube_client *client, const struct kube_view *view)
{
	struct kube_namespaces *namespaces = xcalloc(1, sizeof(*namespaces));
	const struct reflector_config config = {
		.what = "Namespaces",
		.path = "/api/v1/namespaces",
		/* All that is wanted of the list is a version to watch from. */
		.list_path = "/api/v1/namespaces?fieldSelector=metadata.name%3Ddefault",
		.fields = namespace_fields,
		.metadata_only = true,
		.if_refused = REFUSAL,
		.handler = { NULL, on_watch_restarted, on_namespace, on_namespace_removed,
			     namespaces },
	};

	namespaces->client = client;
	namespaces->view = view;
	namespaces->reflector = reflector_create(client, &config);
	return namespaces;
}

void namespaces_free(struct kube_namespaces *namespaces)
{
	if (!namespaces)
		return;
	reflector_free(namespaces->reflector);
	while (namespaces->entries)
		entry_free(namespaces, namespaces->entries);
	free(namespaces);
}

static struct namespace_entry *entry_need(struct kube_namespaces *namespaces, const char *name,
					  uint64_t now_ms)
{
	struct namespace_entry *entry = entry_find(namespaces, name);

	if (!entry) {
		entry = xcalloc(1, sizeof(*entry));
		*entry = (struct namespace_entry){ namespaces, xstrdup(name),
						   .limits.pending = true, .wanted = true };
		HASH_ADD_KEYPTR(hh, namespaces->entries, entry->name, strlen(name), entry);
	}
	entry->needed_ms = now_ms;
	return entry;
}

static void follow_pods(struct kube_namespaces *namespaces, uint64_t now_ms)
{
	struct namespace_entry *entry, *next;

	for (const struct pod *pod = NULL; (pod = view_next_pod(namespaces->view, pod));)
		entry_need(namespaces, pod->namespace, now_ms);
	HASH_ITER(hh, namespaces->entries, entry, next)
		if (now_ms >= entry->needed_ms + KEEP_MS)
			entry_free(namespaces, entry);
	namespaces->view_changes = view_status(namespaces->view).changes;
}

unsigned namespaces_tick(struct kube_namespaces *namespaces, uint64_t now_ms)
{
	unsigned wait_ms = reflector_tick(namespaces->reflector, now_ms), under_way = 0;
	struct namespace_entry *entry;

	if (namespaces->view_changes != view_status(namespaces->view).changes)
		follow_pods(namespaces, now_ms);
	if (!reflector_status(namespaces->reflector).synced)
		return wait_ms;
	for (entry = namespaces->entries; entry; entry = entry->hh.next)
		under_way += entry->call != NULL;
	for (entry = namespaces->entries; entry; entry = entry->hh.next) {
		if (!entry->wanted || entry->call)
			continue;
		if (now_ms < entry->backoff.until_ms)
			wait_ms = MIN(wait_ms, time_until(entry->backoff.until_ms, now_ms));
		else if (under_way++ < REQUESTS_AT_ONCE)
			entry_read(entry, now_ms);
	}
	return wait_ms;
}

uint64_t namespaces_changes(const struct kube_namespaces *namespaces)
{
	return namespaces ? namespaces->changes : 0;
}

const struct namespace_limits *namespaces_limits(struct kube_namespaces *namespaces,
						 const char *name, uint64_t now_ms)
{
	struct namespace_entry *entry = entry_need(namespaces, name, now_ms);

	entry->limits.current = now_ms < entry->current_until_ms;
	return &entry->limits;
}

void namespaces_confirm(struct kube_namespaces *namespaces, const char *name, uint64_t now_ms)
{
	struct namespace_entry *entry = entry_need(namespaces, name, now_ms);

	entry->wanted = true;
	if (!entry->call && now_ms >= entry->backoff.until_ms)
		entry_read(entry, now_ms);
}
