#include "kube/port_forward.h"

#include <curl/curl.h>
#include <errno.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <wslay/wslay.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/figure.h"
#include "base/json.h"
#include "base/text.h"
#include "kube/http_reply.h"

#define PROTOCOL	  "v4.channel.k8s.io"
#define ACCEPT_SUFFIX	  "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" /* RFC 6455 */
#define PORT_BYTES	  2
#define REFUSAL_MAX_BYTES (64 << 10)
#define OPEN_TIMEOUT_MS	  8000 /* to connect to the API server, and again for the upgrade */
#define RETRY_AFTER_MAX_S 30

/* The first byte of each message. Each channel starts with the number of the port. */
enum channel {
	CHANNEL_DATA,
	CHANNEL_ERROR,
	CHANNELS,
};

struct port_forward {
	struct kube_call *call; /* owns the connection */
	CURL *easy;		/* NULL until it is connected */
	unsigned timeout_ms;
	size_t max_bytes;
	uint64_t deadline_ms;
	char key[32];
	struct buffer request; /* to the pod, as a message */
	struct buffer output;  /* not yet sent */
	size_t received;

	struct http_reply upgrade;	   /* the API server's */
	wslay_event_context_ptr websocket; /* NULL until that has come */
	const char *input, *input_end;	   /* what wslay has yet to read */
	size_t port_bytes[CHANNELS];
	struct http_reply page;

	bool ended;
	struct port_forward_result result;
};

/* The first cause stands. */
PRINTF(3, 4) static void end(struct port_forward *forward, int code, const char *format, ...)
{
	AUTO(free_memory) char *why = text_take_printable(FORMATTED(format));

	if (!forward->ended)
		forward->result.error = error_set(&forward->result.why, code, "%s", why);
	forward->ended = true;
}

static void on_connect(void *context, void *easy, const char *head)
{
	struct port_forward *forward = context;
	unsigned char nonce[16] = { 0 };

	RAND_bytes(nonce, sizeof(nonce));
	EVP_EncodeBlock((unsigned char *)forward->key, nonce, sizeof(nonce));
	buffer_printf(&forward->output,
		      "%sConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
		      "Sec-WebSocket-Key: %s\r\nSec-WebSocket-Protocol: " PROTOCOL "\r\n\r\n",
		      head, forward->key);
	forward->easy = easy;
	forward->deadline_ms = clock_now_ms() + OPEN_TIMEOUT_MS;
}

static void on_not_connected(void *context, const struct kube_reply *reply)
{
	struct port_forward *forward = context;

	forward->call = NULL;
	end(forward, reply->error == -ECONNRESET ? -ECONNRESET : -ENOTCONN, "%s", reply->message);
}

struct port_forward *port_forward_start(struct kube_client *client,
					const struct port_forward_request *request)
{
	struct port_forward *forward = xcalloc(1, sizeof(*forward));
	AUTO(free_memory) char *port = xasprintf("%u", request->port);
	AUTO(free_memory)
	char *path = kube_path("/api/v1/namespaces/%s/pods/%s/portforward?ports=%s",
			       request->namespace, request->pod, port);

	forward->timeout_ms = request->timeout_ms;
	forward->max_bytes = request->max_bytes;
	forward->deadline_ms = UINT64_MAX;
	buffer_putc(&forward->request, CHANNEL_DATA);
	buffer_printf(&forward->request,
		      "GET %s HTTP/1.1\r\nHost: localhost:%s\r\nAccept-Encoding: gzip\r\n"
		      "Connection: close\r\n\r\n",
		      request->page, port);
	forward->call = kube_send(
		client, &(struct kube_request){ .path = path,
						.accept = "*/*", /* the kubelet refuses JSON */
						.timeout_ms = OPEN_TIMEOUT_MS,
						.on_connect = on_connect,
						.on_done = on_not_connected,
						.context = forward });
	return forward;
}

void port_forward_free(struct port_forward *forward)
{
	if (!forward)
		return;
	kube_cancel(forward->call);
	wslay_event_context_free(forward->websocket);
	buffer_free(&forward->request);
	buffer_free(&forward->output);
	http_reply_free(&forward->upgrade);
	http_reply_free(&forward->page);
	free(forward);
}

