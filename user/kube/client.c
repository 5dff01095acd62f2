#include "kube/client.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/kubeconfig.h"
#include "kube/transport.h"

#define KEPT_CONNECTIONS  4L /* two watches, and two for everything else */
#define PLUGIN_POLL_MS	  20
#define RETRY_AFTER_MAX_S 600
#define EVENTS_PER_TICK	  16

/*
 * libcurl forbids adding or removing a transfer from inside one's callback. So kube_send and
 * kube_cancel only set a state, and kube_tick acts on it.
 */
enum call_state {
	CALL_QUEUED,
	CALL_RUNNING,
	CALL_FINISHED, /* on_done is due */
	CALL_DEAD,
};

struct kube_call {
	enum call_state state;
	struct kube_request request; /* only its callbacks and `context` outlive kube_send */
	char *path;
	uint64_t deadline_ms;
	CURL *easy;
	struct curl_slist *headers;
	char *token;
	struct buffer body;
	int error;
	struct error why;
	char detail[CURL_ERROR_SIZE];
	struct kube_call *prev, *next;
};

struct kube_client {
	CURLM *multi;
	int epoll_fd; /* libcurl's sockets, its resolver, and the reader of the credential files */
	uint64_t curl_due_ms;
	struct transport transport;
	struct plugin_run plugin;
	struct kube_call *calls;
};

static int on_curl_socket(CURL *easy, curl_socket_t fd, int what, void *context, void *assigned)
{
	const struct kube_client *client = context;
	struct epoll_event event = {
		.events =
			(what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0),
		.data.fd = fd,
	};

	(void)easy, (void)assigned;
	/* If this fails, the request times out. Returning -1 would abort all the others too. */
	if (what == CURL_POLL_REMOVE)
		epoll_ctl(client->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
	else if (epoll_ctl(client->epoll_fd, EPOLL_CTL_MOD, fd, &event) < 0)
		epoll_ctl(client->epoll_fd, EPOLL_CTL_ADD, fd, &event);
	return 0;
}

static int on_curl_timer(CURLM *multi, long timeout_ms, void *context)
{
	struct kube_client *client = context;

	(void)multi;
	client->curl_due_ms = timeout_ms < 0 ? UINT64_MAX : clock_now_ms() + (uint64_t)timeout_ms;
	return 0;
}

static int start_curl(struct kube_client *client, struct error *error)
{
	/* The credential files' descriptor only wakes us: libcurl has no such socket. */
	struct epoll_event files = { .events = EPOLLIN, .data.fd = -1 };
	int files_fd = credential_files_fd(&client->transport.files);

	client->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (client->epoll_fd < 0 ||
	    epoll_ctl(client->epoll_fd, EPOLL_CTL_ADD, files_fd, &files) < 0)
		return error_set(error, -errno, "cannot set up epoll: %s", strerror(errno));
	if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
		client->multi = curl_multi_init();
	if (!client->multi)
		return error_set(error, -ENOMEM, "libcurl does not start");
	curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
	curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, on_curl_socket);
	curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
	curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, on_curl_timer);
	curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
	return 0;
}

int kube_open(struct credentials *credentials, struct kube_client **out, struct error *error)
{
	struct kube_client *client = xcalloc(1, sizeof(*client));
	int r;

	*client = (struct kube_client){ .epoll_fd = -1, .curl_due_ms = UINT64_MAX };
	r = transport_init(&client->transport, credentials, error) ?: start_curl(client, error);
	if (r < 0)
		kube_close(client);
	else
		*out = client;
	return r;
}

int kube_open_for_cli(const char *kubeconfig, const char *context, struct kube_client **out,
		      struct error *error)
{
	struct credentials *credentials;

	return credentials_for_cli(kubeconfig, context, &credentials, error)
		       ?: kube_open(credentials, out, error);
}

static void call_free(struct kube_client *client, struct kube_call *call)
{
	DL_DELETE(client->calls, call);
	curl_multi_remove_handle(client->multi, call->easy);
	curl_easy_cleanup(call->easy);
	curl_slist_free_all(call->headers);
	buffer_free(&call->body);
	free(call->path);
	free(call->token);
	free(call);
}

