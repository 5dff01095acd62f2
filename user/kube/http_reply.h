/* Reads one HTTP/1.1 reply from bytes that libcurl does not parse: those of a port-forward. */
#pragma once

#include <http_parser.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Start from { 0 }. It takes as much memory as it is fed. */
struct http_reply {
	http_parser parser;
	struct buffer headers; /* each name and value, with a NUL after it */
	bool in_value;
	bool started;
	bool complete;
	unsigned status;
	struct buffer body;
};

/*
 * Returns how many bytes belong to the reply, or -EBADMSG. A 101 is complete after its headers. A
 * size of 0 is the end of the stream.
 */
ssize_t http_reply_feed(struct http_reply *reply, const void *bytes, size_t size);

/* Its value, or "". */
const char *http_reply_header(const struct http_reply *reply, const char *name);

/* Undoes gzip, if the body has it. Returns 0, -EBADMSG, or -EFBIG past `limit` bytes. */
int http_reply_unpack(struct http_reply *reply, size_t limit);

void http_reply_free(struct http_reply *reply); /* for AUTO */
