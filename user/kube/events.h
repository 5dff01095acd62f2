/* Kubernetes Events. Nothing waits for one: a failed one is tried a few times, then logged. */
#pragma once

#include <stdint.h>

#include "kube/client.h"

enum event_type {
	EVENT_NORMAL,
	EVENT_WARNING,
};

struct event_object {
	const char *api_version;
	const char *kind;
	const char *namespace; /* NULL for a Node: its Events go to `default` */
	const char *name;
	const char *uid; /* `kubectl describe` needs it; may be NULL */
};

struct kube_events;

/* `node_name` must outlive it. */
struct kube_events *events_create(struct kube_client *client, const char *node_name);

/* The rest take NULL and then do nothing, which suits an agent that only observes. */

void events_free(struct kube_events *events);

/* `reason` is UpperCamelCase. `message` may hold any bytes, and is cut at 1 KiB. */
void events_emit(struct kube_events *events, const struct event_object *object,
		 enum event_type type, const char *reason, const char *message);

size_t events_waiting(const struct kube_events *events);

/* Sends again what is due. Call it within the milliseconds that it returns. */
unsigned events_tick(struct kube_events *events, uint64_t now_ms);

/* Blocks until all are sent, for at most `timeout_ms`. For use before exit. */
void events_flush(struct kube_events *events, unsigned timeout_ms);
