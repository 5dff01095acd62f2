#include "mock.h"

#include <arpa/inet.h>
#include <ftw.h>
#include <microhttpd.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/json.h"

struct mock_reply {
	struct mock_server *server;
	char *match;
	struct mock_script script;
	struct buffer body;
	bool used;
};

struct mock_server {
	struct MHD_Daemon *tls, *plain;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool stopping;
	struct mock_reply **replies;
	size_t reply_count;
	struct mock_request **requests;
	size_t request_count;
	struct buffer certificate, key;
	char directory[64];
	char **paths;
	size_t path_count;
};

/* A request while it is read. */
struct incoming {
	char *uri;
	struct buffer body;
	bool begun;
};

static void append_quoted(struct buffer *out, const char *text)
{
	for (; text && *text; text++)
		buffer_putc(out, (char)(*text == '\'' ? '"' : *text));
}

static void *on_uri(void *context, const char *uri, struct MHD_Connection *connection)
{
	struct incoming *incoming = xcalloc(1, sizeof(*incoming));

	(void)context, (void)connection;
	incoming->uri = xstrdup(uri);
	return incoming;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode code)
{
	struct incoming *incoming = *state;

	(void)context, (void)connection, (void)code;
	if (!incoming)
		return;
	free(incoming->uri);
	buffer_free(&incoming->body);
	free(incoming);
}

static ssize_t read_reply(void *context, uint64_t at, char *out, size_t room)
{
	struct mock_reply *reply = context;
	struct mock_server *server = reply->server;
	ssize_t size;

	pthread_mutex_lock(&server->lock);
	while (at == reply->body.length && reply->script.end == MOCK_OPEN && !server->stopping)
		pthread_cond_wait(&server->changed, &server->lock);
	size = (ssize_t)MIN(room, reply->body.length - at);
	if (size)
		memcpy(out, reply->body.data + at, (size_t)size);
	else if (reply->script.end == MOCK_WHOLE)
		size = MHD_CONTENT_READER_END_OF_STREAM;
	else
		size = MHD_CONTENT_READER_END_WITH_ERROR;
	pthread_mutex_unlock(&server->lock);
	return size;
}

static char *copy_header(struct MHD_Connection *connection, const char *name)
{
	const char *value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);

	return xstrdup(value ? value : "");
}

static struct mock_reply *await_script(struct mock_server *server, struct mock_request *request)
{
	struct mock_reply *reply = NULL;

	pthread_mutex_lock(&server->lock);
	*APPEND(server->requests, server->request_count) = request;
	while (!reply && !server->stopping) {
		for (size_t i = 0; !reply && i < server->reply_count; i++)
			if (!server->replies[i]->used &&
			    strstr(request->line, server->replies[i]->match))
				reply = server->replies[i];
		if (reply)
			reply->used = true;
		else
			pthread_cond_wait(&server->changed, &server->lock);
	}
	pthread_mutex_unlock(&server->lock);
	return reply;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *data,
				  size_t *size, void **state)
{
	struct incoming *incoming = *state;
	struct mock_request *request;
	struct MHD_Response *response;
	struct mock_reply *reply;
	enum MHD_Result result;

	(void)url, (void)version;
	if (!incoming->begun || *size) {
		buffer_append(&incoming->body, data ? data : "", *size);
		incoming->begun = true;
		*size = 0;
		return MHD_YES;
	}
	request = xcalloc(1, sizeof(*request));
	*request = (struct mock_request){
		.line = xasprintf("%s %s", method, incoming->uri),
		.authorization = copy_header(connection, "Authorization"),
		.host = copy_header(connection, "Host"),
		.content_type = copy_header(connection, "Content-Type"),
		.body = buffer_take(&incoming->body),
	};
	reply = await_script(context, request);
	if (!reply)
		return MHD_NO;
	response =
		MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 16384, read_reply, reply, NULL);
	if (reply->script.retry_after)
		MHD_add_response_header(response, "Retry-After", reply->script.retry_after);
	result = MHD_queue_response(connection, reply->script.status ? reply->script.status : 200,
				    response);
	MHD_destroy_response(response);
	return result;
}

static struct MHD_Daemon *listen_on_loopback(struct mock_server *server, bool tls, unsigned *port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct MHD_Daemon *daemon = MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
			(tls ? MHD_USE_TLS : 0),
		0, NULL, NULL, on_request, server, MHD_OPTION_SOCK_ADDR, &address,
		MHD_OPTION_URI_LOG_CALLBACK, on_uri, NULL, MHD_OPTION_NOTIFY_COMPLETED,
		on_completed, NULL, tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END,
		server->certificate.data, MHD_OPTION_HTTPS_MEM_KEY, server->key.data,
		MHD_OPTION_END);

	assert_non_null(daemon);
	*port = MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
	return daemon;
}

static char *path_in(struct mock_server *server, const char *name)
{
	return *APPEND(server->paths, server->path_count) =
		       xasprintf("%s/%s", server->directory, name);
}

