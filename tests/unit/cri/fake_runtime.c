#include "unit/cri/fake_runtime.h"

#include <endian.h>
#include <nghttp2/nghttp2.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "check.h"

#define HEADER(name, value)                                                                        \
	{                                                                                          \
		(uint8_t *)(name), (uint8_t *)(value), sizeof(name) - 1, sizeof(value) - 1, 0      \
	}

static const char *const paths[] = {
	"/runtime.v1.RuntimeService/Version",	     "/runtime.v1.RuntimeService/Status",
	"/runtime.v1.RuntimeService/ListPodSandbox", "/runtime.v1.RuntimeService/PodSandboxStatus",
	"/runtime.v1.RuntimeService/ListContainers", "/runtime.v1.ImageService/ImageFsInfo",
	"/runtime.v1.ImageService/ListImages",	     "/runtime.v1.ImageService/RemoveImage",
};

struct fake_method {
	enum fake_manner manner;
	struct buffer body, request;
	atomic_uint calls;
};

struct fake_runtime {
	int listen_fd;
	pthread_t thread;
	struct fake_method methods[ARRAY_SIZE(paths)];

	/* Of the one call that is being served. */
	int fd;
	struct fake_method *method;
	size_t sent;
};

static void put_varint(struct buffer *message, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_putc(message, (char)(value | 0x80));
	buffer_putc(message, (char)value);
}

struct buffer *put_number(struct buffer *message, unsigned field, uint64_t value)
{
	put_varint(message, field << 3);
	put_varint(message, value);
	return message;
}

struct buffer *put_message(struct buffer *message, unsigned field, struct buffer *inner)
{
	put_varint(message, field << 3 | 2);
	put_varint(message, inner->length);
	buffer_append(message, buffer_text(inner), inner->length);
	buffer_free(inner);
	return message;
}

struct buffer *put_text(struct buffer *message, unsigned field, const char *text)
{
	struct buffer inner = { 0 };

	buffer_puts(&inner, text);
	return put_message(message, field, &inner);
}

struct buffer *put_info(struct buffer *message, const char *key, const char *json)
{
	return put_message(message, 2, put_text(put_text(EMPTY, 1, key), 2, json));
}

static struct fake_method *method_named(struct fake_runtime *fake, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (streq(paths[i], name) || streq(strrchr(paths[i], '/') + 1, name))
			return &fake->methods[i];
	abort();
}

void fake_reply(struct fake_runtime *fake, const char *method, enum fake_manner manner,
		struct buffer *message)
{
	AUTO(buffer_free) struct buffer taken = message ? *message : *EMPTY;
	struct fake_method *entry = method_named(fake, method);
	uint32_t length = htobe32((uint32_t)taken.length);

	entry->manner = manner;
	buffer_free(&entry->body);
	if (manner != FAKE_UNFRAMED) {
		buffer_putc(&entry->body, 0);
		buffer_append(&entry->body, &length, sizeof(length));
	}
	buffer_append(&entry->body, buffer_text(&taken), taken.length);
}

unsigned fake_calls(struct fake_runtime *fake, const char *method)
{
	return method_named(fake, method)->calls;
}

const struct buffer *fake_request(struct fake_runtime *fake, const char *method)
{
	return &method_named(fake, method)->request;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
		     void *context)
{
	struct fake_runtime *fake = context;

	(void)session, (void)frame, (void)name_length, (void)value_length, (void)flags;
	if (streq((const char *)name, ":path")) {
		fake->method = method_named(fake, (const char *)value);
		fake->sent = 0;
		buffer_free(&fake->method->request);
	}
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
		   size_t length, void *context)
{
	const struct fake_runtime *fake = context;

	(void)session, (void)flags, (void)stream;
	buffer_append(&fake->method->request, data, length);
	return 0;
}

