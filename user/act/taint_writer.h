/*
 * Makes the Node carry a given set of our taints. The watch can lag behind our own writes, so it
 * only prompts a fresh read: our own state always comes from a GET or a PATCH.
 */
#pragma once

#include "kube/backoff.h"
#include "kube/client.h"
#include "model/node.h"

/* Set the first six, and zero the rest. Only this module writes to them after that. */
struct taint_writer {
	struct kube_client *client;
	const char *node_name;
	const char *prefix;
	const char *pool_label;
	/* Runs for each write of ours once it is known to have taken effect. */
	void (*on_change)(void *context, unsigned added, unsigned removed);
	void *context;

	bool known;	  /* the Node has been read, or found missing, at least once */
	char *uid;	  /* NULL while there is no Node */
	char *pool;	  /* the selector for its pool; NULL likewise */
	unsigned carried; /* TAINT_BITs */

	struct kube_call *call;
	struct backoff backoff;
	bool stale;	      /* `carried` needs another read */
	unsigned unconfirmed; /* the taints that our last patch was to change */
	uint64_t fenced_ms;   /* until then, a patch that got no answer could still land */
	unsigned conflicts;
	struct node just_read; /* good for one patch, on the next tick */
	char *watched_version;
};

/* Tells it what the watch shows; NULL for no Node. */
void taint_writer_observe(struct taint_writer *writer, const struct node *watched);

/* `wanted` counts only once `known`. Returns the milliseconds until it has something to do. */
unsigned taint_writer_tick(struct taint_writer *writer, unsigned wanted, uint64_t now_ms);

/* True if the Node has no load taint, and no request of ours could still give it one. */
bool taint_writer_is_clear(const struct taint_writer *writer, uint64_t now_ms);

/* Cancels its request and frees what it holds. It may be called twice. */
void taint_writer_stop(struct taint_writer *writer);
