/* The socket that listens at an address. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "base/error.h"
#include "config/address.h"

/* Returns a non-blocking socket, or -errno. Port 0 is replaced by the one that the kernel chose. */
int listen_open(struct address *address, struct error *error);

/* Whether a peer of that socket is a program that connected over loopback. */
bool peer_is_local(const struct sockaddr *peer);