void kube_close(struct kube_client *client)
{
	if (!client)
		return;
	while (client->calls)
		call_free(client, client->calls);
	plugin_stop(&client->plugin);
	curl_multi_cleanup(client->multi);
	close_fd(&client->epoll_fd);
	transport_free(&client->transport);
	free(client);
}

const struct credentials *kube_credentials(const struct kube_client *client)
{
	return client->transport.credentials;
}

static int status_of(const struct kube_call *call)
{
	long status = 0;

	curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
	return (int)status;
}

static size_t on_header(char *line, size_t one, size_t size, void *context)
{
	struct kube_call *call = context;
	bool last = size > 0 && (line[0] == '\r' || line[0] == '\n');

	(void)one;
	if (last && call->state == CALL_RUNNING && call->request.on_open &&
	    status_of(call) / 100 == 2)
		call->request.on_open(call->request.context);
	return size;
}

static size_t on_bytes(char *data, size_t one, size_t size, void *context)
{
	struct kube_call *call = context;
	int r;

	(void)one;
	if (call->state != CALL_RUNNING)
		return 0;
	if (call->request.on_data && status_of(call) / 100 == 2) {
		r = call->request.on_data(call->request.context, data, size);
		if (r < 0)
			call->error = error_set(&call->why, r, "the reply was not accepted");
	} else if (call->body.length + size > KUBE_OBJECT_MAX_BYTES) {
		call->error = error_set(&call->why, -EFBIG,
					"the API server's reply is over the limit of %d MiB",
					KUBE_OBJECT_MAX_BYTES >> 20);
	} else {
		buffer_append(&call->body, data, size);
	}
	return call->error ? 0 : size;
}

static void call_fail(struct kube_call *call, int r, const struct error *why)
{
	call->error = r;
	call->why = *why;
	call->state = CALL_FINISHED;
}

struct kube_call *kube_send(struct kube_client *client, const struct kube_request *request)
{
	struct kube_call *call = xcalloc(1, sizeof(*call));

