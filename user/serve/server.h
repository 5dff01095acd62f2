/*
 * A read-only HTTP server that runs inside the caller's loop, and bounds what clients can cost it.
 *
 * Requests for a costly page wait in a queue. One tick renders at most one such page, for all who
 * wait for it, and rendering takes at most a quarter of the time. When connections or unsent bytes
 * reach their limit, the client that has been silent longest is dropped, so a probe always gets in.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "config/address.h"

#define SERVER_REQUEST_MAX_BYTES (16 << 10) /* the request line and headers; no body is taken */
#define SERVER_IDLE_TIMEOUT_S	 30

#define PLAIN_TEXT "text/plain; charset=utf-8"

/* For a peer that is refused a page. */
#define LOCAL_ONLY_REMEDY                                                                          \
	"use kubectl exec or kubectl port-forward, or run the agent with --remote-pages=all"

struct http_request;

/* The decoded value of `name` in the query, or NULL. Valid until the route's `answer` returns. */
const char *request_argument(const struct http_request *request, const char *name);

/* The first member of the state of a reply that waits for a thread. */
struct late_reply {
	/* Called every few milliseconds. Returns the HTTP status, or 0 while it has no body yet. */
	unsigned (*finish)(struct late_reply *reply, struct buffer *body);
	/* Called once: after that, or when the client has left or the server closes. */
	void (*release)(struct late_reply *reply);
};

/* For the `answer` of a costly route, which then writes no body and returns what this does. */
unsigned request_defer(struct http_request *request, struct late_reply *reply);

struct route {
	const char *path; /* NULL ends the table */
	const char *content_type;
	unsigned (*render)(void *context, struct buffer *body); /* returns the HTTP status */
	bool costly;
	bool monitoring; /* for scrapers and probes */
	bool local_only; /* served over loopback alone, whatever --remote-pages says */
	/* In place of `render`, for a page that depends on the request, and so is never shared. */
	unsigned (*answer)(void *context, struct http_request *request, struct buffer *body);
};

struct server;

/* Takes `listen_fd`, also on failure. `routes` must outlive the server. */
int server_open(int listen_fd, const struct route *routes, enum remote_pages remote_pages,
		void *context, struct server **out, struct error *error);
void server_close(struct server *server); /* takes NULL */

/* Renders no costly page before then. Cheap ones are still answered. */
void server_hold(struct server *server, uint64_t until_ms);

/* Becomes readable when there is work. */
int server_fd(const struct server *server);

/* Never blocks. Call it when server_fd is readable, and within the milliseconds that it returns. */
unsigned server_tick(struct server *server);