static void make_certificates(struct mock *mock)
{
	struct mock_server *server = mock->server;
	char script[] = "cd \"$0\" && for name in ours other; do openssl req -x509 -nodes -days 2"
			" -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=$name"
			" -addext subjectAltName=IP:127.0.0.1,DNS:api.test"
			" -keyout $name.key -out $name.crt 2>/dev/null || exit; done";
	char *argv[] = { "sh", "-c", script, server->directory, NULL };
	int status;
	pid_t pid;

	assert_int_equal(posix_spawnp(&pid, "sh", NULL, NULL, argv, environ), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
	mock->ca_file = path_in(server, "ours.crt");
	mock->other_ca_file = path_in(server, "other.crt");
	assert_int_equal(buffer_read_file(&server->certificate, mock->ca_file, 65536), 0);
	assert_int_equal(buffer_read_file(&server->key, path_in(server, "ours.key"), 65536), 0);
}

int mock_setup(void **state)
{
	struct mock *mock = *state = xcalloc(1, sizeof(*mock));
	struct mock_server *server = mock->server = xcalloc(1, sizeof(*server));
	struct credentials *credentials;

	signal(SIGPIPE, SIG_IGN);
	pthread_mutex_init(&server->lock, NULL);
	pthread_cond_init(&server->changed, NULL);
	snprintf(server->directory, sizeof(server->directory), "/tmp/nodetally-mock-XXXXXX");
	mock->directory = mkdtemp(server->directory);
	assert_non_null(mock->directory);
	make_certificates(mock);
	server->tls = listen_on_loopback(server, true, &mock->port);
	server->plain = listen_on_loopback(server, false, &mock->plain_port);

	credentials = mock_credentials(mock);
	mock->token_file = (char *)mock_write(mock, "token", "first\n");
	credentials->token_file = arena_strdup(&credentials->arena, mock->token_file);
	mock_connect(mock, credentials);
	return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *where)
{
	(void)status, (void)type, (void)where;
	return remove(path);
}

static void free_records(struct mock_server *server)
{
	for (size_t i = 0; i < server->reply_count; i++) {
		free(server->replies[i]->match);
		buffer_free(&server->replies[i]->body);
		free(server->replies[i]);
	}
	for (size_t i = 0; i < server->request_count; i++) {
		free(server->requests[i]->line);
		free(server->requests[i]->authorization);
		free(server->requests[i]->host);
		free(server->requests[i]->content_type);
		free(server->requests[i]->body);
		free(server->requests[i]);
	}
	for (size_t i = 0; i < server->path_count; i++)
		free(server->paths[i]);
	free(server->replies);
	free(server->requests);
	free(server->paths);
}

int mock_teardown(void **state)
{
	struct mock *mock = *state;
	struct mock_server *server = mock->server;

	kube_close(mock->client);
	pthread_mutex_lock(&server->lock);
	server->stopping = true;
	pthread_cond_broadcast(&server->changed);
	pthread_mutex_unlock(&server->lock);
	MHD_stop_daemon(server->tls);
	MHD_stop_daemon(server->plain);
	nftw(server->directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free_records(server);
	buffer_free(&server->certificate);
	buffer_free(&server->key);
	free(server);
	free(mock);
	return 0;
}

struct mock_reply *mock_add(struct mock *mock, const struct mock_script *script)
{
	struct mock_server *server = mock->server;
	struct mock_reply *reply = xcalloc(1, sizeof(*reply));

	*reply = (struct mock_reply){ server, xstrdup(script->match), .script = *script };
	append_quoted(&reply->body, script->body);
	pthread_mutex_lock(&server->lock);
	*APPEND(server->replies, server->reply_count) = reply;
	pthread_cond_broadcast(&server->changed);
	pthread_mutex_unlock(&server->lock);
	return reply;
}

void mock_push(struct mock *mock, struct mock_reply *reply, const char *more, enum mock_end end)
{
	pthread_mutex_lock(&mock->server->lock);
	append_quoted(&reply->body, more);
	reply->script.end = end;
	pthread_cond_broadcast(&mock->server->changed);
	pthread_mutex_unlock(&mock->server->lock);
}

static const struct mock_request *find(struct mock_server *server, const char *match, size_t index,
				       size_t *count)
{
	const struct mock_request *found = NULL;

	*count = 0;
	pthread_mutex_lock(&server->lock);
	for (size_t i = 0; i < server->request_count; i++)
		if (strstr(server->requests[i]->line, match) && (*count)++ == index)
			found = server->requests[i];
	pthread_mutex_unlock(&server->lock);
	return found;
}

size_t mock_count(struct mock *mock, const char *match)
{
	size_t count;

	find(mock->server, match, 0, &count);
	return count;
}

const struct mock_request *mock_seen(struct mock *mock, const char *match, size_t index)
{
	size_t count;
	const struct mock_request *request = find(mock->server, match, index, &count);

	if (!request)
		fail_msg("only %zu requests match \"%s\"", count, match);
	return request;
}

struct credentials *mock_credentials(const struct mock *mock)
{
	struct credentials *credentials = xcalloc(1, sizeof(*credentials));

	credentials->source = arena_strdup(&credentials->arena, "test");
	credentials->server = arena_printf(&credentials->arena, "https://127.0.0.1:%u", mock->port);
	credentials->ca_file = arena_strdup(&credentials->arena, mock->ca_file);
	return credentials;
}

void mock_connect(struct mock *mock, struct credentials *credentials)
{
	struct error error;

	kube_close(TAKE(mock->client));
	if (kube_open(credentials, &mock->client, &error) < 0)
		fail_msg("%s", error.text);
}

const char *mock_write(struct mock *mock, const char *name, const char *text)
{
	const char *path = path_in(mock->server, name), *draft = path_in(mock->server, "draft");
	FILE *file = fopen(draft, "we");

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
	assert_int_equal(chmod(draft, 0700), 0);
	assert_int_equal(rename(draft, path), 0);
	return path;
}

void assert_json_text(const char *json, const char *want)
{
	AUTO(buffer_free) struct buffer quoted = { 0 };
	json_auto_t *got = json_loads(json, 0, NULL);
	json_auto_t *wanted = NULL;

	append_quoted(&quoted, want);
	wanted = json_loads(quoted.data, 0, NULL);
	if (!json_equal(got, wanted))
		fail_msg("%s is not %s", json, quoted.data);
}
