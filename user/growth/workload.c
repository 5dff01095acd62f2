#include "growth/workload.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/util.h"

/* A CronJob ends a Job's name with the minutes since 1970. A date, such as 20270131, is lower. */
static bool is_schedule_time(const char *text)
{
	return strlen(text) == 8 && strspn(text, "0123456789") == 8 && strcmp(text, "26") > 0;
}

struct workload workload_of(const struct pod *pod)
{
	const char *kind = pod->controller.kind, *name = pod->controller.name ?: "";
	const char *dash = strrchr(name, '-');

	/* The controller of every static pod is the Node. */
	if (!kind || pod->mirror)
		return (struct workload){ 0 };
	if (dash && streq(kind, "ReplicaSet") &&
	    streq(dash + 1, label_value(pod->labels, pod->label_count, "pod-template-hash") ?: "-"))
		return (struct workload){ "Deployment", name, (size_t)(dash - name) };
	if (dash && streq(kind, "Job") && is_schedule_time(dash + 1))
		return (struct workload){ "CronJob", name, (size_t)(dash - name) };
	return (struct workload){ kind, name, strlen(name) };
}

const char *workload_kind(const struct pod *pod)
{
	return workload_of(pod).kind ?: "Pod";
}

char *workload_name(const struct pod *pod)
{
	struct workload workload = workload_of(pod);

	return workload.kind ? xstrndup(workload.name, workload.name_length) : xstrdup(pod->name);
}

static uint64_t key_add(uint64_t key, const char *text)
{
	return hash_add(key, text, strlen(text) + 1);
}

uint64_t workload_key(const struct pod *pod)
{
	struct workload workload = workload_of(pod);
	uint64_t key;

	if (!workload.kind)
		return 0;
	key = key_add(HASH_START, pod->namespace);
	key = key_add(key, pod->controller.api_version);
	key = key_add(key, workload.kind);
	return hash_add(key, workload.name, workload.name_length);
}

uint64_t workload_version(const struct pod *pod)
{
	static const char *const hashes[] = { "pod-template-hash", "controller-revision-hash" };
	uint64_t key = HASH_START;

	for (size_t i = 0; i < ARRAY_SIZE(hashes); i++)
		key = key_add(key, label_value(pod->labels, pod->label_count, hashes[i]) ?: "");
	for (size_t i = 0; i < pod->images.count; i++)
		key = key_add(key, pod->images.items[i]);
	return key;
}

uint64_t controller_key(const struct pod *pod)
{
	if (!pod->controller.uid)
		return 0;
	return key_add(key_add(HASH_START, pod->namespace), pod->controller.uid);
}
