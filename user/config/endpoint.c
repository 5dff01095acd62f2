#include "config/endpoint.h"

#include <errno.h>

#include "config/option_values.h"

int parse_endpoint(const char *text, void *field, struct error *error)
{
	const char *path = skip_prefix(text, "unix://") ?: text;

	if (*text && *path != '/')
		return error_set(
			error, -EINVAL,
			"'%s' is not a socket's path; write it as unix:///run/crio/crio.sock",
			text);
	return parse_optional_path(path, field, error);
}