static ssize_t give_body(nghttp2_session *session, int32_t stream, uint8_t *out, size_t room,
			 uint32_t *flags, nghttp2_data_source *source, void *context)
{
	static const nghttp2_nv success = HEADER("grpc-status", "0");
	struct fake_runtime *fake = context;
	const struct buffer *body = &fake->method->body;
	size_t length = MIN(room, body->length - fake->sent);

	(void)source;
	memcpy(out, body->data + fake->sent, length);
	fake->sent += length;
	if (fake->sent == body->length)
		*flags |= NGHTTP2_DATA_FLAG_EOF;
	if (fake->sent == body->length && fake->method->manner != FAKE_NO_STATUS) {
		*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
		nghttp2_submit_trailer(session, stream, &success, 1);
	}
	return (ssize_t)length;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	static const nghttp2_nv headers[] = {
		HEADER(":status", "200"),
		HEADER("content-type", "application/grpc"),
		HEADER("grpc-status", "7"),
		HEADER("grpc-message", "100%25 forbidden"),
	};
	static const nghttp2_data_provider body = { .read_callback = give_body };
	static const char other[] = "HTTP/1.1 400 Bad Request\r\n\r\n";
	const struct fake_runtime *fake = context;

	if (!frame->hd.stream_id || !(frame->hd.flags & NGHTTP2_FLAG_END_STREAM))
		return 0;
	fake->method->calls++;
	switch (fake->method->manner) {
	case FAKE_HANGS:
		return 0;
	case FAKE_NOT_HTTP2:
		send(fake->fd, other, sizeof(other) - 1, MSG_NOSIGNAL);
		return NGHTTP2_ERR_CALLBACK_FAILURE;
	case FAKE_HANGS_UP:
		return NGHTTP2_ERR_CALLBACK_FAILURE;
	case FAKE_REFUSES:
		return nghttp2_submit_response(session, frame->hd.stream_id, headers, 4, NULL);
	default:
		return nghttp2_submit_response(session, frame->hd.stream_id, headers, 2, &body);
	}
}

static ssize_t send_bytes(nghttp2_session *session, const uint8_t *bytes, size_t length, int flags,
			  void *context)
{
	const struct fake_runtime *fake = context;
	ssize_t sent = send(fake->fd, bytes, length, MSG_NOSIGNAL);

	(void)session, (void)flags;
	return sent < 0 ? NGHTTP2_ERR_CALLBACK_FAILURE : sent;
}

static void *serve(void *context)
{
	struct fake_runtime *fake = context;
	nghttp2_session_callbacks *callbacks;

	nghttp2_session_callbacks_new(&callbacks);
	nghttp2_session_callbacks_set_send_callback(callbacks, send_bytes);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	while ((fake->fd = accept4(fake->listen_fd, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
		nghttp2_session *session;
		uint8_t bytes[4096];
		ssize_t length;

		nghttp2_session_server_new(&session, callbacks, fake);
		nghttp2_submit_settings(session, 0, NULL, 0);
		while (nghttp2_session_send(session) == 0 &&
		       (length = read(fake->fd, bytes, sizeof(bytes))) > 0 &&
		       nghttp2_session_mem_recv(session, bytes, (size_t)length) >= 0)
			;
		nghttp2_session_del(session);
		close(fake->fd);
	}
	nghttp2_session_callbacks_del(callbacks);
	return NULL;
}

struct fake_runtime *fake_runtime_start(const char *socket_path)
{
	struct fake_runtime *fake = xcalloc(1, sizeof(*fake));
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		fake_reply(fake, paths[i], FAKE_ANSWERS, NULL);
	fake_reply(fake, "Version", FAKE_ANSWERS, put_text(put_text(EMPTY, 2, "fake"), 3, "1.0"));
	fake_reply(fake, "Status", FAKE_ANSWERS,
		   put_info(EMPTY, "config", "{\"sandboxImage\": \"pause:1\"}"));
	fake_reply(fake, "ListPodSandbox", FAKE_ANSWERS,
		   put_message(EMPTY, 1, put_text(EMPTY, 1, "s1")));
	fake_reply(fake, "ImageFsInfo", FAKE_ANSWERS,
		   put_message(EMPTY, 1, put_message(EMPTY, 2, put_text(EMPTY, 1, "/images"))));

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", socket_path);
	fake->listen_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_return_code(bind(fake->listen_fd, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_return_code(listen(fake->listen_fd, 8), 0);
	assert_int_equal(pthread_create(&fake->thread, NULL, serve, fake), 0);
	return fake;
}

void fake_runtime_stop(struct fake_runtime *fake)
{
	if (!fake)
		return;
	shutdown(fake->listen_fd, SHUT_RDWR);
	pthread_join(fake->thread, NULL);
	close(fake->listen_fd);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		buffer_free(&fake->methods[i].body);
		buffer_free(&fake->methods[i].request);
	}
	free(fake);
}
