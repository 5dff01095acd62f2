/* A ring buffer that wakes the agent when a cgroup is made or removed. Its map is nt_bell. */
#pragma once

#include "kernel/hooks.h"

struct cgroup_events {
	struct ring_buffer *ring; /* NULL until it is open */
	int fd;			  /* readable from an event until cgroup_events_drain() */
};

/* The CPU object must be attached, and outlive `events`. */
int cgroup_events_open(struct cgroup_events *events, const struct hooks *hooks,
		       struct error *error);
void cgroup_events_close(struct cgroup_events *events);

void cgroup_events_drain(struct cgroup_events *events);
