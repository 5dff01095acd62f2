/* One unary gRPC call on a unix socket. It blocks. */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"

/* The kubelet's own limit. */
#define GRPC_REPLY_MAX_BYTES (16 << 20)

struct grpc_call {
	int socket_fd;	    /* O_PATH */
	const char *method; /* "runtime.v1.ImageService/ListImages" */
	const ProtobufCMessage *request;
	const ProtobufCMessageDescriptor *reply_type;
	unsigned timeout_ms;
	const atomic_bool *cancelled; /* ends it within a second; may be NULL */
};

/*
 * Returns the reply, which is in `arena`, or NULL. The error is a clause whose subject is the
 * server: "does not answer ListImages within 5 seconds".
 */
void *grpc_call(const struct grpc_call *call, struct arena *arena, struct error *error);
