/* The ports of its node that a pod holds for as long as it runs. */
#pragma once

#include "kube/reader.h"

struct host_port {
	char *ip; /* empty for all addresses */
	char *protocol;
	int64_t number;
};

struct host_ports {
	struct host_port *items;
	size_t count;
};

/* Adds those of the pod `spec` to `ports`. */
void host_ports_read(struct reader *reader, const json_t *spec, struct host_ports *ports);

/* Whether one of `taken` keeps a pod from having `wanted`. */
bool host_ports_conflict(const struct host_ports *taken, const struct host_port *wanted);
