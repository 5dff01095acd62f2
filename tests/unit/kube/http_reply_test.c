#include "check.h"

#include <errno.h>

#include "base/cleanup.h"
#include "kube/http_reply.h"
#include "serve/gzip.h"

static void feed_bytewise(struct http_reply *reply, const char *text)
{
	for (; *text; text++)
		assert_true(http_reply_feed(reply, text, 1) >= 0);
}

static void chunks_and_headers_may_come_in_any_pieces(void **state)
{
	AUTO(http_reply_free) struct http_reply reply = { 0 };

	(void)state;
	feed_bytewise(&reply, "HTTP/1.1 429 No\r\nEmpty:\r\nretry-after: 7\r\n"
			      "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n");
	assert_false(reply.complete);
	feed_bytewise(&reply, "\r\n");
	assert_int_equal(reply.status, 429);
	assert_string_equal(reply.body.data, "abc");
	assert_string_equal(http_reply_header(&reply, "Retry-After"), "7");
	assert_string_equal(http_reply_header(&reply, "7"), "");
}

static void what_follows_an_upgrade_is_left(void **state)
{
	const char *text =
		"HTTP/1.1 101 Yes\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nframe";
	AUTO(http_reply_free) struct http_reply reply = { 0 };

	(void)state;
	assert_string_equal(text + http_reply_feed(&reply, text, strlen(text)), "frame");
	assert_int_equal(reply.status, 101);
}

static int unpack(size_t size, size_t dropped, size_t limit)
{
	AUTO(http_reply_free) struct http_reply reply = { 0 };
	int r;

	feed_bytewise(&reply, "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n");
	buffer_printf(&reply.body, "%*s", (int)size, "");
	assert_int_equal(gzip_compress(&reply.body), 0);
	buffer_truncate(&reply.body, reply.body.length - dropped);
	r = http_reply_unpack(&reply, limit);
	if (r == 0)
		assert_int_equal(reply.body.length, size);
	return r;
}

static void gzip_is_undone_only_whole_and_within_the_limit(void **state)
{
	(void)state;
	assert_int_equal(unpack(100000, 0, 100000), 0);
	assert_int_equal(unpack(100001, 0, 100000), -EFBIG);
	assert_int_equal(unpack(100000, 1, 100000), -EBADMSG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chunks_and_headers_may_come_in_any_pieces),
		cmocka_unit_test(what_follows_an_upgrade_is_left),
		cmocka_unit_test(gzip_is_undone_only_whole_and_within_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
