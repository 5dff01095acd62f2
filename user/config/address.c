#include "config/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"

int address_parse(const char *text, struct address *out, struct error *error)
{
	struct address address = { 0 };
	bool bracketed = text[0] == '[';
	const char *host = text + bracketed;
	size_t length = strspn(host, bracketed ? HOST_CHARACTERS ":%" : HOST_CHARACTERS);
	const char *port = skip_prefix(host + length, bracketed ? "]:" : ":");

	if (!port || !*port || port[strspn(port, "0123456789")] || length >= sizeof(address.host))
		return error_set(error, -EINVAL,
				 "'%s' is not an address; write HOST:PORT, [IPV6]:PORT or :PORT",
				 text);
	if (strlen(port) > 5 || strtoul(port, NULL, 10) > 65535)
		return error_set(error, -EINVAL, "there is no port %s; choose one up to 65535",
				 port);
	memcpy(address.host, host, length);
	address.port = (unsigned)strtoul(port, NULL, 10);
	*out = address;
	return 0;
}

void address_format(const struct address *address, char text[static ADDRESS_TEXT_MAX])
{
	snprintf(text, ADDRESS_TEXT_MAX, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u",
		 address->host, address->port);
}
