#include "act/frozen_pods.h"

#include <errno.h>
#include <utlist.h>

#include "base/alloc.h"
#include "base/log.h"
#include "host/freezer.h"

struct frozen_pod {
	struct frozen_pod *next;
	char *id, *name;
	char **cgroups;
	size_t cgroup_count;
	uint64_t until_ms;
	const char *late;
};

static void pod_forget(struct frozen_pods *frozen, struct frozen_pod *pod)
{
	LL_DELETE(frozen->pods, pod);
	strings_free(pod->cgroups, pod->cgroup_count);
	free(pod->id);
	free(pod->name);
	free(pod);
}

/* Not the pod's own cgroup: a container that was started into that would hang the runtime. */
static struct frozen_pod *pod_freeze(struct frozen_pods *frozen, const char *id, const char *name)
{
	struct frozen_pod *pod = xcalloc(1, sizeof(*pod));
	int failure = 0;

	*pod = (struct frozen_pod){ .id = xstrdup(id), .name = xstrdup(name) };
	pod->cgroups = ledger_containers(frozen->ledger, id, &pod->cgroup_count);
	LL_PREPEND(frozen->pods, pod);
	for (size_t i = 0; i < pod->cgroup_count; i++) {
		int r = cgroup_freeze(ledger_cgroups_fd(frozen->ledger), pod->cgroups[i]);

		if (r != -ENOENT && r != -ENODEV)
			failure = failure ?: r;
	}
	if (failure || !pod->cgroup_count)
		log_warn("cannot freeze pod %s, so it runs on until it is killed: %s", name,
			 failure ? strerror(-failure) : "no container's cgroup was found");
	else
		log_info("froze pod %s until it is killed", name);
	return pod;
}

void frozen_pods_add(struct frozen_pods *frozen, const char *id, const char *name,
		     uint64_t until_ms, const char *late)
{
	struct frozen_pod *pod = frozen->pods;

	while (pod && !streq(pod->id, id))
		pod = pod->next;
	pod = pod ?: pod_freeze(frozen, id, name);
	pod->until_ms = until_ms;
	pod->late = late;
}

/* One that cannot be thawed stays listed, and is tried again. */
static void pod_thaw(struct frozen_pods *frozen, struct frozen_pod *pod, const char *why)
{
	int thawed = 0, failure = 0;

	for (size_t i = 0; i < pod->cgroup_count; i++) {
		int r = cgroup_thaw(ledger_cgroups_fd(frozen->ledger), pod->cgroups[i]);

		thawed += r > 0;
		failure = MIN(failure, r);
	}
	if (failure) {
		if (pod->until_ms)
			log_error("cannot thaw pod %s: %s", pod->name, strerror(-failure));
		pod->until_ms = 0;
		return;
	}
	if (thawed)
		log_info("thawed pod %s: %s", pod->name, why);
	pod_forget(frozen, pod);
}

void frozen_pods_thaw(struct frozen_pods *frozen, const char *id, const char *why)
{
	struct frozen_pod *pod, *next;

	LL_FOREACH_SAFE(frozen->pods, pod, next)
		if (!id || streq(pod->id, id))
			pod_thaw(frozen, pod, why);
}

void frozen_pods_tend(struct frozen_pods *frozen, uint64_t now_ms)
{
	struct frozen_pod *pod, *next;

	LL_FOREACH_SAFE(frozen->pods, pod, next)
		if (now_ms >= pod->until_ms)
			pod_thaw(frozen, pod, pod->late);
}
