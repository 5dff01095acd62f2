/* The value of --container-runtime-endpoint. */
#pragma once

#include "base/error.h"

/* "unix:///PATH" as for the kubelet, or the path alone. Stores the path, or NULL for "". */
int parse_endpoint(const char *text, void *field, struct error *error);
