/* Where the agent serves HTTP: HOST:PORT, [IPV6]:PORT or :PORT. */
#pragma once

#include "base/error.h"

#define ADDRESS_TEXT_MAX 272

struct address {
	char host[256]; /* without brackets; empty for every address of the machine */
	unsigned port;
};

/* Returns 0 or -EINVAL. Resolves nothing. */
int address_parse(const char *text, struct address *out, struct error *error);

void address_format(const struct address *address, char text[static ADDRESS_TEXT_MAX]);

/* What a peer on another host, or in another pod, is served. */
enum remote_pages {
	REMOTE_PAGES_ALL,
	REMOTE_PAGES_MONITORING,
};
