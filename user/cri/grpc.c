#include "cri/grpc.h"

#include <curl/curl.h>
#include <endian.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/figure.h"

/* Before each message: whether it is compressed, and its length in 32 bits. */
#define PREFIX_BYTES 5

/* A field of two bytes can take fifty once it is decoded. */
#define DECODED_MAX_BYTES (4 * (size_t)GRPC_REPLY_MAX_BYTES)

struct grpc_reply {
	struct buffer body;
	bool too_large;
	char status[8];	   /* "0" for success; empty if none came */
	char message[256]; /* percent-encoded */
};

static void reply_free(struct grpc_reply *reply)
{
	buffer_free(&reply->body);
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
	struct grpc_reply *reply = context;

	reply->too_large = reply->body.length + size * count > PREFIX_BYTES + GRPC_REPLY_MAX_BYTES;
	if (reply->too_large)
		return 0;
	buffer_append(&reply->body, bytes, size * count);
	return size * count;
}

/* The status is a trailer, or a header if there is no body. */
static size_t take_header(char *bytes, size_t size, size_t count, void *context)
{
	AUTO(free_memory) char *line = xstrndup(bytes, size * count);
	struct grpc_reply *reply = context;

	sscanf(line, "grpc-status: %7[0-9]", reply->status);
	sscanf(line, "grpc-message: %255[^\r\n]", reply->message);
	return size * count;
}

static int is_cancelled(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	const struct grpc_call *call = context;

	(void)a, (void)b, (void)c, (void)d;
	return call->cancelled && *call->cancelled;
}

/* Each call has its own connection: libcurl 7.88 cannot use one of cleartext HTTP/2 twice. */
static CURLcode exchange(const struct grpc_call *call, struct grpc_reply *reply)
{
	size_t length = protobuf_c_message_get_packed_size(call->request);
	AUTO(free_memory) uint8_t *request = xcalloc(PREFIX_BYTES + length, 1);
	AUTO(free_memory) char *socket = xasprintf("/proc/self/fd/%d", call->socket_fd);
	AUTO(free_memory) char *url = xasprintf("http://localhost/%s", call->method);
	struct curl_slist trailers = { (char *)"te: trailers", NULL };
	struct curl_slist headers = { (char *)"content-type: application/grpc", &trailers };
	uint32_t prefix = htobe32((uint32_t)length);
	CURL *curl = curl_easy_init();
	CURLcode code;

	if (!curl)
		return CURLE_FAILED_INIT;
	memcpy(request + 1, &prefix, sizeof(prefix));
	protobuf_c_message_pack(call->request, request + PREFIX_BYTES);

	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_PROXY, "");
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, &headers);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request);
	curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)(PREFIX_BYTES + length));
	curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)call->timeout_ms);
	curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
	curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
	curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply);
	curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
	curl_easy_setopt(curl, CURLOPT_XFERINFODATA, call);
	curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
	code = curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket)
		       ?: curl_easy_setopt(curl, CURLOPT_HTTP_VERSION,
					   (long)CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE)
		       ?: curl_easy_perform(curl);
	curl_easy_cleanup(curl);
	return code;
}

struct decoding {
	struct arena *arena;
	size_t limit;
};

static void *allocate(void *context, size_t size)
{
	const struct decoding *decoding = context;

	return decoding->arena->bytes + size > decoding->limit ? NULL
							       : arena_alloc(decoding->arena, size);
}

static void keep(void *context, void *memory)
{
	(void)context, (void)memory;
}

static void *decode(const ProtobufCMessageDescriptor *type, const struct buffer *body,
		    struct arena *arena)
{
	struct decoding decoding = { arena, arena->bytes + DECODED_MAX_BYTES };
	ProtobufCAllocator allocator = { allocate, keep, &decoding };
	const uint8_t *bytes = (const uint8_t *)body->data;
	uint32_t length;

	if (body->length < PREFIX_BYTES || bytes[0])
		return NULL;
	memcpy(&length, bytes + 1, sizeof(length));
	if (be32toh(length) != body->length - PREFIX_BYTES)
		return NULL;
	return protobuf_c_message_unpack(type, &allocator, be32toh(length), bytes + PREFIX_BYTES);
}

static void explain(const struct grpc_call *call, CURLcode code, const struct grpc_reply *reply,
		    struct error *error)
{
	const char *name = strrchr(call->method, '/') + 1;
	char *message = curl_easy_unescape(NULL, reply->message, 0, NULL);

	if (reply->too_large)
		error_set(error, 0, "answers %s with more than %d MiB", name,
			  GRPC_REPLY_MAX_BYTES >> 20);
	else if (*reply->status && !streq(reply->status, "0"))
		error_set(error, 0, "refuses %s: %s (gRPC status %s)", name, message ?: "",
			  reply->status);
	else if (code == CURLE_COULDNT_CONNECT)
		error_set(error, 0, "is not listening");
	else if (code == CURLE_OPERATION_TIMEDOUT)
		error_set(error, 0, "does not answer %s within %s", name,
			  figure_span(call->timeout_ms / 1e3).text);
	else if (code != CURLE_OK)
		error_set(error, 0, "gives no gRPC reply to %s: %s", name,
			  curl_easy_strerror(code));
	else
		error_set(error, 0, "gives a reply to %s that cannot be decoded", name);
	curl_free(message);
}

void *grpc_call(const struct grpc_call *call, struct arena *arena, struct error *error)
{
	AUTO(reply_free) struct grpc_reply reply = { 0 };
	CURLcode code = exchange(call, &reply);
	void *message = code == CURLE_OK && streq(reply.status, "0")
				? decode(call->reply_type, &reply.body, arena)
				: NULL;

	if (!message)
		explain(call, code, &reply, error);
	return message;
}
