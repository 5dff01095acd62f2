/* Reads a live cluster. */
#pragma once

#include "fit/cluster.h"
#include "kube/client.h"

/* Lists all that it holds in pages, and blocks. Returns 0 with `cluster` finished, or -errno. */
int cluster_fetch(struct kube_client *client, struct cluster *cluster, struct error *error);
