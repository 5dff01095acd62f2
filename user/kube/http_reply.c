#include "kube/http_reply.h"

#include <errno.h>
#include <strings.h>
#include <zlib.h>

#include "base/cleanup.h"

/* A name or a value may come in pieces. */
static int add_to_header(http_parser *parser, bool is_value, const char *piece, size_t size)
{
	struct http_reply *reply = parser->data;

	if (reply->in_value != is_value)
		buffer_putc(&reply->headers, '\0');
	reply->in_value = is_value;
	buffer_append(&reply->headers, piece, size);
	return 0;
}

static int on_name(http_parser *parser, const char *piece, size_t size)
{
	return add_to_header(parser, false, piece, size);
}

static int on_value(http_parser *parser, const char *piece, size_t size)
{
	return add_to_header(parser, true, piece, size);
}

static int on_body(http_parser *parser, const char *piece, size_t size)
{
	struct http_reply *reply = parser->data;

	buffer_append(&reply->body, piece, size);
	return 0;
}

static int on_complete(http_parser *parser)
{
	struct http_reply *reply = parser->data;

	reply->complete = true;
	reply->status = parser->status_code;
	http_parser_pause(parser, 1);
	return 0;
}

ssize_t http_reply_feed(struct http_reply *reply, const void *bytes, size_t size)
{
	static const http_parser_settings settings = {
		.on_header_field = on_name,
		.on_header_value = on_value,
		.on_body = on_body,
		.on_message_complete = on_complete,
	};
	size_t used;

	if (reply->complete)
		return 0;
	if (!reply->started)
		http_parser_init(&reply->parser, HTTP_RESPONSE);
	reply->started = true;
	reply->parser.data = reply;
	used = http_parser_execute(&reply->parser, &settings, bytes, size);
	return reply->complete || !reply->parser.http_errno ? (ssize_t)used : -EBADMSG;
}

const char *http_reply_header(const struct http_reply *reply, const char *name)
{
	const char *at = buffer_text(&reply->headers), *end = at + reply->headers.length;

	while (at + strlen(at) < end) {
		const char *value = at + strlen(at) + 1;

		if (strcasecmp(at, name) == 0)
			return value;
		at = MIN(value + strlen(value) + 1, end);
	}
	return "";
}

int http_reply_unpack(struct http_reply *reply, size_t limit)
{
	const int gzip_format = MAX_WBITS + 16;
	z_stream stream = { .next_in = (Bytef *)reply->body.data,
			    .avail_in = (uInt)reply->body.length };
	AUTO(buffer_free) struct buffer plain = { 0 };
	int result;

	if (strcasecmp(http_reply_header(reply, "Content-Encoding"), "gzip") != 0)
		return 0;
	result = inflateInit2(&stream, gzip_format);
	while (result == Z_OK && stream.total_out <= limit) {
		Bytef piece[16384];

		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		result = inflate(&stream, Z_NO_FLUSH);
		if (stream.total_out <= limit)
			buffer_append(&plain, piece, sizeof(piece) - stream.avail_out);
	}
	inflateEnd(&stream);
	if (stream.total_out > limit)
		return -EFBIG;
	if (result != Z_STREAM_END)
		return -EBADMSG;
	buffer_free(&reply->body);
	reply->body = plain;
	plain = (struct buffer){ 0 };
	return 0;
}

void http_reply_free(struct http_reply *reply)
{
	buffer_free(&reply->headers);
	buffer_free(&reply->body);
}
