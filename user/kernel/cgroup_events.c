#include "kernel/cgroup_events.h"

#include <errno.h>

#include "base/cleanup.h"

static int discard(void *context, void *record, size_t size)
{
	(void)context, (void)record, (void)size;
	return 0;
}

int cgroup_events_open(struct cgroup_events *events, const struct hooks *hooks, struct error *error)
{
	events->fd = bpf_object__find_map_fd_by_name(hooks->sets[OBJECT_CPU].copies[0], "nt_bell");
	events->ring = ring_buffer__new(events->fd, discard, NULL, NULL);
	if (!events->ring)
		return error_set(
			error, -errno,
			"cannot map nt_bell: %m; check the limits on memory and open files");
	return 0;
}

void cgroup_events_close(struct cgroup_events *events)
{
	ring_buffer__free(TAKE(events->ring));
}

void cgroup_events_drain(struct cgroup_events *events)
{
	ring_buffer__consume(events->ring);
}
