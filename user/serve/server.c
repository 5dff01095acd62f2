#include "serve/server.h"

#include <errno.h>
#include <limits.h>
#include <microhttpd.h>
#include <sys/socket.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "serve/gzip.h"
#include "serve/listen.h"

/* After rendering for some time, leave this many times as long to the rest of the loop. */
#define REST_FACTOR 3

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
	bool wants_gzip;
	struct http_page *page; /* being sent */
	bool dropped;		/* shut down, and soon to be reported closed */
	struct http_client *prev, *next;
};

struct server {
	struct MHD_Daemon *daemon;
	const struct route *routes;
	enum remote_pages remote_pages;
	void *context;
	struct http_client *clients; /* by their last request, oldest first */
	struct http_page *pages;     /* oldest first */
	uint64_t rest_until_ms;
	bool closing;
};

static struct http_client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

/* libmicrohttpd has no call to end a connection, but notices when its socket is shut down. */
static void client_drop(struct http_client *client)
{
	int fd = MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			 ->connect_fd;
	const struct linger discard_unsent = { .l_onoff = 1 };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &discard_unsent, sizeof(discard_unsent));
	shutdown(fd, SHUT_RDWR);
	client->dropped = true;
}

static void client_release_page(struct server *server, struct http_client *client)
{
	struct http_page *page = TAKE(client->page);

	if (!page || --page->readers > 0)
		return;
	DL_DELETE(server->pages, page);
	buffer_free(&page->body);
	free(page);
}

/* Drops the oldest client. libmicrohttpd's own limit refuses the newest, which may be a probe. */
static void limit_clients(struct server *server)
{
	struct http_client *client, *oldest = NULL;
	unsigned count = 0;

	DL_FOREACH(server->clients, client) {
		if (client->dropped)
			continue;
		oldest = oldest ? oldest : client;
		count++;
	}
	if (count > SERVER_CLIENTS_MAX)
		client_drop(oldest);
}

/* Drops the readers of the oldest pages, until the unsent bytes are within their limit. */
static void limit_pages(struct server *server)
{
	struct http_client *client;
	struct http_page *page;
	size_t bytes = 0, count = 0;

	DL_FOREACH(server->pages, page) {
		bytes += page->body.length;
		count++;
	}
	for (page = server->pages; page && count > 2 && bytes > SERVER_UNSENT_MAX_BYTES;
	     page = page->next, count--) {
		bytes -= page->body.length;
		DL_FOREACH(server->clients, client)
			if (client->page == page)
				client_drop(client);
	}
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode code)
{
	struct server *server = context;
	struct http_client *client = *slot;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		*slot = client = xcalloc(1, sizeof(*client));
		client->connection = connection;
		DL_APPEND(server->clients, client);
		limit_clients(server);
	} else if (client) {
		client_release_page(server, client);
		DL_DELETE(server->clients, client);
		free(client);
	}
}

static void on_completed(void *context, struct MHD_Connection *connection, void **request,
			 enum MHD_RequestTerminationCode code)
{
	(void)request;
	(void)code;
	client_release_page(context, client_of(connection));
}

