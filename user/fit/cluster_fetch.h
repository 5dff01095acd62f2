/* Reads a live cluster. */
#pragma once

#include "fit/cluster.h"

/*
 * Lists all that a cluster holds in pages, and blocks. `kubeconfig` and `context` are NULL for
 * those that kubectl would use. Returns 0 with `cluster` finished, or -errno.
 */
int cluster_fetch(const char *kubeconfig, const char *context, struct cluster *cluster,
		  struct error *error);
