/* Reads a saved `kubectl get nodes,pods -A -o json` as a stream. */
#pragma once

#include <stdio.h>

#include "fit/cluster.h"

/*
 * Also takes several lists or objects one after another, and the API server's own NodeList and
 * PodList. Returns 0 with `cluster` finished, or -errno with "NAME:LINE: cause" in `error`.
 */
int dump_read(FILE *stream, const char *name, struct cluster *cluster, struct error *error);

/* The same from a file, or for "-" from standard input. */
int dump_load(const char *path, struct cluster *cluster, struct error *error);
