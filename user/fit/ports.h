/* The ports of its node that a pod holds for as long as it runs. */
#pragma once

#include "fit/placement.h"
#include "kube/reader.h"

/* Adds those of the pod `spec` to `ports`. */
void host_ports_read(struct reader *reader, const json_t *spec, struct host_ports *ports);
void host_ports_free(struct host_ports *ports);
