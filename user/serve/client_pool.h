/* The server's clients and the pages that they are being sent, and the limits on both. */
#pragma once

#include <microhttpd.h>

#include "base/buffer.h"

#define SERVER_CLIENTS_MAX	64
#define SERVER_UNSENT_MAX_BYTES (8 << 20) /* besides the two newest pages */

/* A rendered body, shared by the clients that were waiting for it. */
struct http_page {
	struct buffer body;
	const char *content_type;
	unsigned status;
	bool gzipped;
	unsigned readers;
	struct http_page *prev, *next;
};

struct http_client {
	struct MHD_Connection *connection;
	const struct route *awaited; /* set while the connection is suspended */
	struct late_reply *late;     /* set once its turn has come, until that has a body */
	bool wants_gzip;
	struct http_page *page; /* being sent */
	bool dropped;		/* shut down, and soon to be reported closed */
	struct http_client *prev, *next;
};

struct client_pool {
	struct http_client *clients; /* by their last request, oldest first */
	struct http_page *pages;     /* oldest first */
};

struct http_client *client_of(struct MHD_Connection *connection);
bool client_has_left(const struct http_client *client);
void client_drop(struct http_client *client);

/* The page is freed with its last reader. */
void client_release_page(struct client_pool *pool, struct http_client *client);

/* Each drops the oldest, until the pool is within its limits. */
void pool_limit_clients(struct client_pool *pool);
void pool_limit_pages(struct client_pool *pool);