	call->request = *request;
	call->path = xstrdup(request->path);
	call->deadline_ms =
		clock_now_ms() + (request->timeout_ms ? request->timeout_ms : KUBE_TIMEOUT_MS);
	call->easy = curl_easy_init();
	curl_easy_setopt(call->easy, CURLOPT_PRIVATE, call);
	curl_easy_setopt(call->easy, CURLOPT_ERRORBUFFER, call->detail);
	curl_easy_setopt(call->easy, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(call->easy, CURLOPT_HEADERDATA, call);
	curl_easy_setopt(call->easy, CURLOPT_WRITEFUNCTION, on_bytes);
	curl_easy_setopt(call->easy, CURLOPT_WRITEDATA, call);
	curl_easy_setopt(call->easy, CURLOPT_CONNECT_ONLY, (long)!!request->on_connect);
	curl_easy_setopt(call->easy, CURLOPT_HTTPPROXYTUNNEL, (long)!!request->on_connect);
	curl_easy_setopt(call->easy, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(call->easy, CURLOPT_ACCEPT_ENCODING, request->compress ? "gzip" : NULL);
	header_add(&call->headers, "Accept",
		   request->accept ? request->accept : "application/json");
	if (request->body) {
		AUTO(free_memory) char *text = json_dumps(request->body, JSON_COMPACT);
		bool patch = request->method && streq(request->method, "PATCH");

		curl_easy_setopt(call->easy, CURLOPT_COPYPOSTFIELDS, text ? text : "");
		header_add(&call->headers, "Content-Type",
			   patch ? "application/merge-patch+json" : "application/json");
	}
	DL_APPEND(client->calls, call);
	return call;
}

void kube_cancel(struct kube_call *call)
{
	if (call)
		call->state = CALL_DEAD;
}

static void call_start(struct kube_client *client, struct kube_call *call, uint64_t now_ms)
{
	long left_ms = (long)(MAX(call->deadline_ms, now_ms + 1) - now_ms);
	struct error why;
	int r = transport_prepare(&client->transport, call->easy, call->path, &call->headers,
				  &call->token, &why);

	curl_easy_setopt(call->easy, CURLOPT_HTTPHEADER, call->headers);
	curl_easy_setopt(call->easy, CURLOPT_TIMEOUT_MS, left_ms);
	if (r == 0 && curl_multi_add_handle(client->multi, call->easy) != CURLM_OK)
		r = error_set(&why, -ENOMEM, "libcurl cannot start a request");
	call->state = CALL_RUNNING;
	if (r < 0)
		call_fail(call, r, &why);
}

/* Returns 0 once there are credentials to send, -EAGAIN while the plugin runs, or its failure. */
static int await_grant(struct kube_client *client, uint64_t now_ms, struct error *why)
{
	const struct exec_plugin *plugin = client->transport.credentials->exec;
	struct plugin_grant *grant = &client->transport.grant;
	int r;

	if (!plugin || !client->transport.tls)
		return 0;
	if (client->plugin.pid)
		return plugin_step(plugin, &client->plugin, now_ms, grant, why);
	if ((grant->token || grant->cert_data) && (!grant->expires || time(NULL) < grant->expires))
		return 0;
	plugin_grant_free(grant);
	r = plugin_start(plugin, &client->plugin, now_ms, why);
	return r < 0 ? r : -EAGAIN;
}

static bool any_call_is(const struct kube_client *client, enum call_state wanted)
{
	const struct kube_call *call;

	DL_SEARCH_SCALAR(client->calls, call, state, wanted);
	return call;
}

static void start_queued(struct kube_client *client)
{
	uint64_t now_ms = clock_now_ms();
	bool queued = any_call_is(client, CALL_QUEUED);
	/* The files are read first, and once: the plugin's grant may be good for only a moment. */
	bool files_ready = credential_files_tick(&client->transport.files,
						 queued && !client->plugin.pid, now_ms);
	struct kube_call *call;
	struct error why;
	int r;

	if (!client->plugin.pid && !(queued && files_ready))
		return;
	r = await_grant(client, now_ms, &why);
	if (r == -EAGAIN)
		error_set(&why, r, "the credential plugin %s has not answered",
			  client->transport.credentials->exec->argv[0]);
	DL_FOREACH(client->calls, call) {
		if (call->state != CALL_QUEUED)
			continue;
		if (r == 0)
			call_start(client, call, now_ms);
		else if (r != -EAGAIN)
			call_fail(call, r, &why);
		else if (client->transport.credentials->exec->interactive)
			call->deadline_ms = now_ms + KUBE_TIMEOUT_MS; /* a person is signing in */
		else if (now_ms >= call->deadline_ms)
			call_fail(call, -ETIMEDOUT, &why);
	}
}

static void collect_finished(struct kube_client *client)
{
	const CURLMsg *message;
	int left;

	while ((message = curl_multi_info_read(client->multi, &left))) {
		struct kube_call *call;

		curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
		if (call->state != CALL_RUNNING)
			continue;
		if (call->request.on_connect && message->data.result == CURLE_OK) {
			AUTO(free_memory)
			char *head = transport_head(&client->transport, call->path, call->headers);

			call->request.on_connect(call->request.context, call->easy, head);
			continue;
		}
		call->state = CALL_FINISHED;
		if (!call->error && message->data.result != CURLE_OK)
			call->error = transport_explain(&client->transport, message->data.result,
							call->detail, &call->why);
	}
}

static int keep_document(void *context, json_t *document)
{
	json_t **body = context;

	if (!*body)
		*body = json_incref(document);
	return 0;
}

/* Through the splitter, whose limits bound the memory that the parsed reply takes. */
static int parse_body(const struct buffer *text, json_t **body, struct error *why)
{
	const struct json_split_handler handler = { .document = keep_document, .context = body };
	AUTO(json_split_free) struct json_split *split = json_split_new(&handler);
	struct error cause;
	int r = json_split_feed(split, buffer_text(text), text->length, &cause);

	if (r == 0)
		r = json_split_finish(split, &cause);
	if (r < 0)
		return error_set(why, r, "cannot read the API server's reply: %s", cause.text);
	return 0;
}

char *kube_redact(const struct kube_call *call, const char *text)
{
	const char *secret = call->token;
	struct buffer out = { 0 };

	for (const char *at; secret && (at = strstr(text, secret)); text = at + strlen(secret))
		buffer_printf(&out, "%.*s[token]", (int)(at - text), text);
	buffer_puts(&out, text);
	return buffer_take(&out);
}

static int explain_status(const struct kube_client *client, struct kube_call *call,
			  const struct kube_reply *reply)
{
	AUTO(free_memory) char *said = kube_redact(call, member_text(reply->body, "message"));

	if (reply->status == 401)
		return error_set(
			&call->why, -EREMOTEIO,
			"the API server refuses the credentials (401); renew those of the %s",
			client->transport.credentials->source);
	return error_set(&call->why, -EREMOTEIO, "the API server answered %d%s%s", reply->status,
			 *said ? ": " : "", said);
}

static void read_reply(struct kube_client *client, struct kube_call *call, struct kube_reply *reply)
{
	curl_off_t retry_after_s = 0;
	struct curl_header *date;

	if (curl_easy_header(call->easy, "Date", 0, CURLH_HEADER, -1, &date) == CURLHE_OK)
		reply->server_time = curl_getdate(date->value, NULL);
	curl_easy_getinfo(call->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
	reply->retry_after_s = (unsigned)MIN(MAX(retry_after_s, 0), RETRY_AFTER_MAX_S);
	reply->status = status_of(call);
	reply->error = parse_body(&call->body, &reply->body, &call->why);
	if (reply->status / 100 != 2)
		reply->error = explain_status(client, call, reply);
	else if (reply->error)
		reply->status = 0;
	if (reply->status == 401)
		plugin_grant_free(&client->transport.grant);
}

static void deliver(struct kube_client *client, struct kube_call *call)
{
	struct kube_reply reply = { .error = call->error };
	AUTO(free_memory) char *message = NULL;

	if (!reply.error)
		read_reply(client, call, &reply);
	reply.message = message = text_to_printable(reply.error ? call->why.text : "");
	call->state = CALL_DEAD;
	if (call->request.on_done)
		call->request.on_done(call->request.context, &reply);
	json_decref(reply.body);
}

/* Runs the callbacks of finished calls, then frees those and the cancelled ones. */
static void reap_calls(struct kube_client *client)
{
	struct kube_call *call, *next;

	DL_FOREACH(client->calls, call) {
		if (call->state == CALL_FINISHED)
			deliver(client, call);
	}
	DL_FOREACH_SAFE(client->calls, call, next) {
		if (call->state == CALL_DEAD)
			call_free(client, call);
	}
}

int kube_fd(const struct kube_client *client)
{
	return client->epoll_fd;
}

uint64_t kube_due_ms(const struct kube_client *client)
{
	if (any_call_is(client, CALL_FINISHED) || any_call_is(client, CALL_DEAD))
		return 0;
	if (client->plugin.pid)
		return MIN(client->curl_due_ms, clock_now_ms() + PLUGIN_POLL_MS);
	if (any_call_is(client, CALL_QUEUED))
		return MIN(client->curl_due_ms, client->transport.files.wait_until_ms);
	return client->curl_due_ms;
}

void kube_tick(struct kube_client *client)
{
	struct epoll_event events[EVENTS_PER_TICK];
	int count = epoll_wait(client->epoll_fd, events, EVENTS_PER_TICK, 0), running;

	/* Given no mask, libcurl finds out for itself what a socket is ready for. */
	for (int i = 0; i < count; i++)
		if (events[i].data.fd >= 0)
			curl_multi_socket_action(client->multi, events[i].data.fd, 0, &running);
	start_queued(client);
	if (clock_now_ms() >= client->curl_due_ms) {
		client->curl_due_ms = UINT64_MAX;
		curl_multi_socket_action(client->multi, CURL_SOCKET_TIMEOUT, 0, &running);
	}
	collect_finished(client);
	reap_calls(client);
}

char *kube_path(const char *format, ...)
{
	struct buffer path = { 0 };
	va_list args;

	va_start(args, format);
	for (const char *at = format; *at; at++) {
		if (*at == '%' && *++at == 's') {
			char *escaped = curl_easy_escape(NULL, va_arg(args, const char *), 0);

			buffer_puts(&path, escaped ?: "");
			curl_free(escaped);
		} else {
			buffer_putc(&path, *at);
		}
	}
	va_end(args);
	return buffer_take(&path);
}
