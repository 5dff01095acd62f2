/* Fetches a page from an agent at an address that this host can reach. */
#pragma once

#include "base/buffer.h"
#include "config/options.h"

/* --agent, else the address on which an agent with these options listens. */
int agent_http_address(const struct options *options, struct address *out, struct error *error);

/* As it is asked: an address that stands for all of this machine's becomes loopback. */
void agent_http_format(const struct address *agent, char text[static ADDRESS_TEXT_MAX]);

/* Blocks. Returns the HTTP status, -ECONNREFUSED if nothing listens there, or another -errno. */
int agent_http_get(const char *address, const char *page, unsigned timeout_ms, struct buffer *body,
		   struct error *error);
