#include "serve/client_pool.h"

#include <poll.h>
#include <sys/socket.h>
#include <utlist.h>

#include "base/cleanup.h"

struct http_client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static int client_fd(const struct http_client *client)
{
	return MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

/* libmicrohttpd has no call to end a connection, but notices when its socket is shut down. */
void client_drop(struct http_client *client)
{
	int fd = client_fd(client);
	const struct linger discard_unsent = { .l_onoff = 1 };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &discard_unsent, sizeof(discard_unsent));
	shutdown(fd, SHUT_RDWR);
	client->dropped = true;
}

void client_release_page(struct client_pool *pool, struct http_client *client)
{
	struct http_page *page = TAKE(client->page);

	if (!page || --page->readers > 0)
		return;
	DL_DELETE(pool->pages, page);
	buffer_free(&page->body);
	free(page);
}

/* Drops the oldest client. libmicrohttpd's own limit refuses the newest, which may be a probe. */
void pool_limit_clients(struct client_pool *pool)
{
	struct http_client *client, *oldest = NULL;
	unsigned count = 0;

	DL_FOREACH(pool->clients, client) {
		if (client->dropped)
			continue;
		oldest = oldest ? oldest : client;
		count++;
	}
	if (count > SERVER_CLIENTS_MAX)
		client_drop(oldest);
}

/* Drops the readers of the oldest pages, until the unsent bytes are within their limit. */
void pool_limit_pages(struct client_pool *pool)
{
	struct http_client *client;
	struct http_page *page;
	size_t bytes = 0, count = 0;

	DL_FOREACH(pool->pages, page) {
		bytes += page->body.length;
		count++;
	}
	for (page = pool->pages; page && count > 2 && bytes > SERVER_UNSENT_MAX_BYTES;
	     page = page->next, count--) {
		bytes -= page->body.length;
		DL_FOREACH(pool->clients, client)
			if (client->page == page)
				client_drop(client);
	}
}

/* libmicrohttpd does not watch a connection that is suspended. */
bool client_has_left(const struct http_client *client)
{
	struct pollfd socket = { .fd = client_fd(client), .events = POLLRDHUP };

	return poll(&socket, 1, 0) > 0;
}
