/*
 * One GET from a port on a pod's loopback, through the API server's pods/portforward. That is a
 * WebSocket with the protocol v4.channel.k8s.io, which the API server and the kubelet pass on to
 * the container runtime. Nothing here blocks.
 */
#pragma once

#include <poll.h>

#include "base/buffer.h"
#include "kube/client.h"

#define PORT_FORWARD_WIRE_MAX_BYTES (8 << 20)

struct port_forward_request {
	const char *namespace, *pod;
	unsigned port;
	const char *page;
	unsigned timeout_ms; /* for the reply, once the port-forward is open */
	size_t max_bytes;    /* of the page, unpacked */
};

struct port_forward_result {
	/*
	 * 0 if the pod answered. -EACCES: the API server refuses this user. -EAGAIN: it asks for
	 * patience. -ECONNRESET: the connection to it broke. Or another -errno.
	 */
	int error;
	struct error why; /* printable */
	unsigned retry_after_s;
	unsigned status; /* of the pod's reply */
	const struct buffer *body;
};

struct port_forward;

/* Copies what it needs of `request`. Tick the client too. */
struct port_forward *port_forward_start(struct kube_client *client,
					const struct port_forward_request *request);
void port_forward_free(struct port_forward *forward); /* before the client; takes NULL */

/* Tick it when this is ready, at that time, and after each tick of the client. */
struct pollfd port_forward_pollfd(const struct port_forward *forward);
uint64_t port_forward_due_ms(const struct port_forward *forward);

/* Returns NULL until it has ended; then do not tick it again. */
const struct port_forward_result *port_forward_tick(struct port_forward *forward);