static void take_page(struct port_forward *forward, const void *bytes, size_t size)
{
	int r = http_reply_feed(&forward->page, bytes, size) < 0 ? -EBADMSG : 0;

	if (r == 0 && !forward->page.complete)
		return;
	r = r ?: http_reply_unpack(&forward->page, forward->max_bytes);
	if (r == -EFBIG)
		end(forward, r, "its reply is over %zu MiB", forward->max_bytes >> 20);
	else if (r < 0)
		end(forward, r, "its reply is not valid HTTP");
	forward->result.status = forward->page.status;
	forward->result.body = &forward->page.body;
	forward->ended = true;
}

static void on_message(wslay_event_context_ptr websocket,
		       const struct wslay_event_on_msg_recv_arg *message, void *context)
{
	struct port_forward *forward = context;
	AUTO(free_memory) char *said = NULL;
	size_t skipped, size;
	const uint8_t *bytes;

	(void)websocket;
	if (forward->ended || message->opcode != WSLAY_BINARY_FRAME || !message->msg_length ||
	    message->msg[0] >= CHANNELS)
		return;
	skipped = MIN(PORT_BYTES - forward->port_bytes[message->msg[0]], message->msg_length - 1);
	forward->port_bytes[message->msg[0]] += skipped;
	bytes = message->msg + 1 + skipped;
	size = message->msg_length - 1 - skipped;
	if (size == 0)
		return;
	if (message->msg[0] == CHANNEL_DATA) {
		take_page(forward, bytes, size);
		return;
	}
	said = xstrndup((const char *)bytes, size);
	/* The usual case, which a runtime tells in several hundred characters. */
	if (strcasestr(said, "connection refused"))
		end(forward, -ECONNREFUSED, "nothing listens on its port");
	else
		end(forward, -EIO, "the container runtime says: %s", said);
}

static ssize_t on_read(wslay_event_context_ptr websocket, uint8_t *bytes, size_t size, int flags,
		       void *context)
{
	struct port_forward *forward = context;

	(void)flags;
	size = MIN(size, (size_t)(forward->input_end - forward->input));
	if (size == 0) {
		wslay_event_set_error(websocket, WSLAY_ERR_WOULDBLOCK);
		return -1;
	}
	memcpy(bytes, forward->input, size);
	forward->input += size;
	return (ssize_t)size;
}

static ssize_t on_write(wslay_event_context_ptr websocket, const uint8_t *bytes, size_t size,
			int flags, void *context)
{
	struct port_forward *forward = context;

	(void)websocket, (void)flags;
	buffer_append(&forward->output, bytes, size);
	return (ssize_t)size;
}

static int on_mask(wslay_event_context_ptr websocket, uint8_t *mask, size_t size, void *context)
{
	(void)websocket, (void)context;
	return RAND_bytes(mask, (int)size) == 1 ? 0 : -1;
}

/* The API server's own refusal is a Status. The kubelet's and a gateway's are plain text. */
static void explain_refusal(struct port_forward *forward)
{
	const struct http_reply *reply = &forward->upgrade;
	json_auto_t *json = json_loadb(buffer_text(&reply->body), reply->body.length, 0, NULL);
	bool is_status = streq(member_text(json, "kind"), "Status");
	AUTO(free_memory)
	char *said = kube_redact(forward->call, is_status ? member_text(json, "message")
							  : buffer_text(&reply->body));
	unsigned long wait_s = strtoul(http_reply_header(reply, "Retry-After"), NULL, 10);
	const char *text = text_trim(said);
	int code = -EREMOTEIO;

	if (reply->status == 429 || (reply->status >= 500 && wait_s))
		code = -EAGAIN;
	else if (is_status && reply->status == 403)
		code = -EACCES;
	forward->result.retry_after_s = (unsigned)MIN(wait_s, RETRY_AFTER_MAX_S);
	end(forward, code, "the API server answered %u%s%.*s", reply->status, *text ? ": " : "",
	    (int)MIN(strcspn(text, "\n"), 300), text);
}

static bool is_accepted(const struct port_forward *forward)
{
	AUTO(free_memory) char *text = xasprintf("%s" ACCEPT_SUFFIX, forward->key);
	unsigned char digest[SHA_DIGEST_LENGTH], wanted[2 * SHA_DIGEST_LENGTH];

	EVP_EncodeBlock(wanted, SHA1((unsigned char *)text, strlen(text), digest), sizeof(digest));
	return streq(http_reply_header(&forward->upgrade, "Sec-WebSocket-Accept"),
		     (char *)wanted) &&
	       streq(http_reply_header(&forward->upgrade, "Sec-WebSocket-Protocol"), PROTOCOL);
}