static enum MHD_Result send_page(struct MHD_Connection *connection, const struct http_page *page,
				 enum MHD_ResponseMemoryMode mode)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(page->body.length, page->body.data, mode);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, "Content-Type", page->content_type);
	MHD_add_response_header(response, "Vary", "Accept-Encoding");
	if (page->gzipped)
		MHD_add_response_header(response, "Content-Encoding", "gzip");
	if (page->status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, "Allow", "GET, HEAD");
	result = MHD_queue_response(connection, page->status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
	const struct http_page page = {
		.body = { .data = (char *)why, .length = strlen(why) },
		.content_type = PLAIN_TEXT,
		.status = status,
	};

	return send_page(connection, &page, MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result send_at_once(struct server *server, struct MHD_Connection *connection,
				    const struct route *route)
{
	struct http_page page = { .content_type = route->content_type };
	enum MHD_Result result;

	page.status = route->render(server->context, &page.body);
	result = send_page(connection, &page, MHD_RESPMEM_MUST_COPY);
	buffer_free(&page.body);
	return result;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result check_headers(struct MHD_Connection *connection, const char *method)
{
	const char *length = header(connection, "Content-Length");

	if (!streq(method, "GET") && !streq(method, "HEAD"))
		return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
			      "this server is read-only; use GET\n");
	if ((length && !streq(length, "0")) || header(connection, "Transfer-Encoding"))
		return refuse(connection, MHD_HTTP_CONTENT_TOO_LARGE,
			      "no request takes a body; send none\n");
	return MHD_YES;
}

static bool may_read(const struct server *server, struct MHD_Connection *connection,
		     const struct route *route)
{
	return server->remote_pages == REMOTE_PAGES_ALL || route->monitoring ||
	       peer_is_local(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
				     ->client_addr);
}

/* Called when the headers are in, again when the request is complete, and again on a resume. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **request)
{
	struct server *server = context;
	struct http_client *client = client_of(connection);
	const struct route *route = server->routes;

	(void)version;
	(void)upload;
	if (client->dropped || server->closing || *upload_size > 0)
		return MHD_NO;
	if (!*request) {
		*request = client;
		DL_DELETE(server->clients, client);
		DL_APPEND(server->clients, client);
		return check_headers(connection, method);
	}
	if (client->page)
		return send_page(connection, client->page, MHD_RESPMEM_PERSISTENT);

	while (route->path && !streq(route->path, url))
		route++;
	if (!may_read(server, connection, route))
		return refuse(
			connection, MHD_HTTP_FORBIDDEN,
			"only /metrics, /healthz and /readyz are served beyond loopback; " LOCAL_ONLY_REMEDY
			"\n");
	if (!route->path)
		return refuse(connection, MHD_HTTP_NOT_FOUND, "no such page; / lists them\n");
	if (!route->costly)
		return send_at_once(server, connection, route);
	client->awaited = route;
	client->wants_gzip = gzip_accepted(header(connection, "Accept-Encoding"));
	MHD_suspend_connection(connection);
	return MHD_YES;
}

static struct http_client *first_waiting(const struct server *server)
{
	struct http_client *client = server->clients;

	while (client && !client->awaited)
		client = client->next;
	return client;
}

static void client_resume(struct http_client *client)
{
	client->awaited = NULL;
	MHD_resume_connection(client->connection);
}

/* Renders the page that `first` waits for, and hands it to all who wait for the same. */
static void serve_waiting(struct server *server, const struct http_client *first)
{
	const struct route *route = first->awaited;
	struct http_page *page = xcalloc(1, sizeof(*page));
	uint64_t start_ms = clock_now_ms(), end_ms;
	bool wants_gzip = first->wants_gzip;
	struct http_client *client;

	page->content_type = route->content_type;
	page->status = route->render(server->context, &page->body);
	page->gzipped = wants_gzip && gzip_compress(&page->body) == 0;
	DL_APPEND(server->pages, page);
	DL_FOREACH(server->clients, client) {
		if (client->awaited != route || client->wants_gzip != wants_gzip)
			continue;
		client->page = page;
		page->readers++;
		client_resume(client);
	}
	limit_pages(server);

	end_ms = clock_now_ms();
	server->rest_until_ms = end_ms + REST_FACTOR * (end_ms - start_ms);
}

unsigned server_tick(struct server *server)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;
	const struct http_client *waiting;
	uint64_t now_ms;

	MHD_run(server->daemon);
	waiting = first_waiting(server);
	now_ms = clock_now_ms();
	if (waiting && now_ms >= server->rest_until_ms) {
		serve_waiting(server, waiting);
		return 0;
	}
	if (MHD_get_timeout(server->daemon, &wait_ms) != MHD_YES)
		wait_ms = UINT_MAX;
	if (waiting)
		wait_ms = MIN(wait_ms, server->rest_until_ms - now_ms);
	return (unsigned)MIN(wait_ms, UINT_MAX);
}

void server_hold(struct server *server, uint64_t until_ms)
{
	server->rest_until_ms = MAX(server->rest_until_ms, until_ms);
}

int server_fd(const struct server *server)
{
	return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int server_open(int listen_fd, const struct route *routes, enum remote_pages remote_pages,
		void *context, struct server **out, struct error *error)
{
	struct server *server = xcalloc(1, sizeof(*server));
	struct MHD_OptionItem limits[] = {
		/* Twice ours, because dropped clients count until they have been closed. */
		{ MHD_OPTION_CONNECTION_LIMIT, 2 * SERVER_CLIENTS_MAX, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, SERVER_REQUEST_MAX_BYTES, NULL },
		{ MHD_OPTION_CONNECTION_TIMEOUT, SERVER_IDLE_TIMEOUT_S, NULL },
		{ MHD_OPTION_END, 0, NULL },
	};

	server->routes = routes;
	server->remote_pages = remote_pages;
	server->context = context;
	server->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
					  on_request, server, MHD_OPTION_LISTEN_SOCKET, listen_fd,
					  MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
					  MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
					  MHD_OPTION_ARRAY, limits, MHD_OPTION_END);
	if (!server->daemon) {
		free(server);
		return error_set(error, -EIO,
				 "cannot start the HTTP server: %s; check the limit on open files",
				 strerror(errno));
	}
	*out = server;
	return 0;
}

void server_close(struct server *server)
{
	struct http_client *client;

	if (!server)
		return;
	/* libmicrohttpd aborts if it is stopped with a connection suspended. */
	server->closing = true;
	while ((client = first_waiting(server)))
		client_resume(client);
	MHD_run(server->daemon);
	MHD_stop_daemon(server->daemon);
	free(server);
}
