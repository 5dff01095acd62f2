/* Takes the census of a live cluster. */
#pragma once

#include "fit/census.h"
#include "kube/client.h"

/* Lists all that it holds in pages, and blocks. Returns 0 with `census` finished, or -errno. */
int census_fetch(struct kube_client *client, struct census *census, struct error *error);