static void open_websocket(struct port_forward *forward)
{
	static const struct wslay_event_callbacks callbacks = {
		.recv_callback = on_read,
		.send_callback = on_write,
		.genmask_callback = on_mask,
		.on_msg_recv_callback = on_message,
	};
	const struct wslay_event_msg message = { WSLAY_BINARY_FRAME,
						 (uint8_t *)forward->request.data,
						 forward->request.length };

	if (forward->upgrade.status != 101) {
		explain_refusal(forward);
	} else if (!is_accepted(forward)) {
		end(forward, -EPROTO, "the port-forward does not speak " PROTOCOL);
	} else if (wslay_event_context_client_init(&forward->websocket, &callbacks, forward) < 0) {
		forward->websocket = NULL;
		end(forward, -ENOMEM, "wslay does not start");
	} else {
		/* It allocates what a frame announces. */
		wslay_event_config_set_max_recv_msg_length(forward->websocket,
							   PORT_FORWARD_WIRE_MAX_BYTES);
		wslay_event_queue_msg(forward->websocket, &message);
		forward->deadline_ms = clock_now_ms() + forward->timeout_ms;
	}
}

/* A size of 0 is the end of the stream. */
static void take_bytes(struct port_forward *forward, const char *bytes, size_t size)
{
	ssize_t used = 0;

	forward->received += size;
	if (!forward->websocket) {
		used = http_reply_feed(&forward->upgrade, bytes, size);
		if (forward->upgrade.complete)
			open_websocket(forward);
		else if (size == 0)
			end(forward, -ECONNRESET, "the API server closed the connection");
		else if (used < 0 || forward->received > REFUSAL_MAX_BYTES)
			end(forward, -EBADMSG, "the API server's reply cannot be read");
	}
	if (forward->ended || !forward->websocket)
		return;
	forward->input = bytes + used;
	forward->input_end = bytes + size;
	if (forward->received > PORT_FORWARD_WIRE_MAX_BYTES)
		end(forward, -EFBIG, "it sent over %d MiB", PORT_FORWARD_WIRE_MAX_BYTES >> 20);
	else if (wslay_event_recv(forward->websocket) < 0 ||
		 !wslay_event_want_read(forward->websocket) || size == 0)
		end(forward, -EPIPE, "%s",
		    forward->page.started
			    ? "its reply was cut short"
			    : "the port-forward closed with no reply, as when nothing listens");
}

static void receive(struct port_forward *forward)
{
	while (!forward->ended) {
		char bytes[16384];
		size_t size = 0;

		if (curl_easy_recv(forward->easy, bytes, sizeof(bytes), &size) == CURLE_AGAIN)
			return;
		take_bytes(forward, bytes, size);
	}
}

/* A failure shows when the connection is next read. */
static void flush(struct port_forward *forward)
{
	struct buffer *output = &forward->output;
	size_t sent = 0;
	CURLcode code;

	if (forward->websocket && forward->ended)
		wslay_event_queue_close(forward->websocket, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
	if (forward->websocket)
		wslay_event_send(forward->websocket);
	if (!output->length)
		return;
	code = curl_easy_send(forward->easy, output->data, output->length, &sent);
	if (code != CURLE_OK && code != CURLE_AGAIN)
		sent = output->length;
	memmove(output->data, output->data + sent, output->length - sent);
	buffer_truncate(output, output->length - sent);
}

struct pollfd port_forward_pollfd(const struct port_forward *forward)
{
	curl_socket_t fd = -1;

	if (forward->easy)
		curl_easy_getinfo(forward->easy, CURLINFO_ACTIVESOCKET, &fd);
	return (struct pollfd){ fd, .events = POLLIN | (forward->output.length ? POLLOUT : 0) };
}

uint64_t port_forward_due_ms(const struct port_forward *forward)
{
	return forward->deadline_ms;
}

const struct port_forward_result *port_forward_tick(struct port_forward *forward)
{
	if (forward->easy) {
		receive(forward);
		flush(forward);
	}
	if (clock_now_ms() >= forward->deadline_ms)
		end(forward, -ETIMEDOUT, "%s did not answer within %s",
		    forward->websocket ? "its agent" : "its kubelet",
		    figure_span((forward->websocket ? forward->timeout_ms : OPEN_TIMEOUT_MS) /
				1000.0)
			    .text);
	return forward->ended ? &forward->result : NULL;
}
