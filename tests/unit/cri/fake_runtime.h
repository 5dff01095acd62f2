/*
 * A gRPC server on a unix socket, for what the real containerd cannot be made to say. Its replies
 * are put together field by field, so that they do not depend on cri.proto.
 */
#pragma once

#include "base/buffer.h"

enum fake_manner {
	FAKE_ANSWERS,
	FAKE_REFUSES, /* with gRPC status 7, and no body */
	FAKE_HANGS,
	FAKE_HANGS_UP,
	FAKE_UNFRAMED,	/* the message is the whole body */
	FAKE_NO_STATUS, /* no trailers follow the body */
	FAKE_NOT_HTTP2,
};

struct fake_runtime;

/* It has one pod, its images in /images, and no image or container. */
struct fake_runtime *fake_runtime_start(const char *socket_path);
void fake_runtime_stop(struct fake_runtime *fake); /* the socket's file stays */

/* Only between calls. Takes the contents of `message`, which may be NULL. */
void fake_reply(struct fake_runtime *fake, const char *method, enum fake_manner manner,
		struct buffer *message);

unsigned fake_calls(struct fake_runtime *fake, const char *method);
const struct buffer *fake_request(struct fake_runtime *fake, const char *method); /* the last */

/* Each adds a field to `message`, and returns that. put_message() frees `inner`. */
struct buffer *put_number(struct buffer *message, unsigned field, uint64_t value);
struct buffer *put_text(struct buffer *message, unsigned field, const char *text);
struct buffer *put_message(struct buffer *message, unsigned field, struct buffer *inner);
#define EMPTY (&(struct buffer){ 0 })

/* A verbose status with one JSON document. */
struct buffer *put_info(struct buffer *message, const char *key, const char *json);
