/* Containers that have a mount namespace of their own, as under a real runtime. */
#pragma once

#include <stdbool.h>

#include "kernel/pods.h"

struct container_spec {
	const struct test_pod *pod;
	const char *name;   /* for its termination log, or NULL */
	const char *volume; /* mounted on /data, or NULL */
	bool read_only;
	bool nested; /* in its emptyDir, on /data/sub */
	/* Afterwards it takes the root of this process, or else its whole namespace. */
	pid_t host;
	bool enters_namespace;
};

/* A task for task_start(), in a container whose overlay is mounted. It takes a container_spec. */
void container_run(const void *argument);

void container_start_isolated(struct test_pod *pod, const struct runtime *runtime,
			      struct container_spec spec);
