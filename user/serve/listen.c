#include "serve/listen.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"

#define BACKLOG 512
/* Socket buffers are charged to our memory limit, and a stalled client keeps its own full. */
#define SEND_BUFFER_BYTES (64 << 10)

static void set_option(int fd, int level, int name, int value)
{
	setsockopt(fd, level, name, &value, sizeof(value));
}

static int listen_on(const struct addrinfo *info, unsigned *port)
{
	AUTO(close_fd)
	int fd = socket(info->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} bound = { .v6 = { 0 } };
	socklen_t size = sizeof(bound);

	if (fd < 0)
		return -errno;
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_option(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES);
	if (info->ai_family == AF_INET6)
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	if (bind(fd, info->ai_addr, info->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0 ||
	    getsockname(fd, &bound.any, &size) < 0)
		return -errno;
	*port = ntohs(info->ai_family == AF_INET6 ? bound.v6.sin6_port : bound.v4.sin_port);
	return TAKE_FD(fd);
}

/* Returns -ENXIO if the name does not resolve. */
static int listen_at(const char *host, unsigned *port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct addrinfo *found;
	char service[16];
	int fd = -ENXIO;

	snprintf(service, sizeof(service), "%u", *port);
	if (getaddrinfo(host, service, &hints, &found) != 0)
		return -ENXIO;
	for (struct addrinfo *info = found; info && fd < 0 && fd != -EADDRINUSE;
	     info = info->ai_next)
		fd = listen_on(info, port);
	freeaddrinfo(found);
	return fd;
}

int listen_open(struct address *address, struct error *error)
{
	int fd = listen_at(address->host[0] ? address->host : "::", &address->port);
	char text[ADDRESS_TEXT_MAX];

	if (!address->host[0] && fd < 0 && fd != -EADDRINUSE)
		fd = listen_at("0.0.0.0", &address->port); /* a host without IPv6 */
	if (fd >= 0)
		return fd;

	address_format(address, text);
	if (fd == -EADDRINUSE)
		return error_set(
			error, fd,
			"cannot listen on %s: the port is in use; stop what holds it, or choose another with --listen",
			text);
	if (fd == -ENXIO || fd == -EADDRNOTAVAIL)
		return error_set(
			error, fd,
			"cannot listen on %s: this machine has no such address; choose another with --listen",
			text);
	return error_set(error, fd, "cannot listen on %s: %s; choose another address with --listen",
			 text, strerror(-fd));
}

/*
 * A connection to anywhere in 127.0.0.0/8 comes from 127.0.0.1. The rest of that range does not
 * count, because Istio's sidecar passes other pods' requests on from 127.0.0.6.
 */
bool peer_is_local(const struct sockaddr *peer)
{
	const struct in6_addr *v6;

	if (peer->sa_family == AF_INET)
		return ((const struct sockaddr_in *)peer)->sin_addr.s_addr ==
		       htonl(INADDR_LOOPBACK);
	if (peer->sa_family != AF_INET6)
		return false;
	v6 = &((const struct sockaddr_in6 *)peer)->sin6_addr;
	return IN6_IS_ADDR_V4MAPPED(v6) ? v6->s6_addr32[3] == htonl(INADDR_LOOPBACK)
					: IN6_IS_ADDR_LOOPBACK(v6);
}
