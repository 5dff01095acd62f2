#include "serve/server.h"

#include <errno.h>
#include <limits.h>
#include <microhttpd.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "serve/client_pool.h"
#include "serve/gzip.h"
#include "serve/listen.h"

/* After rendering for some time, leave this many times as long to the rest of the loop. */
#define REST_FACTOR 3

#define LATE_POLL_MS 20

struct http_request {
	struct MHD_Connection *connection;
	struct late_reply *late;
};

struct server {
	struct MHD_Daemon *daemon;
	const struct route *routes;
	enum remote_pages remote_pages;
	void *context;
	struct client_pool pool;
	uint64_t rest_until_ms;
	bool closing;
};

const char *request_argument(const struct http_request *request, const char *name)
{
	return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

unsigned request_defer(struct http_request *request, struct late_reply *reply)
{
	request->late = reply;
	return 0;
}

static unsigned render(const struct server *server, const struct route *route,
		       struct http_request *request, struct buffer *body)
{
	return route->answer ? route->answer(server->context, request, body)
			     : route->render(server->context, body);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode code)
{
	struct server *server = context;
	struct http_client *client = *slot;

	if (code == MHD_CONNECTION_NOTIFY_STARTED) {
		*slot = client = xcalloc(1, sizeof(*client));
		client->connection = connection;
		DL_APPEND(server->pool.clients, client);
		pool_limit_clients(&server->pool);
	} else if (client) {
		client_release_page(&server->pool, client);
		DL_DELETE(server->pool.clients, client);
		free(client);
	}
}

static void on_completed(void *context, struct MHD_Connection *connection, void **request,
			 enum MHD_RequestTerminationCode code)
{
	struct server *server = context;

	(void)request;
	(void)code;
	client_release_page(&server->pool, client_of(connection));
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

	page.status = render(server, route, &(struct http_request){ .connection = connection },
			     &page.body);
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

/* Why this peer may not have the page, or NULL. */
static const char *why_forbidden(const struct server *server, struct MHD_Connection *connection,
				 const struct route *route)
{
	if (peer_is_local(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
				  ->client_addr))
		return NULL;
	if (route->local_only)
		return "this page is served only over loopback; use --cluster, kubectl exec or kubectl port-forward\n";
	if (server->remote_pages == REMOTE_PAGES_ALL || route->monitoring)
		return NULL;
	return "only /metrics, /healthz and /readyz are served beyond loopback; " LOCAL_ONLY_REMEDY
	       "\n";
}

/* Called when the headers are in, again when the request is complete, and again on a resume. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *upload,
				  size_t *upload_size, void **request)
{
	struct server *server = context;
	struct http_client *client = client_of(connection);
	const struct route *route = server->routes;
	const char *forbidden;

	(void)version;
	(void)upload;
	if (client->dropped || server->closing || *upload_size > 0)
		return MHD_NO;
	if (!*request) {
		*request = client;
		DL_DELETE(server->pool.clients, client);
		DL_APPEND(server->pool.clients, client);
		return check_headers(connection, method);
	}
	if (client->page)
		return send_page(connection, client->page, MHD_RESPMEM_PERSISTENT);

	while (route->path && !streq(route->path, url))
		route++;
	forbidden = why_forbidden(server, connection, route);
	if (forbidden)
		return refuse(connection, MHD_HTTP_FORBIDDEN, forbidden);
	if (!route->path)
		return refuse(connection, MHD_HTTP_NOT_FOUND, "no such page; / lists them\n");
	if (!route->costly)
		return send_at_once(server, connection, route);
	client->awaited = route;
	client->wants_gzip = gzip_accepted(header(connection, "Accept-Encoding"));
	MHD_suspend_connection(connection);
	return MHD_YES;
}

static void client_resume(struct http_client *client)
{
	if (client->late)
		client->late->release(client->late);
	client->late = NULL;
	client->awaited = NULL;
	MHD_resume_connection(client->connection);
}

/* Takes `body`, and hands it to `first` and to all who wait for the same. */
static void hand_out(struct server *server, const struct http_client *first, unsigned status,
		     struct buffer body)
{
	const struct route *route = first->awaited;
	struct http_page *page = xcalloc(1, sizeof(*page));
	bool wants_gzip = first->wants_gzip;
	struct http_client *client;

	*page = (struct http_page){ body, route->content_type, .status = status };
	page->gzipped = wants_gzip && gzip_compress(&page->body) == 0;
	DL_APPEND(server->pool.pages, page);
	DL_FOREACH(server->pool.clients, client) {
		if (client->awaited != route || client->wants_gzip != wants_gzip ||
		    (route->answer && client != first))
			continue;
		client->page = page;
		page->readers++;
		client_resume(client);
	}
	pool_limit_pages(&server->pool);
}

/* Renders the page that it waits for, or begins to. False if its late reply is not ready. */
static bool serve(struct server *server, struct http_client *client)
{
	struct http_request request = { client->connection, client->late };
	uint64_t start_ms = clock_now_ms(), end_ms;
	struct buffer body = { 0 };
	unsigned status = client->late ? client->late->finish(client->late, &body)
				       : render(server, client->awaited, &request, &body);

	if (!status && client->late)
		return false;
	client->late = request.late;
	if (status)
		hand_out(server, client, status, body);
	end_ms = clock_now_ms();
	server->rest_until_ms = end_ms + REST_FACTOR * (end_ms - start_ms);
	return true;
}

unsigned server_tick(struct server *server)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;
	struct http_client *client;
	uint64_t now_ms;

	MHD_run(server->daemon);
	if (MHD_get_timeout(server->daemon, &wait_ms) != MHD_YES)
		wait_ms = UINT_MAX;
	now_ms = clock_now_ms();
	DL_FOREACH(server->pool.clients, client) {
		if (client->late && client_has_left(client)) {
			client_drop(client);
			client_resume(client);
			return 0;
		}
		if (client->awaited && now_ms >= server->rest_until_ms && serve(server, client))
			return 0;
		if (client->awaited)
			wait_ms = MIN(wait_ms,
				      client->late ? LATE_POLL_MS : server->rest_until_ms - now_ms);
	}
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
	DL_FOREACH(server->pool.clients, client)
		if (client->awaited)
			client_resume(client);
	MHD_run(server->daemon);
	MHD_stop_daemon(server->daemon);
	free(server);
}
